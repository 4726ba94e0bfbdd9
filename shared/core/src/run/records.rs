//! What a run stores.

use serde::{Deserialize, Serialize};

use crate::ids::{MapIndex, TaskId, Ticket, TurnId};
use crate::json::{Json, is_default};
use crate::machine::{PoolRequest, Seat};
use crate::state::{RunState, TaskState};
use crate::time::Time;
use crate::turn::{Approval, Callback, Cause, Report, Until, Wait, Work, Xcom};

/// A task instance. A mapped task that has not been expanded has one, with index -1.
pub type InstanceKey = (TaskId, MapIndex);

#[serde_with::apply(_ => #[serde(skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Status {
    pub state: RunState,
    pub started_at: Option<Time>,
    pub ended_at: Option<Time>,
    pub updated_at: Time,
    pub note: Option<String>,
    /// Why it failed.
    pub reason: Option<String>,
    /// The seat that it has, or has asked for.
    pub seat: Option<Seat>,
    /// The seat of a queued run that it waits for, and that has no room until this one gives way.
    pub in_the_way_of: Option<Seat>,
    /// Of the last admission letter.
    pub admission_serial: u64,
    /// Its DAG is paused.
    pub held: bool,
    /// Under `fail_fast`, the task whose failure stopped the others.
    pub stopped_by: Option<TaskId>,
    /// How often a user has changed it after it ended.
    pub revisions: u32,
    pub deleted_at: Option<Time>,
}

/// What the instances of one task share.
#[serde_with::apply(_ => #[serde(skip_serializing_if = "is_default")])]
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TaskRecord {
    /// How many instances it was expanded to; never 0.
    pub width: Option<u32>,
    pub past: Past,
}

/// How `depends_on_past` stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Past {
    #[default]
    Unasked,
    Asked(Ticket),
    Met,
}

#[serde_with::apply(_ => #[serde(skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Instance {
    pub state: TaskState,
    /// Of the latest try; 0 before the first.
    pub try_number: u32,
    /// Tries made before it was last cleared, which use up no retry.
    pub cleared_tries: u32,
    pub queued_at: Option<Time>,
    pub started_at: Option<Time>,
    pub ended_at: Option<Time>,
    /// Why it failed or was skipped.
    pub reason: Option<String>,
    pub xcoms: Vec<Xcom>,
    /// The rendered `map_index_template`.
    pub label: Option<String>,
    pub note: Option<String>,
    /// Tries that were followed by a retry or a clear.
    pub earlier_tries: Vec<Try>,
    pub retry_at: Option<Time>,
    pub waiting: Option<Box<Waiting>>,
    pub waits: u32,
    /// The question that this try asked of a person, kept after it is answered.
    pub approval: Option<Box<Approval>>,
    /// The answer to that, or an outside callback's payload.
    pub answer: Option<Json>,
    /// The downstream tasks that it chose to skip.
    pub skips: Vec<TaskId>,
    /// A turn that may still be running, even if it was revoked. No other starts until it is over.
    pub turn: Option<TurnId>,
    /// Pool slots that it is gathering for its next turn.
    pub claim: Option<Box<Claim>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Try {
    pub number: u32,
    pub state: TaskState,
    pub queued_at: Option<Time>,
    pub started_at: Option<Time>,
    pub ended_at: Option<Time>,
    pub reason: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Waiting {
    pub wait: Wait,
    pub since: Time,
    pub ticket: Ticket,
    /// Set once the wait is over.
    pub cause: Option<Cause>,
}

/// Pools are taken one by one in name order, so that two tasks cannot each hold what the other needs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Claim {
    pub requests: Vec<PoolRequest>,
    pub granted: usize,
}

/// A turn that has been launched and is not known to be over.
#[serde_with::apply(_ => #[serde(skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Turn {
    pub instance: Option<InstanceKey>,
    pub try_number: u32,
    pub work: Work,
    pub launched_at: Time,
    /// The worker that committed it also claimed it, so it is never launched.
    pub chained: bool,
    /// Its result no longer counts, and its worker must stop.
    pub revoked: bool,
    pub slots: Vec<PoolRequest>,
    /// For a callback, how many workers died on it before.
    pub deaths: u32,
}

/// A worker's account of a turn.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ending {
    pub began_at: Time,
    pub ended_at: Time,
    pub report: Report,
}

/// Something that must be said at a certain time, unless the work is done by then.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Alarm {
    Sla(TaskId),
    Deadline(usize),
}

impl Instance {
    /// Every try so far, the latest last.
    pub fn tries(&self) -> Vec<Try> {
        self.earlier_tries.iter().cloned().chain(self.open_try()).collect()
    }

    fn open_try(&self) -> Option<Try> {
        let closed = self.earlier_tries.last().map_or(0, |last| last.number);
        (self.try_number > closed).then(|| Try {
            number: self.try_number,
            state: self.state,
            queued_at: self.queued_at,
            started_at: self.started_at,
            ended_at: self.ended_at,
            reason: self.reason.clone(),
        })
    }

    /// Moves the latest try into the history. One that had not ended counts as failed.
    pub(super) fn close_try(&mut self, now: Time) {
        if let Some(mut last) = self.open_try() {
            if !last.state.is_finished() {
                last.state = TaskState::Failed;
            }
            last.ended_at.get_or_insert(now);
            self.earlier_tries.push(last);
        }
    }

    /// When time alone will move it on.
    pub(super) fn due(&self) -> Option<Time> {
        let Some(waiting) = &self.waiting else { return self.retry_at };
        let at = match waiting.wait.until {
            Until::Poke(at) | Until::Time(at) | Until::Trigger(at) => Some(at),
            Until::Seen(_) | Until::Signal | Until::Approval(_) => None,
        };
        at.into_iter().chain(waiting.wait.timeout_at).min().filter(|_| waiting.cause.is_none())
    }
}

impl Claim {
    pub fn is_complete(&self) -> bool {
        self.granted == self.requests.len()
    }
}

impl Turn {
    pub(super) fn callback(&self) -> Option<&Callback> {
        match &self.work {
            Work::Callback(callback) => Some(callback),
            Work::Execute | Work::Resume { .. } => None,
        }
    }
}
