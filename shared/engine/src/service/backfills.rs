//! Starting and steering backfills.

use futures::{StreamExt, TryStreamExt, stream};
use leeward_core::dag::{Backfill, Dag, Reprocess};
use leeward_core::ids::{BackfillId, DagId};
use leeward_core::json::Json;
use leeward_core::limits;
use leeward_core::schedule::{Interval, Schedule, Slot};
use leeward_core::state::RunState;
use leeward_core::time::{Time, isoformat};
use leeward_core::turn::RunSelector;

use super::check_params;
use crate::ports::{Condition, Item, Key, Query, Write, Written};
use crate::{Engine, Error, Result, codec, keys};

#[derive(Clone, Debug, Default)]
pub struct NewBackfill {
    pub dag_id: DagId,
    pub from: Time,
    pub to: Time,
    pub reverse: bool,
    pub reprocess: Reprocess,
    pub max_active_runs: u32,
    pub conf: Option<Json>,
    pub user: Option<String>,
}

#[derive(Clone, Debug)]
pub struct BackfillDate {
    pub slot: Slot,
    /// The state of the run that the date already has.
    pub existing: Option<RunState>,
    pub will_run: bool,
}

impl Engine {
    /// Every date in the range, and what the backfill would do about it. Nothing changes.
    pub async fn preview_backfill(&self, new: &NewBackfill) -> Result<Vec<BackfillDate>> {
        let date = async |slot: Slot| {
            let existing = match self
                .find_selected(&new.dag_id, &RunSelector::LogicalDate(slot.interval.start))
                .await?
            {
                Some(key) => Some(self.read_run_by_key(&key, |run| run.status().state).await?),
                None => None,
            };
            Ok(BackfillDate {
                slot,
                existing,
                will_run: existing.is_none_or(|state| new.reprocess.covers(state)),
            })
        };
        stream::iter(self.backfill_slots(new).await?).map(date).buffered(32).try_collect().await
    }

    async fn backfill_slots(&self, new: &NewBackfill) -> Result<Vec<Slot>> {
        let (dag, graph) = self.dag_with_graph(&new.dag_id).await?;
        let (now, dag_id) = (self.now(), &new.dag_id);
        let remembers = graph.def.tasks.iter().any(|task| task.depends_on_past || task.wait_for_downstream);
        let problem = if new.from > new.to {
            Some(format!("the range is reversed: {} is after {}", isoformat(new.from), isoformat(new.to)))
        } else if new.from > now {
            Some("the whole range is in the future".to_owned())
        } else if new.max_active_runs == 0 {
            Some("max_active_runs must be at least 1".to_owned())
        } else if dag.stale {
            Some(format!("{} no longer gives DAG '{dag_id}', or fails to load", dag.card.file))
        } else if matches!(
            dag.card.timetable.schedule,
            Schedule::Never | Schedule::Once | Schedule::Continuous
        ) {
            Some(format!("DAG '{dag_id}' has no repeating schedule, so it has no dates to backfill"))
        } else if new.reverse && remembers {
            Some(format!("DAG '{dag_id}' has tasks that depend on their past, so it cannot run backwards"))
        } else {
            dag.card.schedule_withheld.clone()
        };
        if let Some(problem) = problem {
            return Err(Error::Invalid(problem));
        }
        check_params(&graph.def.params, new.conf.as_ref())?;
        let range = Interval { start: new.from, end: new.to.min(now) };
        let mut slots =
            self.ask_timetable(&dag, None, now, limits::RUNS_IN_BACKFILL + 1, Some(range)).await?;
        if slots.len() > limits::RUNS_IN_BACKFILL {
            return Err(Error::Invalid(format!(
                "a backfill is limited to {} runs",
                limits::RUNS_IN_BACKFILL
            )));
        }
        slots.retain(|slot| slot.run_after <= now);
        if new.reverse {
            slots.reverse();
        }
        Ok(slots)
    }

    /// Its runs go ahead even while the DAG is paused.
    pub async fn start_backfill(&self, new: NewBackfill) -> Result<Backfill> {
        let slots = self.backfill_slots(&new).await?;
        let NewBackfill { dag_id, from, to, reverse, reprocess, max_active_runs, conf, user } = new;
        let id = self.number_backfill(&dag_id).await?;
        let mut backfill =
            Backfill { id, from, to, reverse, reprocess, max_active_runs, conf, user, ..Backfill::default() };
        (backfill.dag_id, backfill.created_at) = (dag_id.clone(), self.now());
        self.change_dag(&dag_id, |dag, _| Ok(dag.start_backfill(backfill.clone(), slots.clone())?)).await?;
        self.backfill(id).await
    }

    async fn number_backfill(&self, dag_id: &DagId) -> Result<BackfillId> {
        loop {
            let last = Query { descending: true, limit: Some(1), ..Query::all(keys::BACKFILLS) };
            let id = self.fetch_all::<(BackfillId, DagId)>(&last).await?.pop().map_or(1, |(id, _)| id + 1);
            let key = Key::new(keys::BACKFILLS, keys::number(id));
            let item = Item { key, stamp: self.stamp(), value: codec::small(&(id, dag_id)) };
            if self.insist(Write::Put(item, Condition::Absent)).await? == Written::Done {
                return Ok(id);
            }
        }
    }

    async fn dag_of_backfill(&self, id: BackfillId) -> Result<DagId> {
        let row: Option<(BackfillId, DagId)> =
            self.fetch(&Key::new(keys::BACKFILLS, keys::number(id))).await?;
        row.map(|(_, dag_id)| dag_id).ok_or_else(|| Error::NotFound(format!("there is no backfill {id}")))
    }

    pub async fn backfill(&self, id: BackfillId) -> Result<Backfill> {
        Ok(self.read_dag(&self.dag_of_backfill(id).await?, |dag| dag.backfill(id).cloned()).await??)
    }

    /// Oldest first.
    pub async fn backfills(&self, dag_id: &DagId) -> Result<Vec<Backfill>> {
        self.read_dag(dag_id, |dag| dag.backfills().cloned().collect()).await
    }

    pub async fn pause_backfill(&self, id: BackfillId, paused: bool) -> Result<Backfill> {
        let change = |dag: &mut Dag, _| Ok(dag.pause_backfill(id, paused)?);
        self.change_dag(&self.dag_of_backfill(id).await?, change).await?;
        self.backfill(id).await
    }

    pub async fn cancel_backfill(&self, id: BackfillId) -> Result<Backfill> {
        let change = |dag: &mut Dag, now| Ok(dag.cancel_backfill(id, now)?);
        self.change_dag(&self.dag_of_backfill(id).await?, change).await?;
        self.backfill(id).await
    }
}
