//! A sorted key-value store with conditional writes: what SQLite and DynamoDB have in common.

use anyhow::Result;
use async_trait::async_trait;
use bytes::Bytes;

/// Both parts are non-empty, and compare as UTF-8 bytes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    /// At most 2,048 bytes.
    pub partition: String,
    /// At most 1,024 bytes.
    pub sort: String,
}

impl Key {
    pub fn new(partition: impl Into<String>, sort: impl Into<String>) -> Self {
        Self { partition: partition.into(), sort: sort.into() }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Item {
    pub key: Key,
    /// Below 2^63. A random token or a sequence number, which conditions compare.
    pub stamp: u64,
    /// At most [`Item::MAX_BYTES`], and may be empty.
    pub value: Bytes,
}

impl Item {
    pub const MAX_BYTES: usize = 300 * 1024;
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Condition {
    Always,
    Absent,
    /// The item exists, with this stamp.
    Stamp(u64),
    /// The item is absent, or its stamp is at most this.
    AtMost(u64),
}

impl Condition {
    pub fn holds(self, stored: Option<u64>) -> bool {
        match self {
            Self::Always => true,
            Self::Absent => stored.is_none(),
            Self::Stamp(stamp) => stored == Some(stamp),
            Self::AtMost(stamp) => stored.is_none_or(|stored| stored <= stamp),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Write {
    Put(Item, Condition),
    Delete(Key, Condition),
}

impl Write {
    pub fn key(&self) -> &Key {
        match self {
            Self::Put(item, _) => &item.key,
            Self::Delete(key, _) => key,
        }
    }
}

#[must_use]
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Written {
    Done,
    /// A condition failed, and nothing changed.
    Refused,
}

/// A range of one partition.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Query {
    pub partition: String,
    /// Both bounds are inclusive. A range that is the wrong way round is empty.
    pub from: Option<String>,
    pub to: Option<String>,
    pub descending: bool,
    /// Fewer come back only when the range has no more.
    pub limit: Option<usize>,
}

impl Query {
    pub fn all(partition: impl Into<String>) -> Self {
        Self { partition: partition.into(), ..Self::default() }
    }

    pub fn prefix(partition: impl Into<String>, prefix: &str) -> Self {
        Self {
            from: Some(prefix.to_owned()),
            to: Some(format!("{prefix}{}", char::MAX)),
            ..Self::all(partition)
        }
    }
}

/// Every read sees every write that has returned, and a write that has returned survives a power cut.
///
/// A put whose condition fails on an item that already has the put's own stamp is `Done`: that is the
/// same put, repeated after its reply was lost.
#[async_trait]
pub trait Store: Send + Sync {
    async fn get(&self, key: &Key) -> Result<Option<Item>>;
    /// In the order of `keys`, which may be any number and may repeat.
    async fn get_many(&self, keys: &[Key]) -> Result<Vec<Option<Item>>>;
    async fn query(&self, query: &Query) -> Result<Vec<Item>>;
    /// The number of items that `query` would give.
    async fn count(&self, query: &Query) -> Result<usize>;
    async fn write(&self, write: Write) -> Result<Written>;
    /// All or nothing: at most 25 writes, to different keys. `Done` too if the first write is a put
    /// whose stamp is already stored.
    async fn transact(&self, writes: Vec<Write>) -> Result<Written>;
    /// Deletes any number of items, in no order, and not atomically.
    async fn delete_many(&self, keys: Vec<Key>) -> Result<()>;
    /// True if no other process can write, so that what this one has cached is never stale.
    fn is_exclusive(&self) -> bool;
}
