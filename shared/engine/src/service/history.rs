//! Takes in runs that Airflow made, so that the schedule goes on from where it stopped there.

use leeward_core::dag::Dag;
use leeward_core::run::Run;
use leeward_core::schedule::Slot;
use leeward_core::state::RunType;
use leeward_core::summary::{InstanceSummary, RunSummary};

use super::creation::run_id_problem;
use super::{Creation, check_params};
use crate::{Engine, Error, Result};

impl Engine {
    /// The run's key and release are filled in here. False if its id or logical date already has a run.
    pub async fn import_run(&self, mut summary: RunSummary, instances: &[InstanceSummary]) -> Result<bool> {
        let (dag, graph) = self.dag_with_graph(&summary.info.dag_id).await?;
        if let Some(problem) = run_id_problem(&summary.info.run_id) {
            return Err(Error::Invalid(problem));
        }
        if !summary.state.is_finished() {
            return Err(Error::Invalid("only a run that has ended can be imported".to_owned()));
        }
        check_params(&[], summary.info.conf.as_ref())?;
        (summary.info.key, summary.info.release) = (self.new_run_key(), dag.release);
        let info = summary.info.clone();
        // The schedule moves first: should the rest fail, a gap in the history is better than a run made twice.
        if let Some(interval) = info.interval.filter(|_| info.run_type == RunType::Scheduled) {
            let advance = |dag: &mut Dag, _| {
                dag.advance_to(Slot { interval, run_after: info.run_after });
                Ok(())
            };
            self.change_dag(&info.dag_id, advance).await?;
        }
        Ok(matches!(self.insert_run(Run::imported(summary, graph, instances)).await?, Creation::Made(..)))
    }
}
