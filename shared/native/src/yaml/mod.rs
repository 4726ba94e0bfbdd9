//! Compiles YAML files, in dag-factory's form, to the DAG model.

use std::path::Path;

use leeward_core::model::{DagDef, Flavor};
use leeward_engine::runner::ImportError;

use crate::Workplace;

/// A file that is not about DAGs gives neither DAGs nor errors.
#[derive(Debug, Default)]
pub struct Compiled {
    pub dags: Vec<DagDef>,
    pub errors: Vec<ImportError>,
    /// Other files that went into the DAGs, relative to the project's root.
    pub read: Vec<String>,
}

/// `file` and `dags_folder` are relative to the project's root. `airflow` is the project's setting.
pub fn compile(
    _file: &str,
    _content: &[u8],
    _dags_folder: &Path,
    _airflow: Option<Flavor>,
    _place: &Workplace,
) -> Compiled {
    Compiled::default()
}
