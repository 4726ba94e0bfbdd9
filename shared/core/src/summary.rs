//! What lists show, so that they need not read journals.

use serde::{Deserialize, Serialize};

use crate::ids::{MapIndex, TaskId};
use crate::state::{RunState, TaskState};
use crate::time::Time;
use crate::turn::RunInfo;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunSummary {
    pub info: RunInfo,
    pub state: RunState,
    pub started_at: Option<Time>,
    pub ended_at: Option<Time>,
    pub updated_at: Time,
    pub note: Option<String>,
    /// Why it failed.
    pub reason: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct InstanceSummary {
    pub task_id: TaskId,
    pub map_index: MapIndex,
    pub state: TaskState,
    pub try_number: u32,
    pub max_tries: u32,
    pub started_at: Option<Time>,
    pub ended_at: Option<Time>,
}
