//! The form of every stored value and message: the format's version, a letter for where the content
//! is, and then either the content or the name of the blob that holds it.

use anyhow::{Context, Result, bail};
use bytes::Bytes;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Engine;
use crate::ports::{Blobs, Condition, Item, Key, Query, Write, Written};

const FORMAT: u8 = b'1';
const HERE: u8 = b'=';
const IN_BLOB: u8 = b'@';
/// DynamoDB charges by the kilobyte and S3 by the request, so larger values are cheaper as blobs.
const SPILL_BYTES: usize = 32 * 1024;

pub fn inline(content: &[u8]) -> Bytes {
    [&[FORMAT, HERE], content].concat().into()
}

/// For a value that is known to be small.
pub fn small(value: &impl Serialize) -> Bytes {
    inline(&json(value))
}

pub fn json(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("stored types have no maps with compound keys")
}

pub async fn pack(blobs: &dyn Blobs, content: Vec<u8>, name: impl FnOnce(&[u8]) -> String) -> Result<Bytes> {
    if content.len() <= SPILL_BYTES {
        return Ok(inline(&content));
    }
    let name = name(&content);
    blobs.put(&name, content.into()).await?;
    Ok([&[FORMAT, IN_BLOB], name.as_bytes()].concat().into())
}

pub fn is_spilled(value: &[u8]) -> bool {
    value.get(1) == Some(&IN_BLOB)
}

pub async fn unpack(blobs: &dyn Blobs, value: &Bytes) -> Result<Bytes> {
    match value[..] {
        [FORMAT, HERE, ..] => Ok(value.slice(2..)),
        [FORMAT, IN_BLOB, ..] => {
            let name = str::from_utf8(&value[2..])?;
            blobs.get(name).await?.with_context(|| format!("the blob {name} is missing: restore a backup"))
        }
        _ => bail!("this data is in a format that this version of Leeward does not know: upgrade Leeward"),
    }
}

/// Names a blob in `folder` by its content.
pub fn within(folder: &str) -> impl FnOnce(&[u8]) -> String {
    move |content| format!("{folder}/{}", &blake3::hash(content).to_hex()[..32])
}

impl Engine {
    pub(crate) async fn encode(&self, folder: &str, value: &(impl Serialize + Sync)) -> Result<Bytes> {
        pack(&*self.ports.blobs, json(value), within(folder)).await
    }

    pub(crate) async fn decode<T: DeserializeOwned>(&self, value: &Bytes) -> Result<T> {
        serde_json::from_slice(&unpack(&*self.ports.blobs, value).await?)
            .context("stored data cannot be read")
    }

    pub(crate) async fn fetch<T: DeserializeOwned>(&self, key: &Key) -> Result<Option<T>> {
        match self.ports.store.get(key).await? {
            Some(item) => self.decode(&item.value).await.map(Some),
            None => Ok(None),
        }
    }

    pub(crate) async fn fetch_all<T: DeserializeOwned>(&self, query: &Query) -> Result<Vec<T>> {
        let mut values = Vec::new();
        for item in self.ports.store.query(query).await? {
            values.push(self.decode(&item.value).await?);
        }
        Ok(values)
    }

    /// Writes a row whatever was there.
    pub(crate) async fn keep(&self, key: Key, value: &(impl Serialize + Sync)) -> Result<()> {
        let item = Item { key, stamp: 0, value: self.encode("rows", value).await? };
        self.ports.store.write(Write::Put(item, Condition::Always)).await.map(drop)
    }

    /// Repeats a put that reports failure, since only its own stamp can tell whether it happened.
    pub(crate) async fn insist(&self, write: Write) -> Result<Written> {
        let mut failures = 0;
        loop {
            match self.ports.store.write(write.clone()).await {
                Err(_) if failures < 2 => failures += 1,
                result => return result,
            }
        }
    }
}
