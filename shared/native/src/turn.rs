//! Runs one turn of a native task.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use leeward_core::json::Json;
use leeward_core::model::{Body, DagDef, Graph, NativeCall, TaskDef};
use leeward_core::turn::{Callback, Launch, Outcome, RETURN_VALUE, Work};
use leeward_engine::runner::{Host, Job, RawReport, Secrets};

use crate::operators::{self, Turn, say};
use crate::spec::{Fields, TaskSpec};
use crate::template::{Fault, Mode, Scene};
use crate::{Workplace, arguments, suggest};

/// Whether [`run`] and [`render`] can take this launch, whose task is `task`. If not, Python must.
pub fn handles(launch: &Launch, task: Option<&TaskDef>) -> bool {
    let Some(task) = task.filter(|task| matches!(task.body, Body::Native(_))) else { return false };
    match &launch.work {
        Work::Execute => true,
        // A try that Python began, for the sake of a template, waits with a state that only Python reads.
        Work::Resume { state, .. } => state.is_none(),
        Work::Callback(Callback::Task { .. }) => TaskSpec::of(task).is_ok_and(|spec| !spec.has_callbacks()),
        Work::Callback(_) => false,
    }
}

/// `None` if nothing was done, because a template needs Python, which must then run the turn.
///
/// The caller logs a failure, and enforces timeouts by cancelling `job.stop`. Dropping the future also ends its
/// processes.
pub async fn run(job: &Job, place: &Workplace) -> Option<RawReport> {
    attempt(job, place).await.unwrap_or_else(|error| Some(Outcome::failed(format!("{error:#}")).into()))
}

async fn attempt(job: &Job, place: &Workplace) -> Result<Option<RawReport>> {
    let mut scene = scene_of(job)?;
    let (call, spec) = native_parts(job.graph.task(scene.task))?;
    let settled = match &job.launch.work {
        Work::Callback(callback) => return operators::alert(callback, &spec, job, place).await.map(Some),
        Work::Resume { cause, .. } => operators::after_wait(call, cause, &spec, job)?,
        Work::Execute => None,
    };
    let mut report = if let Some(report) = settled {
        report
    } else {
        let prepared = job.stop.run_until_cancelled(prepare(call, &spec, &mut scene, place)).await;
        let (rendered, map_label) = match prepared.context("the task was stopped")? {
            Ok(prepared) => prepared,
            Err(fault @ Fault::NeedsPython(_)) if spec.class.is_some() => {
                say(job, &format!("Python runs this task: {fault}")).await;
                return Ok(None);
            }
            Err(fault) => return Err(refusal(fault, call)),
        };
        job.host.rendered(rendered.shown);
        let turn = Turn { job, place, scene: &scene, short: spec.short };
        let result = operators::execute(&call.operator, rendered.arguments, &turn).await;
        RawReport { map_label, ..result.unwrap_or_else(|error| Outcome::failed(format!("{error:#}")).into()) }
    };
    if let Outcome::Waiting(wait) = &mut report.outcome {
        wait.timeout_at = wait.timeout_at.into_iter().chain(operators::end_of_try(&spec, job)).min();
    }
    let result = report.xcoms.iter().position(|(key, _)| key == RETURN_VALUE);
    match result {
        Some(at) if spec.discards_result => drop(report.xcoms.remove(at)),
        Some(at) if spec.multiple_outputs == Some(true) => {
            let outputs = report.xcoms[at]
                .1
                .read::<Fields>()
                .ok()
                .context("with multiple_outputs, the result must be a map")?;
            report.xcoms.extend(outputs.into_iter().filter(|(key, _)| key != RETURN_VALUE));
        }
        _ => {}
    }
    if report.outcome == Outcome::Success && job.graph.length(scene.task).is_none() {
        let offered =
            job.graph.map_keys(scene.task).iter().try_for_each(|key| offer_for_mapping(&mut report, key));
        // The work is done, and another try would only do it twice. Its result is kept, to be looked at.
        if let Err(error) = offered {
            report.outcome = Outcome::Failed { reason: error.to_string(), retry: false, delay: None };
        }
    }
    Ok(Some(report))
}

/// Other tasks map over `key`: the result, or a field of it.
fn offer_for_mapping(report: &mut RawReport, key: &str) -> Result<()> {
    let pushed = |key: &str| report.xcoms.iter().find(|(name, _)| name == key).map(|(_, value)| value);
    let what = if key == RETURN_VALUE { "its result".to_owned() } else { format!("'{key}' in its result") };
    let is_pushed = pushed(key).is_some();
    let fields = || pushed(RETURN_VALUE).and_then(|result| result.read::<Fields>().ok()).unwrap_or_default();
    let value = pushed(key).cloned().or_else(|| fields().swap_remove(key)).with_context(|| {
        let hint = suggest::hint(key, fields().keys().map(String::as_str));
        format!("other tasks map over {what}, which is missing{hint}")
    })?;
    ensure!(value.text().starts_with(['[', '{']), "other tasks map over {what}, which is no list or map");
    if !is_pushed {
        report.xcoms.push((key.to_owned(), value));
    }
    Ok(())
}

/// Renders all that the turn needs, before it has any effect.
async fn prepare(
    call: &NativeCall,
    spec: &TaskSpec,
    scene: &mut Scene,
    place: &Workplace,
) -> Result<(arguments::Rendered, Option<String>), Fault> {
    let rendered = arguments::render(call, spec, scene, place).await?;
    let Some(label) = &spec.map_index_template else { return Ok((rendered, None)) };
    Ok((rendered, scene.render(&Json::of(label), Mode::Text).await?.read().ok()))
}

/// A task's template fields as an object, or `None` if Python must render them. The caller masks secrets.
pub async fn render(
    launch: &Launch,
    definition: &DagDef,
    secrets: Arc<dyn Secrets>,
    place: &Workplace,
) -> Result<Option<Json>> {
    let graph = Arc::new(Graph::new(definition.clone())?);
    let mut scene = scene(Arc::new(launch.clone()), graph.clone(), secrets, None)?;
    let (call, spec) = native_parts(graph.task(scene.task))?;
    match arguments::render(call, &spec, &mut scene, place).await {
        Ok(rendered) => Ok(Some(rendered.shown)),
        Err(Fault::NeedsPython(_)) if spec.class.is_some() => Ok(None),
        Err(fault) => Err(refusal(fault, call)),
    }
}

pub(crate) fn refusal(fault: Fault, call: &NativeCall) -> anyhow::Error {
    match fault {
        Fault::NeedsPython(_) => anyhow!(
            "{fault}, which `operator: {}` does not use: check the spelling, write the template another way, \
             or name one of Airflow's operators by its path",
            call.operator
        ),
        Fault::Wrong(_) => fault.into(),
    }
}

/// What the templates of a running task can see.
pub fn scene_of(job: &Job) -> Result<Scene> {
    scene(job.launch.clone(), job.graph.clone(), job.host.secrets(), Some(job.host.clone()))
}

fn scene(
    launch: Arc<Launch>,
    graph: Arc<Graph>,
    secrets: Arc<dyn Secrets>,
    host: Option<Arc<dyn Host>>,
) -> Result<Scene> {
    let task = launch.task.as_ref().and_then(|attempt| graph.index_of(&attempt.task_id));
    let task = task.context("the DAG has no such task")?;
    Ok(Scene { launch, graph, task, secrets, host, item: None, response: None })
}

fn native_parts(task: &TaskDef) -> Result<(&NativeCall, TaskSpec)> {
    let Body::Native(call) = &task.body else { bail!("task '{}' is not native", task.task_id) };
    Ok((call, TaskSpec::of(task)?))
}
