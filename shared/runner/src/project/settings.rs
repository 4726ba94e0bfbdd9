//! `leeward.toml`. Each setting is declared here, and described in `docs/projects.md`.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use serde::de::Error;
use serde::{Deserialize, Deserializer};

/// Paths are relative to the project's root.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub dags_folder: Option<PathBuf>,
    pub plugins_folder: Option<PathBuf>,
    /// Importable folders, beyond the root and those two.
    pub import_roots: Vec<PathBuf>,
    /// Patterns, as in `.gitignore`, for what is neither searched for DAGs nor deployed.
    pub exclude: Vec<String>,
    /// Names in `.env` that a stack on AWS does without.
    pub local_variables: Vec<String>,
    pub airflow: Option<u8>,

    /// A version such as `3.12`, or the path of an interpreter.
    pub python: Option<String>,
    /// A requirements file, a `pyproject.toml` or a `uv.lock`.
    pub dependencies: Option<PathBuf>,
    /// Requirements beyond those.
    pub packages: Vec<String>,
    pub preinstalled: Preinstalled,

    /// How many tasks one machine runs at once.
    pub parallelism: NonZeroUsize,
    #[serde(deserialize_with = "seconds")]
    pub import_timeout: Duration,
    /// How often a file is read again if importing it reached the network or ran a program.
    #[serde(deserialize_with = "seconds")]
    pub reload_interval: Duration,
    /// Between SIGTERM and SIGKILL.
    #[serde(deserialize_with = "seconds")]
    pub kill_grace: Duration,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            dags_folder: None,
            plugins_folder: None,
            import_roots: Vec::new(),
            exclude: Vec::new(),
            local_variables: Vec::new(),
            airflow: None,
            python: None,
            dependencies: None,
            packages: Vec::new(),
            preinstalled: Preinstalled::default(),
            parallelism: const { NonZeroUsize::new(32).unwrap() },
            import_timeout: Duration::from_secs(30),
            reload_interval: Duration::from_secs(30),
            kill_grace: Duration::from_secs(5),
        }
    }
}

/// The keys of `airflow.cfg` that stand in for settings which `leeward.toml` leaves out.
pub(super) const FROM_AIRFLOW: [(&str, &str, &str); 3] = [
    ("parallelism", "core", "parallelism"),
    ("import_timeout", "core", "dagbag_import_timeout"),
    ("kill_grace", "core", "killed_task_cleanup_time"),
];

/// Whose usual packages a project gets without listing them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Preinstalled {
    #[default]
    None,
    Airflow,
    Mwaa,
}

fn seconds<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    const YEAR: f64 = 365.0 * 86_400.0;
    match f64::deserialize(deserializer)? {
        seconds if seconds > 0.0 => Ok(Duration::from_secs_f64(seconds.min(YEAR))),
        _ => Err(D::Error::custom("expected a number of seconds above zero")),
    }
}
