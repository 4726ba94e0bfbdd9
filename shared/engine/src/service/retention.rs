//! Deletes old history, when the user asks or has set a period. By default everything is kept.

use futures::{StreamExt, TryStreamExt, future};
use leeward_core::ids::DagId;
use leeward_core::state::RunState;
use leeward_core::time::{Span, Time};

use super::RunFilter;
use crate::{Engine, Error, Result, keys};

/// Bounds the work of one tick.
const RUNS_IN_A_TICK: usize = 200;

impl Engine {
    pub async fn retention_days(&self) -> Result<Option<u32>> {
        Ok(self.fetch(&keys::single("retention")).await?.flatten())
    }

    pub async fn set_retention_days(&self, days: Option<u32>) -> Result<()> {
        if days == Some(0) {
            return Err(Error::Invalid("the retention period must be at least one day".to_owned()));
        }
        Ok(self.keep(keys::single("retention"), &days).await?)
    }

    pub(crate) async fn apply_retention(&self) -> Result<()> {
        if let Some(days) = self.retention_days().await? {
            self.clean(self.now() - Span::from(f64::from(days) * 86_400.0), None, false, RUNS_IN_A_TICK)
                .await?;
        }
        Ok(())
    }

    /// Deletes up to `most` runs that ended before `before`, and gives their number. No schedule repeats them.
    pub async fn clean(
        &self,
        before: Time,
        dag_id: Option<DagId>,
        dry_run: bool,
        most: usize,
    ) -> Result<usize> {
        let states = vec![RunState::Success, RunState::Failed];
        let runs =
            self.scan_runs(RunFilter { dag_id, states, from: None, to: Some(before), oldest_first: true });
        let old = runs.try_filter(|run| future::ready(run.ended_at.is_some_and(|at| at < before))).take(most);
        let deleted = old.map_ok(|run| async move {
            if dry_run { Ok(()) } else { self.delete_run_by_key(run.info.key).await }
        });
        deleted.try_buffer_unordered(16).try_fold(0, |count, ()| future::ok(count + 1)).await
    }
}
