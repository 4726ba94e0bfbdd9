//! A turn's own item: who holds it, for how long, and how it ended.
//!
//! A launched turn is claimed here, away from the journal, so that a thousand workers need not race for
//! one sequence number. A chained turn is claimed in the journal, and has no item until it first needs one.

use std::time::Duration;

use anyhow::Result;
use leeward_core::ids::{RunKey, TurnId};
use leeward_core::json::{Json, is_default};
use leeward_core::machine::{Letter, RunNews};
use leeward_core::run::{Ending, Turn};
use leeward_core::time::{Span, Time};
use leeward_core::turn::Launch;
use serde::{Deserialize, Serialize};

use super::TurnHost;
use crate::ports::{Condition, Item, Key, Write, Written};
use crate::{Engine, Observation, keys};

const LEASE: Span = Span::seconds(30);
pub const RENEW_EVERY: Duration = Duration::from_secs(5);
/// A worker that cannot renew stops its task this long before others may take it for dead.
const MARGIN: Span = Span::seconds(10);
/// A launch younger than this is probably still on its way.
const LAUNCH_TAKES: Span = Span::seconds(15);
/// Sorts after the turn's log chunks, which are numbered.
pub const RECORD: &str = "~";

#[serde_with::apply(_ => #[serde(skip_serializing_if = "is_default")])]
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    pub renewed_at: Time,
    /// The engine wants the worker to stop.
    pub stop: bool,
    /// The engine has given the turn up.
    pub lost: bool,
    pub ending: Option<Ending>,
    pub rendered: Option<Json>,
    /// The end of the log, after its last chunk.
    pub log: String,
}

pub fn turn_prefix(try_key: &Key, turn: TurnId) -> Key {
    Key::new(&try_key.partition, format!("{}{}/", try_key.sort, keys::number(turn)))
}

pub fn prefix_of(launch: &Launch) -> Key {
    let task = launch.task.as_ref();
    let instance = task.map(|task| (task.task_id.as_str(), task.map_index));
    turn_prefix(&keys::try_of(&launch.run.key, instance, task.map_or(0, |task| task.try_number)), launch.turn)
}

/// A worker's hold on a turn, or the engine's view of one.
pub struct Lease {
    engine: Engine,
    run: RunKey,
    key: Key,
    /// `None` while there is no item.
    stamp: Option<u64>,
    record: Record,
}

impl Lease {
    fn new(engine: &Engine, run: &RunKey, prefix: Key, renewed_at: Time) -> Self {
        let key = Key::new(prefix.partition, prefix.sort + RECORD);
        Self {
            engine: engine.clone(),
            run: run.clone(),
            key,
            stamp: None,
            record: Record { renewed_at, ..Record::default() },
        }
    }

    /// For a turn that was claimed in the journal, no sooner than `claimed_at`.
    pub fn inherit(engine: &Engine, launch: &Launch, claimed_at: Time) -> Self {
        Self::new(engine, &launch.run.key, prefix_of(launch), claimed_at)
    }

    /// `None` if the turn was already claimed or revoked.
    pub async fn claim(engine: &Engine, launch: &Launch) -> Result<Option<Self>> {
        let mut lease = Self::inherit(engine, launch, engine.now());
        Ok(lease.swap(lease.record.clone()).await?.then_some(lease))
    }

    /// False if somebody else wrote the item first.
    async fn swap(&mut self, record: Record) -> Result<bool> {
        let value = self.engine.encode(&keys::run_folder(&self.run), &record).await?;
        let stamp = self.engine.stamp();
        let condition = self.stamp.map_or(Condition::Absent, Condition::Stamp);
        let written =
            self.engine.insist(Write::Put(Item { key: self.key.clone(), stamp, value }, condition)).await?;
        if written == Written::Done {
            (self.stamp, self.record) = (Some(stamp), record);
        }
        Ok(written == Written::Done)
    }

