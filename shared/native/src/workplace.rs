//! What the runner lends to a native task.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail};

use crate::cloud::Cloud;

#[derive(Clone, Default)]
pub struct Workplace {
    /// The project's root, in the code that the run started with. Relative paths start here.
    pub root: PathBuf,
    /// A task's whole environment. Airflow's settings are in it as `AIRFLOW__SECTION__KEY`.
    pub environment: Arc<BTreeMap<String, String>>,
    pub cloud: Option<Arc<dyn Cloud>>,
}

impl Workplace {
    /// An empty setting counts as unset.
    pub(crate) fn setting(&self, section: &str, key: &str) -> Option<&str> {
        let name = format!("AIRFLOW__{section}__{key}").to_uppercase();
        self.environment.get(&name).map(|value| value.trim()).filter(|value| !value.is_empty())
    }

    pub(crate) fn switch(&self, section: &str, key: &str, default: bool) -> Result<bool> {
        match self.setting(section, key).map(str::to_lowercase).as_deref() {
            None => Ok(default),
            Some("true" | "t" | "1") => Ok(true),
            Some("false" | "f" | "0") => Ok(false),
            Some(other) => bail!("the setting [{section}] {key} must be True or False, not {other:?}"),
        }
    }

    pub(crate) fn cloud(&self) -> Result<&dyn Cloud> {
        self.cloud.as_deref().ok_or_else(|| anyhow::anyhow!("this worker was started with no AWS client"))
    }
}
