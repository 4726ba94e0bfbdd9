//! The real engine on ports that keep nothing, for `dags test`, `tasks test` and `check`.

use std::sync::Arc;

use anyhow::{Result, bail};
use leeward_core::ids::{DagId, MapIndex, RunId, TaskId};
use leeward_core::json::Json;
use leeward_core::model::{Body, TaskDef};
use leeward_core::run::{Run, xcom};
use leeward_core::state::{RunState, TaskState};
use leeward_core::time::Span;
use leeward_core::turn::{Cause, Launch, Outcome, RETURN_VALUE, Until, Wait, Work};
use leeward_engine::Settings;
use leeward_engine::memory::{MemoryBlobs, MemoryStore};
use leeward_engine::runner::LoadedFile;
use leeward_engine::service::{NewRun, OnBroken};
use leeward_local::Home;
use leeward_runner::Project;
use regex::Regex;
use serde::Serialize;
use tokio_util::sync::CancellationToken;

use super::Node;
use super::echo::TaskLogs;
use super::node::Duty;
use super::secrets::HomeSecrets;
use crate::failure::Failure;

pub struct Rehearsal {
    node: Arc<Node>,
}

#[derive(Serialize)]
pub struct RunResult {
    pub dag_id: DagId,
    pub run_id: RunId,
    pub state: RunState,
    pub tasks: Vec<TaskResult>,
}

#[derive(Serialize)]
pub struct TaskResult {
    pub task_id: TaskId,
    pub map_index: MapIndex,
    /// `None` for a task that never got one, as in Airflow.
    pub state: Option<TaskState>,
    pub try_number: u32,
    pub return_value: Json,
}

impl Rehearsal {
    pub fn new(project: Project, home: Home) -> Self {
        let settings = Settings {
            key: rand::random(),
            base_url: super::base_url(&project, None),
            trial: true,
            secrets: Some(Arc::new(HomeSecrets::new(home))),
            observer: Some(Arc::new(TaskLogs::default())),
            ..Settings::default()
        };
        let (store, blobs) = (Arc::new(MemoryStore::default()), Arc::new(MemoryBlobs::default()));
        Self { node: Node::new(project, store, blobs, settings, Duty::Work) }
    }

    /// The files that have DAGs or errors, and the names of all that were read.
    pub async fn load_all(&self) -> Result<(Vec<LoadedFile>, Vec<String>)> {
        let mut loader = self.node.loader();
        Ok((loader.refresh(None).await?.loaded, loader.files().map(String::from).collect()))
    }

    /// Loads what the DAG needs. The tasks that match `succeed` will do so without running.
    pub async fn load(&self, dag_id: &DagId, succeed: Option<&Regex>) -> Result<()> {
        let mut files = self.node.loader().find(dag_id).await?;
        let Some(dag) = files.iter().flat_map(|file| &file.dags).find(|dag| dag.dag_id == *dag_id) else {
            return Err(missing(dag_id, &files).into());
        };
        if dag.tasks.iter().any(involves_another_dag) {
            (files, _) = self.load_all().await?;
        }
        for dag in files.iter_mut().flat_map(|file| &mut file.dags).filter(|dag| dag.dag_id == *dag_id) {
            let matches =
                |task: &&mut TaskDef| succeed.is_some_and(|pattern| pattern.is_match(&task.task_id));
            dag.tasks.iter_mut().filter(matches).for_each(|task| task.body = Body::Empty);
        }
        self.node.engine.publish(&files, OnBroken::default()).await?;
        Ok(())
    }

    /// Returns once the run has ended and its callbacks have run.
    pub async fn run_dag(&self, dag_id: &DagId, new: NewRun) -> Result<RunResult> {
        let engine = &self.node.engine;
        let key = engine.trigger(dag_id, new).await?.info.key;
        let summary = tokio::select! {
            summary = engine.wait_until_settled(&key) => summary?,
            () = self.node.keep_time() => bail!("the scheduler stopped"),
        };
        let collect = |run: &Run| -> Vec<_> {
            let instances = run.instances().map(|(task, map_index, instance)| {
                let result = TaskResult {
                    task_id: run.graph().task(task).task_id.clone(),
                    map_index,
                    state: Some(instance.state).filter(|state| *state != TaskState::None),
                    try_number: instance.try_number,
                    return_value: Json::default(),
                };
                (result, xcom(instance, RETURN_VALUE).map(|xcom| xcom.value.clone()))
            });
            instances.collect()
        };
        let mut tasks = Vec::new();
        for (mut result, stored) in engine.read_run_by_key(&key, collect).await? {
            if let Some(stored) = stored {
                result.return_value = engine.xcom_value(&stored).await?;
            }
            tasks.push(result);
        }
        Ok(RunResult { dag_id: dag_id.clone(), run_id: summary.info.run_id, state: summary.state, tasks })
    }

