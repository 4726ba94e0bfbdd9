//! What can end a turn from outside.

use std::fmt;
use std::future::pending;
use std::time::Duration;

use chrono::Utc;
use leeward_core::time::{Span, Time};
use leeward_core::turn::{Outcome, Work};
use leeward_engine::runner::{Job, RawReport};

/// After the grace, for the log and the result to be stored.
const TIME_TO_REPORT: Span = Span::seconds(2);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Interruption {
    Stopped,
    TimedOut(Span),
    WorkerEnding,
}

impl fmt::Display for Interruption {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stopped => write!(formatter, "The task was stopped"),
            Self::TimedOut(limit) => {
                write!(formatter, "The task timed out: its execution_timeout is {} s", limit.as_seconds())
            }
            Self::WorkerEnding => write!(
                formatter,
                "The task was stopped because its worker reached its time limit. \
                 Split the task, make it deferrable, or set its `queue` to workers that have no limit"
            ),
        }
    }
}

impl Interruption {
    /// Puts the cause into the report of a task that ended because of it. Whether it did.
    pub fn explain(self, report: &mut RawReport) -> bool {
        match (&mut report.outcome, self) {
            (Outcome::Failed { reason, .. }, _) => *reason = self.to_string(),
            (outcome, Self::TimedOut(_)) => {
                (*outcome, report.callbacks_ran) = (Outcome::failed(self.to_string()), false)
            }
            _ => return false,
        }
        true
    }
}

/// When a task must be told to stop, for its worker to have seen it end in time.
pub fn last_moment(job: &Job, grace: Duration) -> Option<Time> {
    let (deadline, now) = (job.deadline?, Utc::now());
    let margin = grace.as_secs_f64() + TIME_TO_REPORT.as_seconds();
    // A worker with a short limit still gives most of it to the task.
    Some(deadline - Span::from(margin.min(Span::between(now, deadline).as_seconds() / 2.0).max(0.0)))
}

/// Waits for a reason to stop. With `slack`, the task's own timeout is one, once that much overdue.
pub async fn interruption(job: &Job, last_moment: Option<Time>, slack: Option<Span>) -> Interruption {
    let is_try = !matches!(job.launch.work, Work::Callback(_));
    let timeout = job.launch.timeout.filter(|_| is_try).zip(slack);
    // As in Airflow, each poke of a rescheduled sensor has the whole limit. It carries no state.
    let is_continuing = matches!(job.launch.work, Work::Resume { state: Some(_), .. });
    let began = job.launch.task.as_ref().and_then(|task| task.started_at).filter(|_| is_continuing);
    let began = began.unwrap_or_else(Utc::now);
    // A turn that resumes past the timeout still gets the slack, in which to report it.
    let overdue = timeout
        .map(|(limit, slack)| ((began + limit).max(Utc::now()) + slack, Interruption::TimedOut(limit)));
    let ending = last_moment.map(|moment| (moment, Interruption::WorkerEnding));
    let expiry = async {
        let Some((moment, why)) = overdue.into_iter().chain(ending).min_by_key(|(moment, _)| *moment) else {
            return pending().await;
        };
        tokio::time::sleep(Span::between(Utc::now(), moment).as_duration()).await;
        why
    };
    job.stop.run_until_cancelled(expiry).await.unwrap_or(Interruption::Stopped)
}
