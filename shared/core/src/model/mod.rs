//! What a DAG file declares. Python and YAML files both compile to this, as JSON.

mod assets;
mod dag;
mod graph;
mod task;

pub use assets::{Asset, AssetCondition};
pub use dag::{DagCallbacks, DagDef, Deadline, DeadlineReference, Flavor, GroupDef, Param};
pub use graph::{DefinitionError, Graph};
pub use task::{Body, Length, NativeCall, PoolClaim, Retry, Role, TaskCallbacks, TaskDef, WeightRule};
