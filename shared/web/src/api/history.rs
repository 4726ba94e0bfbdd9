//! Runs that happened in Airflow, for `leeward import-airflow`.

use leeward_core::schedule::Interval;
use leeward_core::state::{RunState, RunType};
use leeward_core::summary::{InstanceSummary, RunSummary};
use leeward_core::turn::RunInfo;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::ADMIN;
use crate::error::{ApiError, Result};
use crate::http::{Body, Call, Instant, Object, Routes};

pub fn routes(routes: &mut Routes) {
    routes.add("POST dags/{dag_id}/importedRuns", ADMIN, import_dag_run);
}

/// A finished run, with the fields that Airflow's API gives it.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct ImportedRun {
    dag_run_id: String,
    run_type: String,
    state: String,
    run_after: Instant,
    logical_date: Option<Instant>,
    data_interval_start: Option<Instant>,
    data_interval_end: Option<Instant>,
    start_date: Option<Instant>,
    end_date: Option<Instant>,
    conf: Option<Object>,
    note: Option<String>,
    task_instances: Vec<ImportedInstance>,
}

#[derive(Deserialize, ToSchema)]
struct ImportedInstance {
    task_id: String,
    map_index: i32,
    state: Option<String>,
    try_number: u16,
    start_date: Option<Instant>,
    end_date: Option<Instant>,
}

#[derive(Serialize, ToSchema)]
struct Imported {
    /// False if the DAG already had a run with that id or logical date.
    created: bool,
}

async fn import_dag_run(call: Call, Body(run): Body<ImportedRun>) -> Result<Imported> {
    let time = |instant: Option<Instant>| instant.map(|Instant(time)| time);
    let state = run.state.parse::<RunState>();
    let state = state.map_err(|_| ApiError::invalid("body", "state", "Expected success or failed."))?;
    let run_type = match run.run_type.as_str() {
        "dataset_triggered" => RunType::AssetTriggered,
        other => other.parse().unwrap_or_default(),
    };
    let (run_after, interval) =
        (run.run_after.0, time(run.data_interval_start).zip(time(run.data_interval_end)));
    let (started_at, ended_at) = (time(run.start_date), time(run.end_date).or(Some(run_after)));
    let info = RunInfo {
        dag_id: call.dag_id(),
        run_id: run.dag_run_id.into(),
        run_type,
        logical_date: time(run.logical_date),
        interval: interval.map(|(start, end)| Interval { start, end }),
        run_after,
        queued_at: started_at.unwrap_or(run_after),
        conf: run.conf.map(|Object(conf)| conf),
        triggered_by: if run_type == RunType::Scheduled { "timetable" } else { "rest_api" }.to_owned(),
        ..RunInfo::default()
    };
    let instance = |given: ImportedInstance| InstanceSummary {
        task_id: given.task_id.into(),
        map_index: given.map_index,
        state: given.state.and_then(|state| state.parse().ok()).unwrap_or_default(),
        try_number: given.try_number.into(),
        max_tries: 0,
        started_at: time(given.start_date),
        ended_at: time(given.end_date),
    };
    let instances: Vec<_> = run.task_instances.into_iter().map(instance).collect();
    let updated_at = call.engine().now();
    let summary = RunSummary { info, state, started_at, ended_at, updated_at, note: run.note, reason: None };
    Ok(Imported { created: call.engine().import_run(summary, &instances).await? })
}
