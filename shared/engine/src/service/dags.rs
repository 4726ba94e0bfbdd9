//! Reading, pausing and deleting DAGs.

use std::sync::Arc;

use futures::TryStreamExt;
use leeward_core::dag::{Dag, DagSummary};
use leeward_core::ids::DagId;
use leeward_core::limits;
use leeward_core::model::Graph;
use leeward_core::state::RunState;
use leeward_core::time::Time;
use leeward_core::turn::Release;
use serde::{Deserialize, Serialize};

use super::RunFilter;
use crate::keys::{self, Address};
use crate::ports::{Condition, Item, Key, Query, Write};
use crate::{Engine, Error, Result};

/// A version of a DAG, as it was first loaded.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Version {
    pub release: Release,
    pub created_at: Time,
    pub file: String,
    /// For [`Engine::source`].
    pub source: String,
}

fn missing(dag_id: &str) -> Error {
    Error::NotFound(format!("there is no DAG '{dag_id}'"))
}

fn address(dag_id: &DagId) -> Result<Address> {
    let possible = !dag_id.is_empty() && dag_id.chars().count() <= limits::ID_LENGTH;
    possible.then(|| Address::Dag(dag_id.clone())).ok_or_else(|| missing(dag_id))
}

impl Engine {
    /// Every DAG, stale ones too, in the order of their ids.
    pub async fn dags(&self) -> Result<Vec<DagSummary>> {
        let rows: Vec<Option<DagSummary>> = self.fetch_all(&Query::all(keys::DAGS)).await?;
        Ok(rows.into_iter().flatten().collect())
    }

    pub async fn dag(&self, dag_id: &DagId) -> Result<DagSummary> {
        self.read_dag(dag_id, Dag::summary).await?.ok_or_else(|| missing(dag_id))
    }

    /// With its latest definition.
    pub async fn dag_with_graph(&self, dag_id: &DagId) -> Result<(DagSummary, Arc<Graph>)> {
        let dag = self.dag(dag_id).await?;
        let graph = self.graph(&dag.release.definition).await?;
        Ok((dag, graph))
    }

    pub async fn read_dag<T>(&self, dag_id: &DagId, look: impl FnOnce(&Dag) -> T) -> Result<T> {
        let found = self.read(&address(dag_id)?, |dag: &mut Dag| dag.is_listed().then(|| look(dag))).await?;
        found.ok_or_else(|| missing(dag_id))
    }

    pub(super) async fn change_dag<T>(
        &self,
        dag_id: &DagId,
        mut change: impl FnMut(&mut Dag, Time) -> Result<T> + Send,
    ) -> Result<T> {
        let decide =
            |dag: &mut Dag, now| if dag.is_listed() { change(dag, now) } else { Err(missing(dag_id)) };
        self.command(&address(dag_id)?, decide).await
    }

    /// Oldest first.
    pub async fn versions(&self, dag_id: &DagId) -> Result<Vec<Version>> {
        address(dag_id)?;
        Ok(self.fetch_all(&Query::all(keys::versions(dag_id))).await?)
    }

    /// While a DAG is paused it makes no runs, and those that it has start no tasks.
    pub async fn set_paused(&self, dag_id: &DagId, paused: bool) -> Result<DagSummary> {
        let change = |dag: &mut Dag, _| {
            dag.set_paused(paused);
            Ok(())
        };
        self.change_dag(dag_id, change).await?;
        self.dag(dag_id).await
    }

    /// Deletes a DAG's history. If its file still gives it, it stays, paused, with none.
    /// If this is cut short, it can be repeated.
    pub async fn delete_dag(&self, dag_id: &DagId) -> Result<()> {
        self.dag(dag_id).await?;
        let all = RunFilter { dag_id: Some(dag_id.clone()), ..RunFilter::default() };
        let running = RunFilter { states: vec![RunState::Running], ..all.clone() };
        for run in self.scan_runs(running).try_collect::<Vec<_>>().await? {
            if self.read_run_by_key(&run.info.key, |run| run.turns().next().is_some()).await? {
                let run_id = run.info.run_id;
                return Err(Error::Conflict(format!(
                    "run '{run_id}' has running tasks: mark it failed, or wait"
                )));
            }
        }
        let forget = |dag: &mut Dag, now| {
            dag.set_paused(true);
            dag.stop_backfills(now);
            Ok(())
        };
        self.change_dag(dag_id, forget).await?;
        self.scan_runs(all).try_for_each_concurrent(16, |run| self.delete_run_by_key(run.info.key)).await?;
        let forget = |dag: &mut Dag, _| {
            dag.forget();
            Ok(())
        };
        self.change_dag(dag_id, forget).await
    }

    /// A deleted DAG keeps an empty row, so that a late write cannot bring it back.
    pub(crate) async fn list_dag(
        &self,
        dag_id: &DagId,
        dag: Option<&DagSummary>,
        sequence: u64,
    ) -> anyhow::Result<()> {
        if let Some(dag) = dag {
            let key = Key::new(keys::versions(dag_id), keys::number(dag.release.version.into()));
            if self.ports.store.get(&key).await?.is_none() {
                let (file, source) = (dag.card.file.clone(), dag.card.source.clone());
                self.keep(
                    key,
                    &Version { release: dag.release.clone(), created_at: dag.versioned_at, file, source },
                )
                .await?;
            }
        }
        self.keep_latest(Key::new(keys::DAGS, dag_id.as_str()), &dag, sequence).await
    }

    /// Writes a row unless it already stands at a later point of its machine's journal.
    pub(super) async fn keep_latest(
        &self,
        key: Key,
        value: &(impl Serialize + Sync),
        sequence: u64,
    ) -> anyhow::Result<()> {
        let item = Item { key, stamp: sequence, value: self.encode("rows", value).await? };
        self.insist(Write::Put(item, Condition::AtMost(sequence))).await.map(drop)
    }
}