    async fn reload(&mut self) -> Result<()> {
        let item = self.engine.ports.store.get(&self.key).await?;
        self.stamp = item.as_ref().map(|item| item.stamp);
        if let Some(item) = item {
            self.record = self.engine.decode(&item.value).await?;
        }
        Ok(())
    }

    async fn update(&mut self, change: impl Fn(&mut Record)) -> Result<()> {
        loop {
            let mut record = self.record.clone();
            change(&mut record);
            if self.swap(record).await? {
                return Ok(());
            }
            self.reload().await?;
        }
    }

    /// False when the task must stop.
    pub async fn renew(&mut self, host: &TurnHost) -> bool {
        let (now, rendered) = (self.engine.now(), host.rendered_fields());
        let change = |record: &mut Record| (record.renewed_at, record.rendered) = (now, rendered.clone());
        if !matches!(tokio::time::timeout(RENEW_EVERY, self.update(change)).await, Ok(Ok(()))) {
            tracing::warn!(run = %self.run, "a task's lease could not be renewed");
        }
        let safe = self.engine.ports.store.is_exclusive()
            || self.engine.now() + MARGIN < self.record.renewed_at + LEASE;
        safe && !self.record.stop && !self.record.lost
    }

    /// Even a turn that was given up keeps its log.
    pub async fn finish(&mut self, host: &TurnHost, ending: Ending) -> Result<()> {
        let (log, rendered) = (host.end_of_log().await, host.rendered_fields());
        self.update(|record| {
            (record.log, record.rendered) = (log.clone(), rendered.clone());
            record.ending = (!record.lost).then(|| ending.clone());
        })
        .await
    }
}

impl Engine {
    /// Finds out what became of a turn, and does what the run is owed: sends its launch again, adopts
    /// its stored result, stops it, or declares its worker dead.
    pub(crate) async fn inspect(
        &self,
        run: &RunKey,
        id: TurnId,
        turn: Turn,
        launch: Option<Launch>,
    ) -> Result<()> {
        let exclusive = self.ports.store.is_exclusive();
        if let Some(stop) = self.local_turns.get(run, id).filter(|_| exclusive) {
            if turn.revoked {
                stop.cancel();
            }
            return Ok(());
        }
        let instance = turn.instance.as_ref().map(|(task_id, map_index)| (task_id.as_str(), *map_index));
        let prefix = turn_prefix(&keys::try_of(run, instance, turn.try_number), id);
        let mut lease = Lease::new(self, run, prefix, turn.launched_at);
        let news = loop {
            lease.reload().await?;
            let (mut record, now) = (lease.record.clone(), self.now());
            if let Some(ending) = record.ending {
                break RunNews::Ended { turn: id, ending: Box::new(ending) };
            }
            if record.lost {
                break RunNews::Lost { turn: id };
            }
            let unclaimed = lease.stamp.is_none() && !turn.chained;
            // With one process, whatever was claimed before it started was claimed by a dead one.
            let before_restart = exclusive && record.renewed_at < self.born_at;
            if unclaimed && !turn.revoked {
                let overdue = before_restart || turn.launched_at + LAUNCH_TAKES < now;
                return match launch.filter(|_| overdue) {
                    Some(launch) => self.ports.launcher.launch(vec![launch]).await,
                    None => Ok(()),
                };
            }
            if unclaimed || before_restart || record.renewed_at + LEASE < now {
                record.lost = true;
                record.log =
                    if unclaimed { String::new() } else { "The worker that ran this died.\n".to_owned() };
                if lease.swap(record).await? && !unclaimed {
                    self.observe(Observation::WorkerLost).await;
                }
            } else if turn.revoked && !record.stop {
                lease.swap(Record { stop: true, ..record }).await?;
                self.local_turns.get(run, id).inspect(|stop| stop.cancel());
            } else {
                return Ok(());
            }
        };
        self.send_letters([Letter::Run(run.clone(), news)]).await
    }
}
