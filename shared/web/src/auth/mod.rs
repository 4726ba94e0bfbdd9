//! Who is asking, and what they may do. Accounts have a store of their own, which task code cannot reach.

mod passwords;
mod request;
mod sessions;
#[cfg(test)]
mod tests;
mod throttle;
mod tokens;
mod users;

use std::sync::Arc;

use anyhow::Context;
use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use leeward_core::ids::DagId;
use leeward_engine::ports::{Clock, Condition, Item, Key, Query, Store, Write, Written};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::sync::OnceCell;
use utoipa::ToSchema;

pub(crate) use self::request::{identify, is_cross_site};
pub use self::request::{session_cookie, sign_out};
pub use self::sessions::Session;
pub use self::tokens::{NewToken, Token};
pub use self::users::{Account, AccountChange, NewAccount};
use crate::error::{ApiError, Result};

/// Each role may do all that the ones before it may.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    ToSchema,
    strum::Display,
    strum::EnumIter,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Role {
    #[serde(alias = "Viewer")]
    Viewer,
    #[serde(alias = "Op", alias = "Operator")]
    Operator,
    #[serde(alias = "Admin")]
    Admin,
}

/// A caller whose identity is established.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct User {
    pub name: String,
    pub role: Role,
    /// Set for a token that may trigger this DAG and do nothing else.
    #[serde(skip)]
    pub(crate) confined_to: Option<DagId>,
}

impl User {
    /// Someone who can already read the state's files. As a request's extension, it stands in for sign-in.
    pub fn local(name: impl Into<String>) -> Self {
        Self { name: name.into(), role: Role::Admin, confined_to: None }
    }

    pub fn require(&self, role: Role) -> Result<()> {
        if let Some(dag_id) = &self.confined_to {
            return Err(ApiError::forbidden(format!("This token can only trigger the DAG '{dag_id}'.")));
        }
        if self.role < role {
            let (name, held) = (&self.name, self.role);
            return Err(ApiError::forbidden(format!(
                "This needs the {role} role, and '{name}' has the {held} role."
            )));
        }
        Ok(())
    }

    pub(crate) fn require_trigger_of(&self, dag_id: &str) -> Result<()> {
        if self.confined_to.as_deref() == Some(dag_id) && self.role >= Role::Operator {
            return Ok(());
        }
        self.require(Role::Operator)
    }
}

/// Users, sessions and API tokens. Every check reads the store, so a revocation holds at once everywhere.
pub struct Accounts {
    store: Arc<dyn Store>,
    clock: Arc<dyn Clock>,
    signing_key: OnceCell<[u8; 32]>,
    passwords: passwords::Passwords,
}

impl Accounts {
    pub fn new(store: Arc<dyn Store>, clock: Arc<dyn Clock>) -> Self {
        Self { store, clock, signing_key: OnceCell::new(), passwords: passwords::Passwords::default() }
    }

    async fn signing_key(&self) -> Result<&[u8; 32]> {
        let read_or_make = || async {
            let key = Key::new("keys", "signing");
            loop {
                if let Some(stored) = self.read(&key).await? {
                    return Ok(stored);
                }
                let _ = self.put(&key, &rand::random::<[u8; 32]>(), Condition::Absent).await?;
            }
        };
        self.signing_key.get_or_try_init(read_or_make).await
    }

    async fn read<T: DeserializeOwned>(&self, key: &Key) -> Result<Option<T>> {
        self.store.get(key).await?.as_ref().map(decode).transpose()
    }

    async fn read_all<T: DeserializeOwned>(&self, partition: &str) -> Result<Vec<T>> {
        self.store.query(&Query::all(partition)).await?.iter().map(decode).collect()
    }

    async fn put(&self, key: &Key, record: &impl Serialize, condition: Condition) -> Result<Written> {
        let value = serde_json::to_vec(&Versioned::V1(record)).context("writing an account record")?.into();
        let item = Item { key: key.clone(), stamp: self.clock.random() >> 1, value };
        Ok(self.store.write(Write::Put(item, condition)).await?)
    }

    /// Applies `change` to the latest record, again if another writer came between.
    async fn update<T: Serialize + DeserializeOwned>(
        &self,
        key: &Key,
        change: impl Fn(Option<T>) -> Result<T>,
    ) -> Result<T> {
        loop {
            let item = self.store.get(key).await?;
            let record = change(item.as_ref().map(decode).transpose()?)?;
            let condition = item.map_or(Condition::Absent, |item| Condition::Stamp(item.stamp));
            if self.put(key, &record, condition).await? == Written::Done {
                return Ok(record);
            }
        }
    }
}

#[derive(Serialize, Deserialize)]
enum Versioned<T> {
    V1(T),
}

fn decode<T: DeserializeOwned>(item: &Item) -> Result<T> {
    let Versioned::V1(record) = serde_json::from_slice(&item.value).context("reading an account record")?;
    Ok(record)
}

/// Text that holds `BYTES` bytes from a cryptographic generator.
fn random_text<const BYTES: usize>() -> String {
    URL_SAFE_NO_PAD.encode(rand::random::<[u8; BYTES]>())
}
