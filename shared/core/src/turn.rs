//! A turn is one stay of a task in a process. A try is one turn, or several with waits between them.
//! These are what a worker is told before a turn and what it reports afterwards.

use serde::{Deserialize, Serialize};

use crate::ids::{
    AssetName, BackfillId, CodeId, DagId, DefinitionId, GroupId, MapIndex, RunId, RunKey, TaskId, TurnId,
};
use crate::json::{Json, is_default};
use crate::model::Asset;
use crate::schedule::Interval;
use crate::state::{RunType, TaskState};
use crate::time::{Span, Time};

/// The key of the XCom that holds a task's result.
pub const RETURN_VALUE: &str = "return_value";

/// A DAG as it was loaded at one moment.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Release {
    /// Counts from 1, and moves only when the DAG itself changed.
    pub version: u32,
    pub definition: DefinitionId,
    pub code: CodeId,
}

/// What a run is, as against how far it has got.
#[serde_with::apply(_ => #[serde(skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RunInfo {
    pub key: RunKey,
    pub dag_id: DagId,
    pub run_id: RunId,
    pub run_type: RunType,
    pub release: Release,
    pub logical_date: Option<Time>,
    pub interval: Option<Interval>,
    pub run_after: Time,
    pub queued_at: Time,
    /// An object; `None` stands for an empty one.
    pub conf: Option<Json>,
    /// Airflow's word for the source: `timetable`, `rest_api`, `cli`, `ui`, `operator`, `asset`, `backfill`, `test`.
    pub triggered_by: String,
    pub user: Option<String>,
    pub backfill: Option<BackfillId>,
    /// The events that started an asset-triggered run.
    pub asset_events: Vec<AssetEvent>,
    /// Set when another run caused this one.
    pub lineage: Option<Lineage>,
    /// The run goes ahead even while its DAG is paused.
    pub despite_pause: bool,
}

/// Follows runs that cause runs, so that a runaway loop can be stopped.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lineage {
    /// When the count began.
    pub since: Time,
    /// The DAG of each run since then, oldest first.
    pub dags: Vec<DagId>,
}

#[serde_with::apply(_ => #[serde(skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct AssetEvent {
    /// The same on every delivery of one event. Below 2^53, since Airflow's API shows it as a number.
    pub id: u64,
    pub asset: AssetName,
    pub uri: String,
    pub aliases: Vec<AssetName>,
    pub extra: Option<Json>,
    pub at: Time,
    pub source: Option<EventSource>,
    pub lineage: Option<Lineage>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EventSource {
    pub dag_id: DagId,
    pub run_id: RunId,
    pub task_id: TaskId,
    pub map_index: MapIndex,
    pub interval: Option<Interval>,
}

