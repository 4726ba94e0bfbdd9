//! Runs one turn of a native task.

use std::sync::Arc;

use anyhow::{Result, bail};
use leeward_core::json::Json;
use leeward_core::model::{Body, DagDef, TaskDef};
use leeward_core::turn::{Launch, Outcome};
use leeward_engine::runner::{Job, RawReport, Secrets};

use crate::Workplace;

/// Whether [`run`] and [`render`] can take this launch, whose task is `task`. If not, Python must.
pub fn handles(_launch: &Launch, task: Option<&TaskDef>) -> bool {
    task.is_some_and(|task| matches!(task.body, Body::Native(_)))
}

/// The caller enforces timeouts, by cancelling `job.stop`. Dropping the future also ends its processes.
pub async fn run(_job: &Job, _place: &Workplace) -> RawReport {
    Outcome::failed("YAML tasks cannot run yet").into()
}

/// A task's template fields as an object. The caller masks secrets.
pub async fn render(
    _launch: &Launch,
    _definition: &DagDef,
    _secrets: Arc<dyn Secrets>,
    _place: &Workplace,
) -> Result<Json> {
    bail!("YAML tasks cannot be rendered yet")
}
