//! What the runner lends to a native task.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use anyhow::{Result, bail};
use leeward_engine::vault::masking::is_secret_name;
use regex::{Captures, Regex};

use crate::cloud::Cloud;
use crate::template::pattern;

static NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"\$(?:([A-Za-z0-9_]+)|\{([^}]*)\})"));

fn name_in<'a>(found: &Captures<'a>) -> &'a str {
    found.get(1).or(found.get(2)).map_or("", |name| name.as_str())
}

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

    /// Replaces `$NAME` and `${NAME}` for each name that is set, as dag-factory does.
    pub(crate) fn expand<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.expand_where(text, |_, _| true)
    }

    /// For what is stored in a definition, where anyone can read it.
    pub(crate) fn expand_unless_secret<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.expand_where(text, |name, _| !is_secret_name(name) && !name.starts_with("AIRFLOW_CONN_"))
    }

    /// The names in capitals that [`Self::expand`] would leave. Others, such as `$5` and `$filter`, are plain text.
    pub(crate) fn unset_in<'a>(&self, text: &'a str) -> BTreeSet<&'a str> {
        let is_variable = |name: &str| name.starts_with(char::is_uppercase) && name == name.to_uppercase();
        let names = NAME.captures_iter(text).map(|found| name_in(&found));
        names.filter(|name| is_variable(name) && !self.environment.contains_key(*name)).collect()
    }

    /// `allowed` is given each name in turn, with where it stands.
    pub(crate) fn expand_where<'a>(
        &self,
        text: &'a str,
        mut allowed: impl FnMut(&str, usize) -> bool,
    ) -> Cow<'a, str> {
        if !text.contains('$') {
            return text.into();
        }
        NAME.replace_all(text, |found: &Captures| {
            let value = Some(name_in(found))
                .filter(|name| allowed(name, found.get_match().start()))
                .and_then(|name| self.environment.get(name));
            value.map_or(&found[0], String::as_str).to_owned()
        })
    }

    pub(crate) fn cloud(&self) -> Result<&dyn Cloud> {
        self.cloud.as_deref().ok_or_else(|| anyhow::anyhow!("this worker was started with no AWS client"))
    }
}