    /// One try of one task, through any waits that it asks for.
    pub async fn run_task(
        &self,
        dag_id: &DagId,
        task_id: &TaskId,
        map_index: MapIndex,
        new: NewRun,
    ) -> Result<RunResult> {
        let engine = &self.node.engine;
        let mut launch = engine.imagine(dag_id, task_id, map_index, new).await?;
        let mut return_value = Json::default();
        let state = loop {
            let (node, turn, began_at) = (self.node.clone(), launch.clone(), engine.now());
            // Spawned, so that the task is stopped in good order when this is dropped.
            let report = self
                .node
                .launcher
                .track(async move { node.engine.rehearse(turn, &*node, CancellationToken::new()).await });
            let report = report.await??;
            return_value = report
                .xcoms
                .into_iter()
                .rfind(|(key, _)| key == RETURN_VALUE)
                .map_or(return_value, |(_, value)| value);
            match report.outcome {
                Outcome::Success => break TaskState::Success,
                Outcome::Skipped => break TaskState::Skipped,
                Outcome::Failed { .. } => break TaskState::Failed,
                Outcome::Waiting(wait) => self.sit_out(wait, &mut launch).await?,
            }
            if let Some(task) = &mut launch.task {
                (task.started_at, task.waits) = (task.started_at.or(Some(began_at)), task.waits + 1);
            }
        };
        let task = TaskResult {
            task_id: task_id.clone(),
            map_index,
            state: Some(state),
            try_number: 1,
            return_value,
        };
        let state = if state.is_failure() { RunState::Failed } else { RunState::Success };
        Ok(RunResult { dag_id: dag_id.clone(), run_id: launch.run.run_id, state, tasks: vec![task] })
    }

    async fn sit_out(&self, wait: Wait, launch: &mut Launch) -> Result<()> {
        let (Until::Poke(due) | Until::Time(due) | Until::Trigger(due)) = wait.until else {
            let failure = Failure::new(
                "the task waits for another run, a callback or a person, and here there is none",
            );
            return Err(failure.hint("run it in `leeward standalone`").into());
        };
        let (end, cause) = wait
            .timeout_at
            .filter(|limit| *limit < due)
            .map_or((due, Cause::Due), |limit| (limit, Cause::TimedOut));
        tokio::time::sleep(Span::between(self.node.engine.now(), end).as_duration()).await;
        (launch.work, launch.turn) = (Work::Resume { state: wait.state, cause }, launch.turn + 1);
        Ok(())
    }

    pub async fn stop(&self) {
        self.node.stop().await;
    }
}

fn involves_another_dag(task: &TaskDef) -> bool {
    let name = task.operator.to_lowercase();
    name.contains("trigger") || name.contains("external")
}

/// A DAG is often missing because its file is broken, and then that is the thing to say.
fn missing(dag_id: &DagId, files: &[LoadedFile]) -> Failure {
    let mut broken: Vec<_> = files.iter().filter(|file| !file.errors.is_empty()).collect();
    if broken.iter().any(|file| file.source.contains(dag_id.as_str())) {
        broken.retain(|file| file.source.contains(dag_id.as_str()));
    }
    if broken.is_empty() {
        return Failure::wrong_call(format!("there is no DAG '{dag_id}'"))
            .hint("`leeward dags list` shows the DAGs");
    }
    let errors: Vec<_> =
        broken.iter().flat_map(|file| &file.errors).map(|error| error.message.trim_end()).collect();
    Failure::new(format!(
        "there is no DAG '{dag_id}', perhaps because a file failed to load:\n{}",
        errors.join("\n")
    ))
}
