//! How many runs each DAG has in each state.

use std::collections::BTreeMap;

use futures::{StreamExt, TryStreamExt, stream};
use leeward_core::ids::DagId;
use leeward_core::state::RunState;

use super::RunFilter;
use crate::keys::{self, ALL_RUNS, FAILED_RUNS};
use crate::ports::Query;
use crate::{Engine, Error, Result};

impl Engine {
    /// In the order of `dags`. The unfinished runs, which share a partition, are read once for all.
    pub async fn run_counts(&self, dags: Vec<DagId>) -> Result<Vec<[(RunState, usize); 4]>> {
        use RunState::{Failed, Queued, Running, Success};
        let dag_id = dags.first().filter(|_| dags.len() == 1).cloned();
        let mut unfinished =
            self.scan_runs(RunFilter { dag_id, states: vec![Queued, Running], ..RunFilter::default() });
        let mut active = BTreeMap::<_, usize>::new();
        while let Some(run) = unfinished.try_next().await? {
            *active.entry((run.info.dag_id, run.state)).or_default() += 1;
        }
        let count = |dag_id: DagId| {
            let [queued, running] =
                [Queued, Running].map(|state| active.get(&(dag_id.clone(), state)).map_or(0, |count| *count));
            async move {
                let all = self.ports.store.count(&Query::all(keys::of(ALL_RUNS, &dag_id))).await?;
                let failed = self.ports.store.count(&Query::all(keys::of(FAILED_RUNS, &dag_id))).await?;
                let success = all.saturating_sub(queued + running + failed);
                Ok::<_, Error>([(Queued, queued), (Running, running), (Success, success), (Failed, failed)])
            }
        };
        stream::iter(dags).map(count).buffered(16).try_collect().await
    }
}
