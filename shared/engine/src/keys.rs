//! Where everything is kept: the whole layout of the store, and the folders of the blobs.

use std::fmt;

use leeward_core::ids::{DagId, MapIndex, PoolName, RunKey, digest};
use leeward_core::time::Time;
use serde::{Deserialize, Serialize};

use crate::ports::Key;

/// Names one state machine.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Address {
    Run(RunKey),
    Dag(DagId),
    Pool(PoolName),
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Run(key) => write!(formatter, "run/{key}"),
            Self::Dag(dag_id) => write!(formatter, "dag/{dag_id}"),
            Self::Pool(name) => write!(formatter, "pool/{name}"),
        }
    }
}

impl Address {
    /// Holds the entries, under their sequence numbers, and then the snapshot.
    pub fn journal(&self) -> String {
        format!("journal/{self}")
    }

    pub fn folder(&self) -> String {
        match self {
            Self::Run(key) => format!("journals/{key}"),
            _ => format!("journals/{}", hashed(&self.to_string())),
        }
    }
}

pub const SNAPSHOT: &str = "snapshot";
/// One row for each machine that has something ahead of it, by time.
pub const WAKE: &str = "wake";
pub const DAGS: &str = "dags";
pub const POOLS: &str = "pools";
pub const BACKFILLS: &str = "backfills";
pub const ASSETS: &str = "assets";
pub const ASSET_EVENTS: &str = "asset-events";
pub const AUDIT: &str = "audit";
pub const WORKERS: &str = "workers";
pub const VARIABLES: &str = "variables";
pub const CONNECTIONS: &str = "connections";
/// Pointers to the summaries of all runs, of those not finished, and of those that failed.
pub const ALL_RUNS: &str = "runs";
pub const ACTIVE_RUNS: &str = "active-runs";
pub const FAILED_RUNS: &str = "failed-runs";
/// A run's turns are spread over so many partitions, since one takes only 1,000 writes a second.
const TURN_SHARDS: u64 = 8;

/// A partition that belongs to one DAG or asset, such as that DAG's part of [`FAILED_RUNS`].
pub fn of(partition: &str, owner: &str) -> String {
    format!("{partition}/{owner}")
}

/// Guards that give the key of the run with an id, or with a logical date.
pub fn run_id(dag_id: &str, run_id: &str) -> Key {
    Key::new(of("run-ids", dag_id), run_id)
}

pub fn run_date(dag_id: &str, date: Time) -> Key {
    Key::new(of("run-dates", dag_id), time(date))
}

pub fn versions(dag_id: &str) -> String {
    of("versions", dag_id)
}

pub fn subscribers(asset: &str) -> String {
    of("subscribers", &hashed(asset))
}

pub fn asset_events(asset: &str) -> String {
    of(ASSET_EVENTS, &hashed(asset))
}

/// A definition, or the text of a DAG file, under its hash.
pub fn content(hash: &str) -> Key {
    Key::new(of("content", hash), "content")
}

/// A row of which there is only one, such as `retention`.
pub fn single(name: &str) -> Key {
    Key::new("single", name)
}

/// The partition and the sort prefix of one try's turns and log. No task stands for the DAG's callbacks.
pub fn try_of(run: &RunKey, task: Option<(&str, MapIndex)>, try_number: u32) -> Key {
    let (task_id, map_index) = task.unwrap_or_default();
    let instance = digest(&[task_id, &map_index.to_string()]);
    Key::new(format!("turns/{run}/{}", instance % TURN_SHARDS), format!("{instance:x}/{try_number}/"))
}

/// Every partition that a run has besides its journal.
pub fn partitions_of(run: &RunKey) -> impl Iterator<Item = String> {
    (0..TURN_SHARDS).map(move |shard| format!("turns/{run}/{shard}")).chain([of("files", run)])
}

/// Holds a run's large XComs and logs.
pub fn run_folder(run: &RunKey) -> String {
    format!("runs/{run}")
}

/// Sorts as times do, for the years 0 to 9999.
pub fn time(time: Time) -> String {
    const LAST_MICROSECOND: i64 = 253_402_300_799_999_999;
    const FIRST_MICROSECOND: i64 = -62_167_219_200_000_000;
    format!("{:018}", time.timestamp_micros().clamp(FIRST_MICROSECOND, LAST_MICROSECOND) - FIRST_MICROSECOND)
}

/// Sorts after every key that begins with `time(..)` of the same time.
pub fn end_of(at: Time) -> String {
    format!("{}~", time(at))
}

pub fn number(number: u64) -> String {
    format!("{number:016}")
}

/// Makes any text short, and safe in a blob's name.
pub fn hashed(text: &str) -> String {
    blake3::hash(text.as_bytes()).to_hex()[..32].to_owned()
}
