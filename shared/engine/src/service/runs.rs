//! Finding and reading runs.

use std::collections::BTreeMap;

use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, future, stream};
use leeward_core::ids::{DagId, RunId, RunKey};
use leeward_core::limits;
use leeward_core::machine::Machine;
use leeward_core::run::{InstanceKey, Run, RunPatch};
use leeward_core::state::TaskState;
use leeward_core::summary::RunSummary;
use leeward_core::time::{Span, Time};
use leeward_core::turn::RunSelector;
use serde::Serialize;

use super::RunFilter;
use super::creation::run_id_problem;
use crate::keys::{self, Address};
use crate::ports::Query;
use crate::runner::RunQuery;
use crate::{Engine, Error, Result};

/// One change of state in a run's history.
#[derive(Clone, Debug, Serialize)]
pub struct Moment {
    pub at: Time,
    /// `None` for the run itself.
    pub instance: Option<InstanceKey>,
    pub state: TaskState,
    pub try_number: u32,
    pub reason: Option<String>,
}

pub(super) fn gone() -> Error {
    Error::NotFound("the run has been deleted".to_owned())
}

pub(super) fn is_alive(run: &Run) -> bool {
    run.exists() && run.status().deleted_at.is_none()
}

impl Engine {
    pub async fn find_run(&self, dag_id: &DagId, run_id: &RunId) -> Result<RunKey> {
        let found = self.find_selected(dag_id, &RunSelector::Id(run_id.clone())).await?;
        found.ok_or_else(|| Error::NotFound(format!("DAG '{dag_id}' has no run '{run_id}'")))
    }

    pub async fn find_selected(
        &self,
        dag_id: &DagId,
        selector: &RunSelector,
    ) -> anyhow::Result<Option<RunKey>> {
        match selector {
            _ if dag_id.chars().count() > limits::ID_LENGTH => Ok(None),
            RunSelector::Id(run_id) if run_id_problem(run_id).is_some() => Ok(None),
            RunSelector::Id(run_id) => self.fetch(&keys::run_id(dag_id, run_id)).await,
            RunSelector::LogicalDate(date) => self.fetch(&keys::run_date(dag_id, *date)).await,
            RunSelector::Before(date) => {
                let earlier = self.runs_by_date(dag_id, None, Some(*date - Span::from(1e-6)));
                Ok(self.fetch_all(&Query { limit: Some(1), ..earlier }).await?.pop())
            }
        }
    }

    fn runs_by_date(&self, dag_id: &DagId, from: Option<Time>, to: Option<Time>) -> Query {
        let partition = keys::run_date(dag_id, Time::UNIX_EPOCH).partition;
        Query { partition, from: from.map(keys::time), to: to.map(keys::time), descending: true, limit: None }
    }

