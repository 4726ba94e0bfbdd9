//! Why a task is not running, in words.

use serde::{Deserialize, Serialize};

use super::index::Place;
use super::{InstanceKey, Past, Run};
use crate::ids::TaskIndex;
use crate::machine::{PoolRequest, Refusal};
use crate::state::{RunState, TaskState};
use crate::time::{Time, isoformat};
use crate::turn::{RunSelector, Until, Watch};

/// The reason for a wait, and what will end it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Why {
    /// One word for programs, such as `upstream`, `pool` or `paused`.
    pub code: String,
    pub reason: String,
    pub released_by: String,
    /// When it ends, if that is known.
    pub until: Option<Time>,
}

impl Why {
    pub fn new(code: &str, reason: impl Into<String>, released_by: impl Into<String>) -> Self {
        Self { code: code.to_owned(), reason: reason.into(), released_by: released_by.into(), until: None }
    }

    pub fn timed(code: &str, reason: impl Into<String>, until: Time) -> Self {
        Self {
            until: Some(until),
            ..Self::new(code, reason, format!("The clock reaching {}.", isoformat(until)))
        }
    }

    pub fn paused() -> Self {
        Self::new("paused", "The DAG is paused.", "Unpausing the DAG.")
    }
}

impl Run {
    /// The pool request that the instance waits on, about which only the pool can say more.
    pub fn awaited_pool(&self, key: &InstanceKey) -> Option<&PoolRequest> {
        let claim = self.at(self.place(key)?).claim.as_ref()?;
        claim.requests.get(claim.granted)
    }

    /// An instance of the same line that is gathering pool slots, and so stands in this one's way.
    pub fn claimant_ahead(&self, key: &InstanceKey) -> Option<InstanceKey> {
        let (task, _) = self.place(key)?;
        let line = self.index().line(task);
        let same_line = |other: TaskIndex| std::ptr::eq(self.index().line(other), line);
        let mut claimants =
            self.instances().filter(|(other, _, instance)| instance.claim.is_some() && same_line(*other));
        (line.claiming > 0).then(|| claimants.next().map(|(other, index, _)| self.key((other, index))))?
    }

    pub fn why(&self, key: &InstanceKey) -> Result<Why, Refusal> {
        let place = self.live_place(key)?;
        let (instance, status) = (self.at(place), self.status());
        Ok(match instance.state {
            state if state.is_finished() => {
                let detail = instance.reason.clone().or_else(|| self.cause_upstream(place));
                let detail = detail.map(|detail| format!(": {detail}")).unwrap_or_default();
                Why::new(
                    "finished",
                    format!("It has ended as {state}{detail}."),
                    "Clearing it runs it again.",
                )
            }
            TaskState::Running => Why::new("running", "It is running.", "Nothing holds it."),
            TaskState::Queued => Why::new("worker", "It has been sent to a worker.", "A free worker."),
            _ if status.state == RunState::Queued => {
                Why::new("run_queued", "Its run is queued.", "The run's start.")
            }
            _ if status.state.is_finished() => {
                Why::new("run_ended", "Its run has ended.", "Clearing the run.")
            }
            _ if status.held => Why::paused(),
            TaskState::None => self.why_blocked(place),
            TaskState::Scheduled => self.why_scheduled(place),
            _ => self.why_waiting(place),
        })
    }

    fn names(&self, tasks: impl Iterator<Item = TaskIndex>) -> Option<String> {
        let names: Vec<_> = tasks.map(|task| format!("'{}'", self.graph().task(task).task_id)).collect();
        let more =
            names.len().checked_sub(5).filter(|&more| more > 0).map(|more| format!(" and {more} more"));
        (!names.is_empty()).then(|| names[..names.len().min(5)].join(", ") + &more.unwrap_or_default())
    }

    fn blockers(&self, task: TaskIndex) -> impl Iterator<Item = TaskIndex> {
        self.graph().upstream(task).iter().chain(self.graph().guards(task)).copied()
    }

