//! What a home must supply. An error from any port means "this may or may not have happened".

pub mod contract;
mod store;

use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use bytes::Bytes;
use chrono::{SubsecRound, Utc};
use leeward_core::ids::RunKey;
use leeward_core::time::{Span, Time};
use leeward_core::turn::Launch;

pub use self::store::{Condition, Item, Key, Query, Store, Write, Written};
use crate::runner::{Answer, Question};

#[derive(Clone)]
pub struct Ports {
    pub store: Arc<dyn Store>,
    pub blobs: Arc<dyn Blobs>,
    pub queue: Arc<dyn Queue>,
    pub launcher: Arc<dyn Launcher>,
    pub clock: Arc<dyn Clock>,
}

/// Large values, by name. A name is segments of `[A-Za-z0-9._-]` joined by `/`, none of them `.` or `..`.
#[async_trait]
pub trait Blobs: Send + Sync {
    /// Durable on return, and never seen in part.
    async fn put(&self, name: &str, bytes: Bytes) -> Result<()>;
    async fn get(&self, name: &str) -> Result<Option<Bytes>>;
    /// The part of `range` that exists.
    async fn get_range(&self, name: &str, range: Range<u64>) -> Result<Option<Bytes>>;
    async fn exists(&self, name: &str) -> Result<bool>;
    /// Deletes every blob whose name starts with `folder` and a slash.
    async fn delete_folder(&self, folder: &str) -> Result<()>;
}

/// A message on its way to `Engine::dispatch`.
#[derive(Clone, Debug, PartialEq)]
pub struct Envelope {
    /// Names the machine that it is for. Any text, of at most 1,024 bytes.
    pub group: String,
    /// At most [`Envelope::MAX_BYTES`].
    pub body: String,
}

impl Envelope {
    pub const MAX_BYTES: usize = 200 * 1024;
}

/// Carries messages to `Engine::dispatch`. They may be lost, repeated or reordered: that only delays.
/// Handing over one group's messages in order, in batches, and one batch at a time, avoids conflicts.
#[async_trait]
pub trait Queue: Send + Sync {
    /// Two equal envelopes are both delivered.
    async fn send(&self, envelopes: Vec<Envelope>) -> Result<()>;
    /// Delivers each no sooner than its delay, which is at most 15 minutes.
    async fn send_later(&self, envelopes: Vec<(Span, Envelope)>) -> Result<()>;
}

/// Gets `Engine::work` called on some worker. A launch may be lost or repeated.
#[async_trait]
pub trait Launcher: Send + Sync {
    /// Returns without waiting for the turns. As JSON, a launch is under 900 KiB.
    async fn launch(&self, launches: Vec<Launch>) -> Result<()>;
    /// Whether a worker that has ended a turn of `run` may begin the next itself. False when others wait.
    fn may_chain(&self, run: &RunKey) -> bool;
    /// Gets `Runner::answer` called on some worker, and waits for it.
    async fn ask(&self, question: Question) -> Result<Answer>;
}

/// The time of day. Waiting goes through tokio's timers, which a simulation can pause.
pub trait Clock: Send + Sync {
    /// In whole microseconds, as Python has it.
    fn now(&self) -> Time;
    /// Unpredictable bits, for ids that must not repeat. Not for secrets.
    fn random(&self) -> u64;
}

pub struct SystemClock;

impl Clock for SystemClock {
    fn now(&self) -> Time {
        Utc::now().trunc_subsecs(6)
    }

    fn random(&self) -> u64 {
        rand::random()
    }
}
