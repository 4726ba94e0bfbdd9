//! A run that happened elsewhere, kept so that what comes after it can depend on it.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Instance, Run, Status};
use crate::ids::UNMAPPED;
use crate::limits;
use crate::model::Graph;
use crate::state::TaskState;
use crate::summary::{InstanceSummary, RunSummary};

impl Run {
    /// `summary` is of a finished run. Instances of tasks that the DAG no longer has are left out.
    pub fn imported(summary: RunSummary, graph: Arc<Graph>, instances: &[InstanceSummary]) -> Self {
        let RunSummary { info, state, started_at, ended_at, updated_at, note, reason } = summary;
        let mut run = Self::default();
        *run.records.info.edit() = info;
        *run.records.status.edit() =
            Status { state, started_at, ended_at, updated_at, note, reason, ..Status::default() };
        run.attach(graph.clone());
        let mut widths = BTreeMap::new();
        for given in instances {
            let Some(task) = graph.index_of(&given.task_id) else { continue };
            let is_mapped = graph.length(task).is_some();
            if is_mapped && (0..limits::MAP_LENGTH as i32).contains(&given.map_index) {
                let width = widths.entry(task).or_insert(0);
                *width = given.map_index.unsigned_abs().max(*width);
            } else if given.map_index != UNMAPPED {
                continue;
            }
            let state = Some(given.state).filter(|state| state.is_finished()).unwrap_or_default();
            let (try_number, started_at, ended_at) = (given.try_number, given.started_at, given.ended_at);
            let instance = Instance { state, try_number, started_at, ended_at, ..Instance::default() };
            run.edit((task, given.map_index), |old| *old = instance);
        }
        for (task, last_index) in widths {
            run.set_width(task, Some(last_index + 1));
        }
        // A task that is newer than the run must not hold back its successors' `depends_on_past`.
        for place in run.unfinished() {
            run.conclude(place, TaskState::Skipped, Some("it did not run in Airflow".to_owned()), updated_at);
        }
        run.stirred.clear();
        run
    }
}