    fn cause_upstream(&self, place: Place) -> Option<String> {
        let (rule, instance) = (self.graph().task(place.0).trigger_rule, self.at(place));
        let unsuccessful = |&other: &TaskIndex| {
            let tally = self.standing(place, other);
            tally.failures() + tally.count(TaskState::Skipped) > 0
        };
        let names = self.names(self.blockers(place.0).filter(unsuccessful));
        let names = names.map(|names| format!(", since {names} did not succeed")).unwrap_or_default();
        instance.started_at.is_none().then(|| format!("its trigger rule {rule} could not be met{names}"))
    }

    fn why_blocked(&self, place: Place) -> Why {
        if matches!(self.record(place.0).past, Past::Asked(_)) {
            let reason =
                "It has depends_on_past or wait_for_downstream, and the previous run is not far enough.";
            return Why::new(
                "past",
                reason,
                "Those tasks succeeding in the previous run, or being marked so.",
            );
        }
        let open = self.blockers(place.0).filter(|&other| self.standing(place, other).unfinished() > 0);
        let names = self.names(open).unwrap_or_else(|| "the task that it maps over".to_owned());
        let rule = self.graph().task(place.0).trigger_rule;
        Why::new(
            "upstream",
            format!("Its trigger rule is {rule}, and it waits for {names}."),
            format!("The end of {names}."),
        )
    }

    fn why_scheduled(&self, place: Place) -> Why {
        let (instance, line) = (self.at(place), self.index().line(place.0));
        let limit = self.graph().task(place.0).max_active_tis_per_dagrun;
        let run_limit = self.graph().def.max_active_tasks;
        if instance.turn.is_some() {
            Why::new("stopping", "Its last try is still being stopped.", "The end of that try's process.")
        } else if let Some(request) = self.awaited_pool(&self.key(place)) {
            Why::new("pool", format!("It waits for pool '{}'.", request.pool), "A free slot.")
        } else if self.index().running >= run_limit {
            let reason = format!("The run is at its max_active_tasks of {run_limit}.");
            Why::new("max_active_tasks", reason, "The end of another task of the run.")
        } else if let Some(limit) = limit.filter(|&limit| line.running >= limit) {
            let reason = format!("The task is at its max_active_tis_per_dagrun of {limit}.");
            Why::new("max_active_tis_per_dagrun", reason, "The end of another of its instances.")
        } else {
            Why::new("pool", "It is behind other tasks that wait for the same pool.", "A free slot.")
        }
    }

    fn why_waiting(&self, place: Place) -> Why {
        let instance = self.at(place);
        let Some(waiting) = &instance.waiting else {
            let reason = format!("Try {} failed, and it waits to retry.", instance.try_number);
            return Why::timed("retry", reason, instance.retry_at.unwrap_or_default());
        };
        let why = match &waiting.wait.until {
            Until::Poke(at) => return Why::timed("reschedule", "The sensor waits for its next poke.", *at),
            Until::Time(at) => return Why::timed("time", "It waits for a set time.", *at),
            Until::Trigger(_) => Why::new("trigger", "It is deferred to a trigger.", "The trigger firing."),
            Until::Signal => {
                Why::new("callback", "It waits for an outside callback.", "A call with its token.")
            }
            Until::Approval(approval) => Why::new(
                "approval",
                format!("It waits for an answer: {}", approval.subject),
                "A person's answer.",
            ),
            Until::Seen(watch) => {
                let states: Vec<_> = watch.allowed.iter().map(TaskState::to_string).collect();
                Why::new(
                    "other_run",
                    format!("It waits for {}.", describe(watch)),
                    format!("That being {}.", states.join(" or ")),
                )
            }
        };
        Why { until: waiting.wait.timeout_at, ..why }
    }
}

fn describe(watch: &Watch) -> String {
    let run = match &watch.run {
        RunSelector::Id(run_id) => format!("run '{run_id}'"),
        RunSelector::LogicalDate(date) => format!("the run for {}", isoformat(*date)),
        RunSelector::Before(date) => format!("the last run before {}", isoformat(*date)),
    };
    let parts = watch.tasks.iter().map(|task| task.as_str()).chain(watch.group.as_deref());
    let parts: Vec<_> = parts.map(|name| format!("'{name}'")).collect();
    let parts = if parts.is_empty() { String::new() } else { format!("{} in ", parts.join(", ")) };
    format!("{parts}{run} of DAG '{}'", watch.dag_id)
}
