//! How each task fared in a DAG's recent runs.

use std::collections::HashMap;
use std::num::NonZero;
use std::sync::{Arc, LazyLock};

use leeward_core::ids::{RunKey, TaskId};
use leeward_core::model::Graph;
use leeward_core::run::{Run, Tally};
use leeward_core::summary::RunSummary;
use leeward_core::time::{Span, Time};
use lru::LruCache;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};

use super::DagPage;
use crate::error::Result;
use crate::pages::lists::runs_of;
use crate::pages::run::read_each;

const MOST_RUNS: usize = 100;
/// Larger runs are not cached, which bounds the cache at about 60 MB.
const MOST_TASKS_KEPT: usize = 4000;

/// Which runs to show.
#[derive(Clone, Copy, Deserialize)]
#[serde(default)]
pub struct Window {
    runs: u16,
    skip: u16,
}

impl Default for Window {
    fn default() -> Self {
        Self { runs: 25, skip: 0 }
    }
}

#[derive(Clone, Copy)]
pub struct Outcome {
    pub tally: Tally,
    /// From the first instance's start to the last one's end.
    pub seconds: Option<f64>,
}

/// Of each task in the run's own version of the DAG.
struct Outcomes {
    graph: Arc<Graph>,
    tasks: Vec<Outcome>,
}

/// A finished run changes only along with its `updated_at`, so a poll need not read its journal again.
type Finished = LruCache<(RunKey, Time), Arc<Outcomes>>;

static FINISHED: LazyLock<Mutex<Finished>> =
    LazyLock::new(|| Mutex::new(LruCache::new(NonZero::new(256).expect("not zero"))));

pub struct Column {
    pub run: RunSummary,
    outcomes: Arc<Outcomes>,
}

pub struct History {
    /// Oldest first.
    pub columns: Vec<Column>,
    pub window: Value,
}

impl Outcomes {
    fn of(run: &Run) -> Self {
        let outcome = |task| {
            let (tally, instances) =
                (run.tally(task), || run.instances_of(task).map(|(_, instance)| instance));
            let start = instances().filter_map(|instance| instance.started_at).min();
            let end = instances()
                .filter_map(|instance| instance.ended_at)
                .max()
                .filter(|_| tally.unfinished() == 0);
            Outcome {
                tally,
                seconds: start.zip(end).map(|(start, end)| Span::between(start, end).as_seconds()),
            }
        };
        Self { graph: run.graph().clone(), tasks: (0..run.graph().len()).map(outcome).collect() }
    }
}

impl Column {
    /// `hint` is the task's index in the current version, which is usually the run's too.
    pub fn outcome(&self, task_id: &TaskId, hint: usize) -> Option<Outcome> {
        let Outcomes { graph, tasks } = &*self.outcomes;
        let is_right = hint < graph.len() && graph.task(hint).task_id == *task_id;
        Some(tasks[if is_right { hint } else { graph.index_of(task_id)? }])
    }

    pub fn graph(&self) -> &Arc<Graph> {
        &self.outcomes.graph
    }
}

impl DagPage {
    pub(super) async fn history(&self, window: Window) -> Result<History> {
        let (count, skip) = (usize::from(window.runs).clamp(1, MOST_RUNS), usize::from(window.skip));
        let mut runs = self.engine.first_runs(runs_of(&self.dag), skip + count + 1).await?;
        let window = json!({"runs": count, "skip": skip, "has_older": runs.len() > skip + count});
        runs = runs.into_iter().skip(skip).take(count).rev().collect();

        let version = |run: &RunSummary| (run.info.key.clone(), run.updated_at);
        let recall =
            |run: &RunSummary| Some((run.info.key.clone(), FINISHED.lock().get(&version(run))?.clone()));
        let mut known: HashMap<_, _> = runs.iter().filter_map(recall).collect();
        let unknown: Vec<_> = runs.iter().filter(|run| !known.contains_key(&run.info.key)).collect();
        let look = |run: &Run| (run.summary(), Arc::new(Outcomes::of(run)));
        for (_, (latest, outcomes)) in read_each(&self.engine, unknown, look).await? {
            if latest.state.is_finished() && outcomes.tasks.len() <= MOST_TASKS_KEPT {
                FINISHED.lock().put(version(&latest), outcomes.clone());
            }
            known.insert(latest.info.key, outcomes);
        }
        let column = |run: RunSummary| Some(Column { outcomes: known.remove(&run.info.key)?, run });
        Ok(History { columns: runs.into_iter().filter_map(column).collect(), window })
    }
}

impl History {
    pub fn is_busy(&self) -> bool {
        self.columns.iter().any(|column| !column.run.state.is_finished())
    }
}
