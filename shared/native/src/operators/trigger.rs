//! Starts a run of another DAG.

use anyhow::{Context, Result, bail, ensure};
use leeward_core::ids::{DagId, RunId};
use leeward_core::json::Json;
use leeward_core::schedule::Zone;
use leeward_core::state::{RunState, TaskState};
use leeward_core::turn::{Outcome, RunSelector, Until, Wait, Watch};
use leeward_engine::ports::{Clock, SystemClock};
use leeward_engine::runner::{Job, RawReport, TriggerRequest, Triggered};
use serde::Deserialize;

use super::{json_body, json_or_text, say};
use crate::times;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Arguments {
    trigger_dag_id: DagId,
    trigger_run_id: Option<RunId>,
    logical_date: Option<String>,
    conf: Option<Json>,
    note: Option<String>,
    reset_dag_run: bool,
    skip_when_already_exists: bool,
    fail_when_dag_is_paused: bool,
    wait_for_completion: bool,
    allowed_states: Vec<RunState>,
    failed_states: Option<Vec<RunState>>,
}

pub async fn start(arguments: Arguments, job: &Job) -> Result<RawReport> {
    let dag_id = arguments.trigger_dag_id;
    if arguments.fail_when_dag_is_paused {
        ensure!(!job.host.dag(&dag_id).await?.is_some_and(|(_, paused)| paused), "DAG '{dag_id}' is paused");
    }
    let conf = arguments.conf.map(|conf| json_or_text(&json_body(&conf)));
    ensure!(conf.as_ref().is_none_or(|conf| conf.text().starts_with('{')), "conf must be a map");
    let logical_date = match arguments.logical_date {
        Some(text) => times::instant(&text, Zone::default())
            .with_context(|| format!("logical_date {text:?} is not a date"))?,
        None => SystemClock.now(),
    };
    let request = TriggerRequest {
        dag_id: dag_id.clone(),
        run_id: arguments.trigger_run_id,
        logical_date: Some(logical_date),
        run_after: None,
        conf,
        note: arguments.note,
        reset: arguments.reset_dag_run,
    };
    let run_id = match job.host.trigger(request).await? {
        Triggered::Started(run_id) => run_id,
        Triggered::AlreadyExists(run_id) if arguments.reset_dag_run => {
            say(job, &format!("Run {run_id} of {dag_id} exists, and was reset")).await;
            run_id
        }
        Triggered::AlreadyExists(run_id) if arguments.skip_when_already_exists => {
            say(job, &format!("Skipping, since run {run_id} of {dag_id} exists")).await;
            return Ok(Outcome::Skipped.into());
        }
        Triggered::AlreadyExists(run_id) => {
            bail!("run {run_id} of {dag_id} exists; set reset_dag_run to run it again")
        }
    };
    say(job, &format!("Started run {run_id} of {dag_id}")).await;
    let xcoms = vec![("trigger_run_id".into(), Json::of(&run_id))];
    if !arguments.wait_for_completion {
        return Ok(RawReport { xcoms, ..Outcome::Success.into() });
    }
    let states = |states: Vec<RunState>| states.into_iter().map(TaskState::from).collect();
    let allowed = Some(arguments.allowed_states).filter(|states| !states.is_empty());
    let watch = Watch {
        dag_id,
        run: RunSelector::Id(run_id),
        tasks: Vec::new(),
        group: None,
        allowed: states(allowed.unwrap_or(vec![RunState::Success])),
        failed: states(arguments.failed_states.unwrap_or(vec![RunState::Failed])),
        skipped: Vec::new(),
    };
    Ok(RawReport {
        xcoms,
        ..Outcome::Waiting(Wait { until: Until::Seen(watch), timeout_at: None, state: None }).into()
    })
}
