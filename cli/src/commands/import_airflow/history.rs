//! Copies a DAG's finished runs, with the states of their tasks. Logs and XComs stay in Airflow.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::Value;

use super::Import;
use crate::commands::text;
use crate::output::pick;

const RUN_FIELDS: [&str; 10] = [
    "dag_run_id",
    "run_type",
    "state",
    "logical_date",
    "data_interval_start",
    "data_interval_end",
    "start_date",
    "end_date",
    "conf",
    "note",
];
const INSTANCE_FIELDS: [&str; 6] = ["task_id", "map_index", "state", "try_number", "start_date", "end_date"];
/// Few, since Airflow has its own work to do.
const REQUESTS_AT_ONCE: usize = 4;

pub struct History {
    pub imported: usize,
    pub unfinished: usize,
}

impl Import<'_> {
    pub(super) async fn history(&self, dag_id: &str) -> Result<History> {
        let path = ["dags", dag_id, "dagRuns"];
        let here = self.leeward.get(&path).list("dag_runs").await?;
        let here: BTreeSet<_> = here.iter().map(|run| text(run, "dag_run_id")).collect();
        let runs = self.airflow.list(&path, "dag_runs", &[("order_by", "id")]).await?;
        let (mut finished, unfinished): (Vec<_>, Vec<_>) =
            runs.into_iter().partition(|run| matches!(text(run, "state"), "success" | "failed"));
        finished.retain(|run| !here.contains(text(run, "dag_run_id")));
        let mut imported = finished.len();
        if !self.dry_run {
            let copies =
                stream::iter(&finished).map(|run| self.copy_run(dag_id, run)).buffered(REQUESTS_AT_ONCE);
            imported = copies.try_collect::<Vec<_>>().await?.into_iter().filter(|created| *created).count();
        }
        Ok(History { imported, unfinished: unfinished.len() })
    }

    async fn copy_run(&self, dag_id: &str, run: &Value) -> Result<bool> {
        let run_id = text(run, "dag_run_id");
        let path = ["dags", dag_id, "dagRuns", run_id, "taskInstances"];
        let instances = self.airflow.list(&path, "task_instances", &[]).await?;
        let instances: Vec<_> = instances.iter().map(|instance| pick(instance, &INSTANCE_FIELDS)).collect();
        // Airflow 2 has no `run_after`: a scheduled run was due at the end of its interval.
        let due = if run["run_type"] == "manual" { "logical_date" } else { "data_interval_end" };
        let run_after =
            ["run_after", due, "logical_date"].map(|field| &run[field]).into_iter().find(|it| !it.is_null());
        let request = self.leeward.post(&["dags", dag_id, "importedRuns"]).field("run_after", run_after);
        let request =
            RUN_FIELDS.into_iter().fold(request, |request, field| request.field(field, &run[field]));
        let reply = request.field("task_instances", instances).send().await;
        Ok(reply.with_context(|| format!("run '{run_id}' of DAG '{dag_id}' cannot be imported"))?["created"]
            == true)
    }
}