    /// The runs whose logical dates lie within the bounds, latest first.
    pub fn run_keys_between(
        &self,
        dag_id: &DagId,
        from: Option<Time>,
        to: Option<Time>,
    ) -> BoxStream<'_, Result<RunKey>> {
        self.scan(self.runs_by_date(dag_id, from, to))
    }

    /// Looks at a run's latest state. The run is locked meanwhile, so copy out what is slow to use.
    pub async fn read_run<T>(
        &self,
        dag_id: &DagId,
        run_id: &RunId,
        look: impl FnOnce(&Run) -> T,
    ) -> Result<T> {
        self.read_run_by_key(&self.find_run(dag_id, run_id).await?, look).await
    }

    pub async fn read_run_by_key<T>(&self, key: &RunKey, look: impl FnOnce(&Run) -> T) -> Result<T> {
        self.read(&Address::Run(key.clone()), |run: &mut Run| is_alive(run).then(|| look(run)))
            .await?
            .ok_or_else(gone)
    }

    /// Calls `look` now and after each change, until it gives a value. It may be dropped at any time.
    pub async fn watch_run<T>(&self, key: &RunKey, mut look: impl FnMut(&Run) -> Option<T>) -> Result<T> {
        let look = |run: &mut Run| if is_alive(run) { look(run).map(Ok) } else { Some(Err(gone())) };
        self.watch(&Address::Run(key.clone()), look).await?
    }

    pub async fn wait_until_finished(&self, key: &RunKey) -> Result<RunSummary> {
        self.watch_run(key, |run| run.status().state.is_finished().then(|| run.summary())).await
    }

    /// Waits until the run has ended, its callbacks have run and all that it had to say has been heard.
    pub async fn wait_until_settled(&self, key: &RunKey) -> Result<RunSummary> {
        self.watch_run(key, |run| (run.status().state.is_finished() && !run.is_owed()).then(|| run.summary()))
            .await
    }

    /// Latest first: by logical date if the query bounds it, and otherwise by `run_after`.
    pub fn search_runs(&self, query: RunQuery) -> BoxStream<'_, Result<RunSummary>> {
        let summary = move |key: RunKey| async move {
            self.read(&Address::Run(key), |run: &mut Run| is_alive(run).then(|| run.summary())).await
        };
        let candidates = match (&query.dag_id, &query.run_id) {
            (Some(dag_id), Some(run_id)) => {
                let (dag_id, selector) = (dag_id.clone(), RunSelector::Id(run_id.clone()));
                let found = stream::once(async move { Ok(self.find_selected(&dag_id, &selector).await?) });
                found.try_filter_map(future::ok).try_filter_map(summary).boxed()
            }
            (Some(dag_id), None) if query.logical_from.or(query.logical_to).is_some() => self
                .run_keys_between(dag_id, query.logical_from, query.logical_to)
                .try_filter_map(summary)
                .boxed(),
            _ => self.scan_runs(RunFilter {
                dag_id: query.dag_id.clone(),
                states: query.states.clone(),
                ..RunFilter::default()
            }),
        };
        let matches = move |run: &RunSummary| {
            let date = run.info.logical_date;
            let within = query.logical_from.is_none_or(|from| date >= Some(from))
                && query.logical_to.is_none_or(|to| date.is_some_and(|date| date <= to));
            let named = query.run_id.as_ref().is_none_or(|run_id| *run_id == run.info.run_id);
            future::ready(within && named && (query.states.is_empty() || query.states.contains(&run.state)))
        };
        candidates.try_filter(matches).boxed()
    }

    /// The first `limit` changes of state in a run, in order.
    pub async fn timeline(&self, key: &RunKey, limit: usize) -> Result<Vec<Moment>> {
        let (address, mut moments, mut from) = (Address::Run(key.clone()), Vec::new(), 1);
        let mut latest = BTreeMap::new();
        while moments.len() < limit {
            let entries = self.history::<RunPatch>(&address, from, 500).await?;
            let Some(last) = entries.last() else { break };
            from = last.sequence + 1;
            for entry in entries {
                let (at, patch) = (entry.at, entry.patch);
                let tasks = patch
                    .instances
                    .set
                    .into_iter()
                    .map(|(key, it)| (Some(key), it.state, it.try_number, it.reason));
                let run = patch.status.map(|status| (None, TaskState::from(status.state), 0, status.reason));
                let (ended, begun): (Vec<_>, Vec<_>) =
                    run.into_iter().chain(tasks).partition(|change| change.1.is_finished());
                let (run_ended, ended): (Vec<_>, Vec<_>) =
                    ended.into_iter().partition(|change| change.0.is_none());
                for (instance, state, try_number, reason) in ended.into_iter().chain(begun).chain(run_ended) {
                    if latest.insert(instance.clone(), (state, try_number)).unwrap_or_default()
                        != (state, try_number)
                    {
                        moments.push(Moment { at, instance, state, try_number, reason });
                    }
                }
            }
        }
        moments.truncate(limit);
        Ok(moments)
    }
}
