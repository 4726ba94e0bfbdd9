//! What machines say to each other, and ask of the engine.
//!
//! Every request has a ticket that is used once. So no order of delivery can confuse two requests,
//! and whatever is granted to a ticket that its run no longer holds is simply given back.

use serde::{Deserialize, Serialize};

use crate::dag::Reprocess;
use crate::ids::{BackfillId, DagId, PoolName, RunId, RunKey, Ticket, TurnId};
use crate::run::{Ending, InstanceKey};
use crate::schedule::Slot;
use crate::state::RunState;
use crate::time::Time;
use crate::turn::{AssetEvent, RunInfo, Verdict, Watch};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Letter {
    Run(RunKey, RunNews),
    Dag(DagId, DagNews),
    Pool(PoolName, PoolNews),
    Chore(Chore),
}

/// Work for the engine itself. Each can be repeated with no harm.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Chore {
    /// Bring the rows that lists read up to date with the sender.
    Summarize,
    /// Create a run, and answer with [`DagNews::Created`].
    Create { run: Box<RunInfo>, reprocess: Reprocess },
    /// Evaluate a custom timetable, and answer with [`DagNews::Planned`].
    Plan { last: Option<Slot> },
    /// Take the watcher to the run it is about, or to that run's DAG if there is no such run yet.
    Watch(Box<Watcher>),
    /// Record the event, and tell the DAGs that wait for its asset.
    Emit(Box<AssetEvent>),
    /// Tell people of something that they did not ask about.
    Alert { event: String, detail: String },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RunNews {
    /// The run has its seat. While `held`, it starts no task. The highest `serial` is the truth.
    Admitted {
        seat: Seat,
        serial: u64,
        held: bool,
    },
    /// The run's backfill was cancelled before the run began.
    TurnedAway {
        seat: Seat,
    },
    /// The run in `seat` waits for the run that asks for `to`, and there is no room for both.
    GiveWay {
        seat: Seat,
        to: Seat,
    },
    /// A grant of a pool with a rate is `perishable`: it must be used at once or given back.
    Granted {
        request: PoolRequest,
        perishable: bool,
    },
    Watched(Box<Watcher>),
    /// No verdict means that the watched run was deleted.
    Seen {
        instance: InstanceKey,
        ticket: Ticket,
        verdict: Option<Verdict>,
    },
    Began {
        turn: TurnId,
        at: Time,
    },
    Ended {
        turn: TurnId,
        ending: Box<Ending>,
    },
    /// The turn's worker died, or the turn was revoked before any worker took it.
    Lost {
        turn: TurnId,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DagNews {
    Admit {
        seat: Seat,
        run_id: RunId,
        logical_date: Option<Time>,
    },
    /// `outcome` is given once for each time that the run ends.
    Leave {
        seat: Seat,
        outcome: Option<RunState>,
    },
    /// The run that asks for `seat` is the previous run of `by`, which waits for it.
    Awaited {
        seat: Seat,
        by: RunKey,
    },
    /// Answers [`RunNews::GiveWay`]. The run asks for `next` in place of `seat`.
    GaveWay {
        seat: Seat,
        to: Seat,
        next: Seat,
    },
    /// Settles a [`Chore::Create`]. No seat means that nothing is left to run.
    Created {
        letter: u64,
        seat: Option<Seat>,
        /// The backfill that left a failed run as it was.
        failed_in: Option<BackfillId>,
    },
    Planned {
        letter: u64,
        next: Result<Option<Slot>, String>,
    },
    Watched(Box<Watcher>),
    Updated(Box<AssetEvent>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PoolNews {
    Acquire(PoolRequest),
    Release(PoolRequest),
}

/// A run's place among its DAG's active runs. Seats sort in the order of admission.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Seat {
    pub lane: Lane,
    pub run_after: Time,
    pub run: RunKey,
    pub ticket: Ticket,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Lane {
    DespitePause,
    Normal,
    /// A backfill has a limit of its own.
    Backfill(BackfillId),
}

/// Requests sort in the order of granting.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct PoolRequest {
    /// The task's priority, negated.
    pub rank: i64,
    pub run_after: Time,
    pub run: RunKey,
    pub ticket: Ticket,
    pub instance: InstanceKey,
    pub pool: PoolName,
    pub slots: u32,
    /// The size of a pool that stands for one of a DAG's own limits.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limit: Option<u32>,
}

impl PoolRequest {
    pub fn acquire(&self) -> Letter {
        Letter::Pool(self.pool.clone(), PoolNews::Acquire(self.clone()))
    }

    pub fn release(&self) -> Letter {
        Letter::Pool(self.pool.clone(), PoolNews::Release(self.clone()))
    }
}

/// A task that waits for news of another run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Watcher {
    pub run: RunKey,
    pub ticket: Ticket,
    pub instance: InstanceKey,
    pub watch: Watch,
    /// After this it has stopped waiting.
    pub expires: Option<Time>,
}

impl Watcher {
    pub fn answer(&self, verdict: Option<Verdict>) -> Letter {
        Letter::Run(
            self.run.clone(),
            RunNews::Seen { instance: self.instance.clone(), ticket: self.ticket, verdict },
        )
    }
}

impl RunNews {
    /// What to say when the news grants something that nobody wants, or is for a run that is gone.
    pub fn give_back(&self, dag_id: Option<&DagId>) -> Option<Letter> {
        match self {
            Self::Admitted { seat, .. } => {
                Some(Letter::Dag(dag_id?.clone(), DagNews::Leave { seat: seat.clone(), outcome: None }))
            }
            Self::Granted { request, .. } => Some(request.release()),
            Self::Watched(watcher) => Some(watcher.answer(None)),
            _ => None,
        }
    }
}
