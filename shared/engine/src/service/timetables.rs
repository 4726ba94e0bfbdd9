//! Asks a DAG's timetable, which is Rust for the built-in ones and Python for the user's own.

use anyhow::anyhow;
use leeward_core::dag::DagSummary;
use leeward_core::ids::DagId;
use leeward_core::limits;
use leeward_core::schedule::{Interval, Schedule, Slot};
use leeward_core::time::Time;

use crate::runner::{Answer, DagSource, Question};
use crate::{Engine, Error, Result};

fn is_custom(dag: &DagSummary) -> bool {
    matches!(dag.card.timetable.schedule, Schedule::Custom { .. })
}

fn source(dag: &DagSummary) -> DagSource {
    DagSource { dag_id: dag.card.dag_id.clone(), file: dag.card.file.clone(), release: dag.release.clone() }
}

impl Engine {
    pub(super) async fn ask(&self, question: Question) -> Result<Answer> {
        self.ports.launcher.ask(question).await.map_err(|error| Error::Invalid(format!("{error:#}")))
    }

    /// Up to `count` runs after `last` or, given a range, within it.
    pub(crate) async fn ask_timetable(
        &self,
        dag: &DagSummary,
        last: Option<Slot>,
        now: Time,
        count: usize,
        range: Option<Interval>,
    ) -> Result<Vec<Slot>> {
        let (timetable, flavor) = (&dag.card.timetable, dag.card.airflow);
        if is_custom(dag) {
            return match self.ask(Question::Plan { dag: source(dag), last, now, count, range }).await? {
                Answer::Slots(slots) => Ok(slots),
                other => Err(anyhow!("a timetable answered {other:?}").into()),
            };
        }
        if let Some(range) = range {
            return Ok(timetable.between(flavor, range.start, range.end).take(count).collect());
        }
        let first = timetable.next(flavor, last, now);
        Ok(std::iter::successors(first, |&last| timetable.next(flavor, Some(last), now))
            .take(count)
            .collect())
    }

    pub(super) async fn manual_interval(&self, dag: &DagSummary, at: Time) -> Result<Interval> {
        if !is_custom(dag) {
            return Ok(dag.card.timetable.manual_interval(dag.card.airflow, at));
        }
        match self.ask(Question::ManualInterval { dag: source(dag), at }).await? {
            Answer::Interval(interval) => Ok(interval),
            other => Err(anyhow!("a timetable answered {other:?}").into()),
        }
    }

    /// The DAG's next scheduled runs. With `as_of`: those it would get with no history, were it that time.
    pub async fn next_executions(
        &self,
        dag_id: &DagId,
        count: usize,
        as_of: Option<Time>,
    ) -> Result<Vec<Slot>> {
        let dag = self.dag(dag_id).await?;
        if let Some(reason) = &dag.card.schedule_withheld {
            return Err(Error::Invalid(reason.clone()));
        }
        if count > limits::RUNS_IN_BACKFILL {
            return Err(Error::Invalid(format!("at most {} runs can be listed", limits::RUNS_IN_BACKFILL)));
        }
        self.ask_timetable(
            &dag,
            dag.last.filter(|_| as_of.is_none()),
            as_of.unwrap_or(self.now()),
            count,
            None,
        )
        .await
    }

    /// How many scheduled runs are due, and so would start if the DAG were unpaused. Counts no further than `most`.
    pub async fn runs_due(&self, dag_id: &DagId, most: usize) -> Result<usize> {
        let (dag, now) = (self.dag(dag_id).await?, self.now());
        let (mut last, mut count, mut step) = (dag.last, 0, 2);
        while dag.card.schedule_withheld.is_none() && count < most {
            let slots = self.ask_timetable(&dag, last, now, step, None).await?;
            let due = slots.iter().take_while(|slot| slot.run_after <= now).count();
            count += due;
            if due < step || dag.card.timetable.schedule == Schedule::Continuous {
                break;
            }
            (last, step) = (slots.last().copied(), step * 8);
        }
        Ok(count.min(if dag.card.timetable.schedule == Schedule::Continuous { 1 } else { most }))
    }
}
