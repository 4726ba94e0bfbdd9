//! What a loading depended on, so that another process can tell that it need not load again.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::SystemTime;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::file::stamp;
use super::{LONGEST_UNREAD, Loader};
use crate::code;
use crate::process::Stamp;
use crate::project::Project;
use crate::secrets::SecretName;

/// A shell changes these from one command to the next.
const SHELL_VARIABLES: [&str; 3] = ["_", "OLDPWD", "SHLVL"];

/// The state of the files that a project's settings come from.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct SettingsStamps(Vec<Stamp>);

impl SettingsStamps {
    pub fn of(project: &Project) -> Self {
        Self(project.settings_files().map(|file| stamp(&file)).into())
    }
}

#[derive(Serialize, Deserialize)]
pub struct Footprint {
    /// A hash of the environment, the settings, the list of files, and this program.
    surroundings: String,
    stamps: BTreeMap<PathBuf, Stamp>,
    reads: Vec<(SecretName, [u8; 32])>,
    expires: Option<SystemTime>,
}

impl Loader {
    /// What the files that have been read depend on. `settings` were taken before they were.
    pub fn footprint(&self, settings: &SettingsStamps) -> Result<Footprint> {
        let inputs = || self.files.values().map(|known| &known.inputs);
        let lifetimes = inputs().filter_map(|inputs| match inputs.is_volatile {
            true => Some(self.runtime.project.settings.reload_interval),
            false => inputs.used_python.then_some(LONGEST_UNREAD),
        });
        let reads: BTreeMap<_, _> = inputs().flat_map(|inputs| &inputs.reads).collect();
        Ok(Footprint {
            surroundings: self.surroundings(settings, self.files.keys())?,
            stamps: inputs()
                .flat_map(|inputs| inputs.stamps.clone())
                .chain(self.setup.dependencies.clone())
                .collect(),
            reads: reads.into_iter().map(|(name, hash)| (name.clone(), *hash.as_bytes())).collect(),
            expires: lifetimes.min().map(|lifetime| SystemTime::now() + lifetime),
        })
    }

    /// Whether loading the project now would give what it gave then.
    pub async fn still_holds(&self, then: &Footprint, settings: &SettingsStamps) -> Result<bool> {
        for (name, hash) in &then.reads {
            if name.fingerprint(&*self.secrets).await? != *hash {
                return Ok(false);
            }
        }
        Ok(then.expires.is_none_or(|expires| SystemTime::now() < expires)
            && then.stamps.iter().all(|(path, then)| stamp(path) == *then)
            && then.surroundings == self.surroundings(settings, self.discover().await?.keys())?)
    }

    fn surroundings<'a>(
        &self,
        settings: &SettingsStamps,
        files: impl Iterator<Item = &'a String>,
    ) -> Result<String> {
        let mut variables = self.runtime.project.task_variables();
        variables.retain(|name, _| !SHELL_VARIABLES.contains(&name.as_str()));
        let program = stamp(&std::env::current_exe()?);
        Ok(code::hash(&serde_json::to_vec(&(variables, settings, files.collect::<Vec<_>>(), program))?))
    }
}
