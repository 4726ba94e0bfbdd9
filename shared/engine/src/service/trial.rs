//! One task outside any run: `tasks render` and `tasks test`.

use std::sync::Arc;

use anyhow::anyhow;
use leeward_core::ids::{DagId, MapIndex, TaskId};
use leeward_core::json::Json;
use leeward_core::turn::{Launch, TaskTry};
use tokio_util::sync::CancellationToken;

use super::NewRun;
use crate::runner::{Answer, Job, Question, RawReport, Runner};
use crate::work::TurnHost;
use crate::{Engine, Error, Result};

impl Engine {
    /// The launch that a task would get in a run that is not created.
    pub async fn imagine(
        &self,
        dag_id: &DagId,
        task_id: &TaskId,
        map_index: MapIndex,
        new: NewRun,
    ) -> Result<Launch> {
        let run = self.describe_run(dag_id, new).await?;
        let graph = self.graph(&run.release.definition).await?;
        let task = graph
            .index_of(task_id)
            .ok_or_else(|| Error::NotFound(format!("DAG '{dag_id}' has no task '{task_id}'")))?;
        let timeout = graph.task(task).execution_timeout;
        let task = TaskTry {
            task_id: task_id.clone(),
            map_index,
            try_number: 1,
            max_tries: 0,
            started_at: None,
            waits: 0,
        };
        Ok(Launch { run, run_started_at: Some(self.now()), task: Some(task), timeout, ..Launch::default() })
    }

    /// The task's template fields as an object, with secrets masked.
    pub async fn render(&self, launch: Launch) -> Result<Json> {
        let definition = Box::new(self.graph(&launch.run.release.definition).await?.def.clone());
        match self.ask(Question::Render { launch: Box::new(launch), definition }).await? {
            Answer::Rendered(fields) => Ok(fields),
            other => Err(anyhow!("rendering gave {other:?}").into()),
        }
    }

    /// Runs one turn of an imagined launch, whatever the task depends on. Its log goes to the observer.
    pub async fn rehearse(
        &self,
        launch: Launch,
        runner: &dyn Runner,
        stop: CancellationToken,
    ) -> Result<RawReport> {
        let (graph, launch) = (self.graph(&launch.run.release.definition).await?, Arc::new(launch));
        let host = Arc::new(TurnHost::new(self.clone(), launch.clone()));
        Ok(runner.run(Job { launch, graph, host, stop, deadline: None }).await)
    }
}