/// Everything a worker needs to begin a turn without reading the run's journal.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Launch {
    pub run: RunInfo,
    pub run_started_at: Option<Time>,
    pub turn: TurnId,
    pub work: Work,
    /// The task that runs, or whose callback runs. `None` for a callback of the DAG.
    pub task: Option<TaskTry>,
    /// The task's `queue` and `execution_timeout`, by which a launcher chooses a worker.
    pub queue: Option<String>,
    pub timeout: Option<Span>,
    /// All the XComs of some finished upstream tasks, as far as they are few. The host has the rest.
    pub inputs: Vec<Input>,
    /// The run had no other turn in flight, so the worker is likely to win the next commit itself.
    #[serde(default)]
    pub alone: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TaskTry {
    pub task_id: TaskId,
    pub map_index: MapIndex,
    pub try_number: u32,
    /// As in Airflow: a failed try is followed by another while `try_number <= max_tries`.
    pub max_tries: u32,
    /// When the try's first turn began. `None` in that turn.
    pub started_at: Option<Time>,
    /// How many times this try has already waited.
    pub waits: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Input {
    pub task_id: TaskId,
    pub map_index: MapIndex,
    pub xcoms: Vec<Xcom>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Work {
    /// The first turn of a try.
    #[default]
    Execute,
    /// A later turn, after a [`Wait`].
    Resume {
        state: Option<Json>,
        cause: Cause,
    },
    Callback(Callback),
}

/// Why a wait ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Due,
    TimedOut,
    Seen(Verdict),
    /// The payload of an outside callback, or an approval's
    /// `{"chosen_options", "params_input", "responded_by", "responded_at"}`.
    Answered(Json),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Callback {
    /// The callbacks and emails for a try that ended so, and whose own process did not run them.
    Task {
        state: TaskState,
        reason: Option<String>,
    },
    /// `Launch::task` is the task that failed or, failing that, the last to end.
    Dag {
        succeeded: bool,
        reason: String,
    },
    SlaMiss {
        tasks: Vec<TaskId>,
    },
    /// An index into the DAG's deadlines.
    Deadline {
        index: usize,
        at: Time,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Xcom {
    pub key: String,
    pub value: Stored,
    /// The number of items, if the value is a list or a dict.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub length: Option<usize>,
}

/// A value that rides in the journal if it is small.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stored {
    Inline(Json),
    Blob { name: String, bytes: usize },
}

/// How a turn ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Success,
    Skipped,
    /// `retry` is false for `AirflowFailException` and its like. `delay` replaces the task's retry delay.
    Failed {
        reason: String,
        retry: bool,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        delay: Option<Span>,
    },
    Waiting(Wait),
}

impl Outcome {
    /// An ordinary failure, retried as the task says.
    pub fn failed(reason: impl Into<String>) -> Self {
        Self::Failed { reason: reason.into(), retry: true, delay: None }
    }
}

/// The try goes on in a later turn, and holds no process or slot until then.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Wait {
    pub until: Until,
    /// If the wait lasts until then, the next turn has [`Cause::TimedOut`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timeout_at: Option<Time>,
    /// Whatever the runner needs to go on. It comes back in [`Work::Resume`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub state: Option<Json>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Until {
    /// A sensor's next poke. Shown as `up_for_reschedule`; as in Airflow, the try's XComs are dropped.
    Poke(Time),
    Time(Time),
    /// The next turn only polls a trigger: it takes no slot, and is sent again if its worker dies.
    /// Once the trigger has fired, it reports `Time(now)`, so that the task goes on within its limits.
    Trigger(Time),
    Seen(Watch),
    /// An outside callback that carries this task's token.
    Signal,
    Approval(Approval),
}

/// A condition on another run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Watch {
    pub dag_id: DagId,
    pub run: RunSelector,
    /// With no tasks and no group, the state of the run itself is watched.
    #[serde(default)]
    pub tasks: Vec<TaskId>,
    #[serde(default)]
    pub group: Option<GroupId>,
    /// Gives [`Verdict::Allowed`] when all are in these states.
    pub allowed: Vec<TaskState>,
    /// These give their verdicts when any is in one of them.
    #[serde(default)]
    pub failed: Vec<TaskState>,
    #[serde(default)]
    pub skipped: Vec<TaskState>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RunSelector {
    Id(RunId),
    LogicalDate(Time),
    /// The last run with an earlier logical date. If it or one of the tasks does not exist, that is allowed.
    Before(Time),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Allowed,
    Failed,
    Skipped,
}

/// A question for a person.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Approval {
    pub subject: String,
    pub body: Option<String>,
    pub options: Vec<String>,
    pub defaults: Option<Vec<String>>,
    pub multiple: bool,
    pub params: Vec<crate::model::Param>,
    /// Who may answer; empty for every operator.
    pub users: Vec<String>,
}

/// Which downstream tasks a successful task skips. Teardowns are never skipped so.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Steer {
    /// A branch: the ids of tasks or groups. Direct downstream tasks that do not follow from them are skipped.
    Follow(Vec<String>),
    SkipDirect,
    SkipAll,
    Skip(Vec<TaskId>),
}

/// Detail for an event of one of the task's outlets. An outlet with none still gets its event.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Emission {
    pub asset: Asset,
    pub extra: Option<Json>,
    /// The alias that the task attached the asset to.
    pub alias: Option<AssetName>,
}

/// What a turn came to. A runner gives `X` as a key and its value, and the engine stores it as an [`Xcom`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Report<X = Xcom> {
    pub outcome: Outcome,
    /// Pushed in this turn, whatever its outcome. A result of `None` is not pushed.
    #[serde(default = "Vec::new", skip_serializing_if = "Vec::is_empty")]
    pub xcoms: Vec<X>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub steer: Option<Steer>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub emissions: Vec<Emission>,
    /// The rendered `map_index_template`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub map_label: Option<String>,
    /// The callbacks and emails for this outcome have run. If not, the engine gives them a turn.
    #[serde(default, skip_serializing_if = "is_default")]
    pub callbacks_ran: bool,
}

impl<X> From<Outcome> for Report<X> {
    fn from(outcome: Outcome) -> Self {
        Self {
            outcome,
            xcoms: Vec::new(),
            steer: None,
            emissions: Vec::new(),
            map_label: None,
            callbacks_ran: false,
        }
    }
}
