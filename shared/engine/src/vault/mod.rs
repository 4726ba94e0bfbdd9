//! Variables and Connections, encrypted in the store.

mod connection;
pub mod masking;

use std::sync::Arc;

use anyhow::{Context, anyhow};
use async_trait::async_trait;
use chacha20poly1305::aead::{Aead, AeadCore, OsRng, Payload};
use chacha20poly1305::{KeyInit, XChaCha20Poly1305};
use leeward_core::limits;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

pub use self::connection::{Connection, ConnectionError};
use crate::ports::{Blobs, Condition, Item, Key, Query, Store, Write, Written};
use crate::runner::Secrets;
use crate::{Error, Result, codec, keys};

const NONCE_BYTES: usize = 24;

/// It has no `Debug`, so that it cannot end up in a log.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Variable {
    pub key: String,
    pub value: String,
    pub description: Option<String>,
}

/// Something that the vault keeps.
pub trait Secret: Serialize + DeserializeOwned + Send + Sync {
    const PARTITION: &str;
    /// What users call it.
    const NOUN: &str;
    fn name(&self) -> &str;
}

impl Secret for Variable {
    const PARTITION: &str = keys::VARIABLES;
    const NOUN: &str = "Variable";
    fn name(&self) -> &str {
        &self.key
    }
}

impl Secret for Connection {
    const PARTITION: &str = keys::CONNECTIONS;
    const NOUN: &str = "Connection";
    fn name(&self) -> &str {
        &self.conn_id
    }
}

#[derive(Clone)]
pub struct Vault {
    store: Arc<dyn Store>,
    blobs: Arc<dyn Blobs>,
    key: [u8; 32],
    changes: watch::Sender<()>,
}

impl Vault {
    pub fn new(store: Arc<dyn Store>, blobs: Arc<dyn Blobs>, key: [u8; 32]) -> Self {
        Self { store, blobs, key, changes: watch::Sender::new(()) }
    }

    /// Wakes after each change made through this process.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.changes.subscribe()
    }

    pub async fn get<T: Secret>(&self, name: &str) -> Result<Option<T>> {
        let Ok(key) = row::<T>(name) else { return Ok(None) };
        match self.store.get(&key).await? {
            Some(item) => self.open(&item).await.map(Some),
            None => Ok(None),
        }
    }

    /// In the order of their names.
    pub async fn list<T: Secret>(&self) -> Result<Vec<T>> {
        let mut secrets = Vec::new();
        for item in self.store.query(&Query::all(T::PARTITION)).await? {
            secrets.push(self.open(&item).await?);
        }
        Ok(secrets)
    }

    /// Creates or replaces.
    pub async fn set<T: Secret>(&self, secret: &T) -> Result<()> {
        self.put(secret, Condition::Always).await
    }

    /// A conflict if the name is taken.
    pub async fn create<T: Secret>(&self, secret: &T) -> Result<()> {
        self.put(secret, Condition::Absent).await
    }

    /// False if there was none.
    pub async fn delete<T: Secret>(&self, name: &str) -> Result<bool> {
        let Ok(key) = row::<T>(name) else { return Ok(false) };
        let Some(item) = self.store.get(&key).await? else { return Ok(false) };
        self.store.delete_many(vec![key]).await?;
        self.changes.send_replace(());
        self.discard(&item).await?;
        Ok(true)
    }

    /// A signature that only the holder of the key can make.
    pub fn sign(&self, text: &str) -> blake3::Hash {
        blake3::keyed_hash(&blake3::derive_key("leeward signatures", &self.key), text.as_bytes())
    }

    async fn put<T: Secret>(&self, secret: &T, condition: Condition) -> Result<()> {
        let key = row::<T>(secret.name())?;
        let content = codec::json(secret);
        if content.len() > limits::DOCUMENT_BYTES {
            return Err(Error::Invalid(format!(
                "{} '{}' is past the limit of 4 MiB",
                T::NOUN,
                secret.name()
            )));
        }
        // The name is authenticated too, so that one row's value cannot be passed off as another's.
        let nonce = XChaCha20Poly1305::generate_nonce(&mut OsRng);
        let sealed = self.cipher().encrypt(&nonce, Payload { msg: &content, aad: key.sort.as_bytes() });
        let sealed = [nonce.to_vec(), sealed.map_err(|_| anyhow!("encryption failed"))?].concat();
        let (old, stamp) = (self.store.get(&key).await?, rand::random::<u64>() >> 1);
        let value = codec::pack(&*self.blobs, sealed, |_| format!("vault/{stamp}/value")).await?;
        if self.store.write(Write::Put(Item { key, stamp, value }, condition)).await? == Written::Refused {
            return Err(Error::Conflict(format!("{} '{}' already exists", T::NOUN, secret.name())));
        }
        self.changes.send_replace(());
        match old {
            Some(old) => self.discard(&old).await,
            None => Ok(()),
        }
    }

    async fn discard(&self, item: &Item) -> Result<()> {
        if codec::is_spilled(&item.value) {
            self.blobs.delete_folder(&format!("vault/{}", item.stamp)).await?;
        }
        Ok(())
    }

    async fn open<T: Secret>(&self, item: &Item) -> Result<T> {
        let sealed = codec::unpack(&*self.blobs, &item.value).await?;
        let content = sealed.split_at_checked(NONCE_BYTES).and_then(|(nonce, message)| {
            self.cipher().decrypt(nonce.into(), Payload { msg: message, aad: item.key.sort.as_bytes() }).ok()
        });
        let secret = content.and_then(|content| serde_json::from_slice(&content).ok());
        let problem = || {
            format!(
                "{} '{}' cannot be decrypted: restore the key that it was stored with",
                T::NOUN,
                item.key.sort
            )
        };
        Ok(secret.with_context(problem)?)
    }

    fn cipher(&self) -> XChaCha20Poly1305 {
        XChaCha20Poly1305::new(&self.key.into())
    }
}

fn row<T: Secret>(name: &str) -> Result<Key> {
    if name.is_empty() || name.chars().count() > limits::ID_LENGTH {
        return Err(Error::Invalid(format!(
            "a {}'s name must have 1 to {} characters",
            T::NOUN,
            limits::ID_LENGTH
        )));
    }
    Ok(Key::new(T::PARTITION, name))
}

#[async_trait]
impl Secrets for Vault {
    async fn variable(&self, key: &str) -> anyhow::Result<Option<String>> {
        Ok(self.get::<Variable>(key).await?.map(|variable| variable.value))
    }

    async fn set_variable(
        &self,
        key: &str,
        value: String,
        description: Option<String>,
    ) -> anyhow::Result<()> {
        Ok(self.set(&Variable { key: key.to_owned(), value, description }).await?)
    }

    async fn delete_variable(&self, key: &str) -> anyhow::Result<()> {
        Ok(self.delete::<Variable>(key).await.map(drop)?)
    }

    async fn connection(&self, id: &str) -> anyhow::Result<Option<Connection>> {
        Ok(self.get(id).await?)
    }
}
