//! The boundary between the engine and whatever runs users' code.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use leeward_core::ids::{AssetName, CodeId, DagId, MapIndex, RunId, TaskId};
use leeward_core::json::Json;
use leeward_core::model::{DagDef, Graph};
use leeward_core::schedule::{Interval, Slot};
use leeward_core::state::RunState;
use leeward_core::summary::{InstanceSummary, RunSummary};
use leeward_core::time::Time;
use leeward_core::turn::{AssetEvent, Launch, Release, Report};
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use crate::vault::Connection;

/// A report whose XComs are still keys and whole values.
pub type RawReport = Report<(String, Json)>;

#[async_trait]
pub trait Runner: Send + Sync {
    /// Runs one turn. It cannot fail: whatever goes wrong is the task's failure, with the cause in its log.
    /// When it returns, the turn's processes have ended and all their output is in the log.
    async fn run(&self, job: Job) -> RawReport;
    /// An error is a sentence for the user.
    async fn answer(&self, question: Question, secrets: Arc<dyn Secrets>) -> Result<Answer>;
}

#[derive(Clone)]
pub struct Job {
    pub launch: Arc<Launch>,
    pub graph: Arc<Graph>,
    pub host: Arc<dyn Host>,
    /// Cancelled when the turn must stop: the runner calls `on_kill`, ends its processes and returns.
    pub stop: CancellationToken,
    /// When the worker itself will be stopped, as on Lambda. The runner returns before then.
    pub deadline: Option<Time>,
}

/// What only a process with the user's code can say.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Question {
    /// Up to `count` runs of a custom timetable after `last`, were it `now`. With `range`, those whose
    /// logical dates lie in it, whatever `catchup` says.
    Plan { dag: DagSource, last: Option<Slot>, now: Time, count: usize, range: Option<Interval> },
    /// The period that a custom timetable gives a run started by hand.
    ManualInterval { dag: DagSource, at: Time },
    /// A task's template fields, rendered for a run that does not exist.
    Render { launch: Box<Launch>, definition: Box<DagDef> },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DagSource {
    pub dag_id: DagId,
    pub file: String,
    pub release: Release,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    Slots(Vec<Slot>),
    Interval(Interval),
    /// An object, with secrets masked.
    Rendered(Json),
}

/// What loading one DAG file gave. Its good DAGs stand even when it also has errors.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct LoadedFile {
    /// Relative to the project's root.
    pub file: String,
    /// Lets the runner run this very code later, whatever happens to the file.
    pub code: CodeId,
    /// A hash of the file's text and of the user's modules that it imported.
    pub source_hash: String,
    pub source: String,
    pub dags: Vec<DagDef>,
    pub errors: Vec<ImportError>,
    /// The links that the project's plugins add to the menu: name to URL.
    pub menu_links: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ImportError {
    pub line: Option<u32>,
    /// Names the file and line, and may be a traceback.
    pub message: String,
}

/// Stored Variables and Connections. Those in the environment come first, and are the runner's to find.
#[async_trait]
pub trait Secrets: Send + Sync {
    async fn variable(&self, key: &str) -> Result<Option<String>>;
    async fn set_variable(&self, key: &str, value: String, description: Option<String>) -> Result<()>;
    async fn delete_variable(&self, key: &str) -> Result<()>;
    async fn connection(&self, id: &str) -> Result<Option<Connection>>;
}

/// What a running turn can ask of the engine. An error is a sentence for the task's log.
#[async_trait]
pub trait Host: Send + Sync {
    fn secrets(&self) -> Arc<dyn Secrets>;
    /// Appends to the turn's log. The caller has masked secrets; the engine keeps the log within its limit.
    async fn log(&self, bytes: &[u8]);
    /// Records the task's template fields as an object, with secrets masked.
    fn rendered(&self, fields: Json);
    /// Oldest first, then by map index. XComs pushed in this turn are not here.
    async fn xcoms(&self, query: XcomQuery) -> Result<Vec<XcomRow>>;
    /// One item of what a task is mapped over, at a cost that does not grow with the whole: an element
    /// of a list, `[key, value]` of a dict, or the value of the nth instance that pushed `key`.
    async fn map_item(&self, task_id: &TaskId, key: &str, position: usize) -> Result<Json>;
    /// How many items `map_item` has.
    async fn map_length(&self, task_id: &TaskId, key: &str) -> Result<usize>;
    /// Whether those items are the entries of a dict.
    async fn map_is_dict(&self, task_id: &TaskId, key: &str) -> Result<bool>;
    async fn trigger(&self, request: TriggerRequest) -> Result<Triggered>;
    /// Latest first.
    async fn runs(&self, query: RunQuery) -> Result<Vec<RunSummary>>;
    /// Empty if there is no such run.
    async fn instances(&self, dag_id: &DagId, run_id: &RunId) -> Result<Vec<InstanceSummary>>;
    /// The latest definition of a DAG, and whether it is paused.
    async fn dag(&self, dag_id: &DagId) -> Result<Option<(Arc<Graph>, bool)>>;
    /// Latest first.
    async fn asset_events(&self, asset: &AssetName, limit: usize) -> Result<Vec<AssetEvent>>;
    /// The secret that ends an `Until::Signal` of that task in this run, even before the wait begins.
    fn signal_token(&self, task_id: &TaskId, map_index: MapIndex) -> String;
    /// Where the web UI is served, with no slash at the end.
    fn base_url(&self) -> String;
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct XcomQuery {
    /// These two default to the turn's own.
    pub dag_id: Option<DagId>,
    pub run_id: Option<RunId>,
    /// For these three, `None` matches all.
    pub task_id: Option<TaskId>,
    pub map_index: Option<MapIndex>,
    pub key: Option<String>,
    /// If the run has no match, the latest earlier run that has one is used.
    pub include_prior_dates: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct XcomRow {
    pub task_id: TaskId,
    pub map_index: MapIndex,
    pub key: String,
    pub value: Json,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TriggerRequest {
    pub dag_id: DagId,
    pub run_id: Option<RunId>,
    pub logical_date: Option<Time>,
    pub run_after: Option<Time>,
    pub conf: Option<Json>,
    pub note: Option<String>,
    /// If the run exists, clear it.
    pub reset: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Triggered {
    Started(RunId),
    /// With `reset`, it has been cleared.
    AlreadyExists(RunId),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RunQuery {
    /// `None` for all DAGs.
    pub dag_id: Option<DagId>,
    pub run_id: Option<RunId>,
    /// Empty for all states.
    pub states: Vec<RunState>,
    /// Inclusive bounds on the logical date.
    pub logical_from: Option<Time>,
    pub logical_to: Option<Time>,
    pub limit: Option<usize>,
}
