//! The environment variables that `leeward env` keeps, encrypted, for tasks and imports.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use leeward_engine::Engine;
use leeward_engine::vault::Secret;
use serde::{Deserialize, Serialize};

use super::reading::fingerprint;

/// Linux starts no process that has a longer one.
const VARIABLE_BYTES: usize = 128 * 1024;
/// The worker sets these to what is true on its machine.
const RESERVED: [&str; 5] = ["HOME", "PATH", "PWD", "TMPDIR", "AIRFLOW_HOME"];

#[derive(Serialize, Deserialize)]
struct Entry {
    name: String,
    value: String,
}

impl Secret for Entry {
    const PARTITION: &str = "environment";
    const NOUN: &str = "environment variable";
    fn name(&self) -> &str {
        &self.name
    }
}

pub struct Environment {
    pub variables: BTreeMap<String, String>,
    pub fingerprint: String,
}

impl Environment {
    pub async fn read(engine: &Engine) -> Result<Self> {
        let entries = engine.vault().list::<Entry>().await?;
        let variables = entries.into_iter().map(|entry| (entry.name, entry.value)).collect();
        Ok(Self { fingerprint: fingerprint(&engine.settings.key, &variables)?, variables })
    }

    /// If any change is invalid, none is made.
    pub async fn change(engine: &Engine, changes: BTreeMap<String, Option<String>>) -> Result<Self> {
        let before = Self::read(engine).await?;
        for (name, value) in &changes {
            match value {
                Some(value) => check(name, value)?,
                None => ensure!(before.variables.contains_key(name), "{name} is not set"),
            }
        }
        for (name, value) in changes {
            match value {
                Some(value) => engine.vault().set(&Entry { name, value }).await?,
                None => _ = engine.vault().delete::<Entry>(&name).await?,
            }
        }
        Self::read(engine).await
    }
}

/// Whether a variable can be stored. The others describe one machine, or steer Leeward itself.
pub fn is_for_tasks(name: &str) -> bool {
    !(RESERVED.contains(&name) || name.starts_with("LEEWARD_"))
}

fn check(name: &str, value: &str) -> Result<()> {
    // The name is not shown, since `NAME=secret` is the likely mistake.
    let is_name = (1..=250).contains(&name.len()) && !name.contains(['=', '\0', ' ', '\n']);
    ensure!(
        is_name,
        "a variable's name has 1 to 250 characters, and no space or =. Give the value separately"
    );
    ensure!(is_for_tasks(name), "{name} cannot be stored: the worker sets it, or it is Leeward's own");
    ensure!(!value.contains('\0'), "the value of {name} has a NUL character");
    ensure!(
        name.len() + value.len() + 2 <= VARIABLE_BYTES,
        "the value of {name} is over the limit of 128 KiB"
    );
    Ok(())
}
