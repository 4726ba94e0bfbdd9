//! Variables and Connections as users' code sees them: the environment's first, and masked once read.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use leeward_engine::runner::Secrets;
use leeward_engine::vault::Connection;
use leeward_engine::vault::masking::variable_secrets;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::masks::Masks;
use crate::project::Variables;

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SecretName {
    Variable(String),
    Connection(String),
}

impl SecretName {
    pub(crate) async fn fingerprint(&self, stored: &dyn Secrets) -> Result<blake3::Hash> {
        match self {
            Self::Variable(key) => fingerprint(&stored.variable(key).await?),
            Self::Connection(id) => fingerprint(&stored.connection(id).await?),
        }
    }
}

fn fingerprint(value: &impl Serialize) -> Result<blake3::Hash> {
    Ok(blake3::hash(&serde_json::to_vec(value)?))
}

/// The stored values that some code read, or found missing.
pub type Reads = BTreeMap<SecretName, blake3::Hash>;

/// A value that cannot be read counts as changed.
pub async fn unchanged(reads: &Reads, stored: &dyn Secrets) -> bool {
    for (name, then) in reads {
        if name.fingerprint(stored).await.ok() != Some(*then) {
            return false;
        }
    }
    true
}

const SECRET_ENDINGS: [&str; 7] =
    ["PASSWORD", "_SECRET", "SECRET_KEY", "SECRET_ACCESS_KEY", "_TOKEN", "API_KEY", "FERNET_KEY"];
/// Placeholders such as `postgres`, `testing` and `false` are ordinary words in logs and templates.
const SHORTEST_IN_ENVIRONMENT: usize = 9;

/// Code can print its environment without asking us, so what is secret there is masked from the start.
pub fn masks_for(variables: &Variables) -> Masks {
    let mut masks = Masks::default();
    for (name, value) in variables {
        let secrets = if let Some(id) = name.strip_prefix("AIRFLOW_CONN_") {
            Connection::parse(id, value)
                .map_or_else(|_| vec![value.clone()], |connection| connection.secrets())
        } else if let Some(key) = name.strip_prefix("AIRFLOW_VAR_") {
            variable_secrets(key, value)
        } else if value.len() >= SHORTEST_IN_ENVIRONMENT
            && SECRET_ENDINGS.iter().any(|end| name.ends_with(end))
        {
            vec![value.clone()]
        } else {
            continue;
        };
        secrets.iter().for_each(|secret| masks.add(secret));
    }
    masks
}

/// Serves one turn, one question or the loading of one file.
pub struct UserSecrets {
    pub stored: Arc<dyn Secrets>,
    variables: Arc<Variables>,
    masks: Mutex<Masks>,
    reads: Mutex<Reads>,
}

impl UserSecrets {
    pub fn new(stored: Arc<dyn Secrets>, variables: Arc<Variables>, masks: Masks) -> Self {
        Self { stored, variables, masks: Mutex::new(masks), reads: Mutex::default() }
    }

    pub fn masks(&self) -> Masks {
        self.masks.lock().clone()
    }

    pub fn hide(&self, secrets: &[String]) {
        let mut masks = self.masks.lock();
        secrets.iter().for_each(|secret| masks.add(secret));
    }

    /// Takes on the masks of earlier code that ran in the same process.
    pub fn inherit(&self, masks: &Masks) {
        self.masks.lock().merge(masks);
    }

    pub fn take_reads(&self) -> Reads {
        std::mem::take(&mut self.reads.lock())
    }

    /// `given` is what the caller's environment has for it.
    pub async fn variable_or(&self, key: &str, given: Option<String>) -> Result<Option<String>> {
        let mut value = given;
        if value.is_none() {
            value = self.stored.variable(key).await?;
            self.reads.lock().insert(SecretName::Variable(key.into()), fingerprint(&value)?);
        }
        Ok(value.inspect(|value| self.hide(&variable_secrets(key, value))))
    }

    pub async fn connection_or(&self, id: &str, given: Option<String>) -> Result<Option<Connection>> {
        let mut found =
            given.filter(|text| !text.is_empty()).map(|text| Connection::parse(id, &text)).transpose()?;
        if found.is_none() {
            found = self.stored.connection(id).await?;
            self.reads.lock().insert(SecretName::Connection(id.into()), fingerprint(&found)?);
        }
        Ok(found.inspect(|connection| self.hide(&connection.secrets())))
    }

    fn given(&self, prefix: &str, name: &str) -> Option<String> {
        self.variables.get(&format!("{prefix}{}", name.to_uppercase())).cloned()
    }

    /// Code that changes what it has just read would otherwise be executed again without end.
    fn forget(&self, key: &str) {
        self.reads.lock().remove(&SecretName::Variable(key.into()));
    }
}

#[async_trait]
impl Secrets for UserSecrets {
    async fn variable(&self, key: &str) -> Result<Option<String>> {
        self.variable_or(key, self.given("AIRFLOW_VAR_", key)).await
    }

    async fn set_variable(&self, key: &str, value: String, description: Option<String>) -> Result<()> {
        self.hide(&variable_secrets(key, &value));
        let written = fingerprint(&Some(&value))?;
        self.stored.set_variable(key, value, description).await?;
        self.reads.lock().entry(SecretName::Variable(key.into())).and_modify(|read| *read = written);
        Ok(())
    }

    async fn delete_variable(&self, key: &str) -> Result<()> {
        self.forget(key);
        self.stored.delete_variable(key).await
    }

    async fn connection(&self, id: &str) -> Result<Option<Connection>> {
        self.connection_or(id, self.given("AIRFLOW_CONN_", id)).await
    }
}
