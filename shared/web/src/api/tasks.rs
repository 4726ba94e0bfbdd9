//! Tasks, as a DAG defines them.

use std::collections::BTreeMap;

use leeward_core::ids::TaskIndex;
use leeward_core::json::Json;
use leeward_core::model::{Graph, TaskDef};
use leeward_core::time::Span;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::{VIEWER, dags};
use crate::error::{ApiError, Result};
use crate::http::Use::Sort;
use crate::http::{Call, Fields, Instant, Listed, Listing, Object, Page, Plural, Routes};

pub const DEFAULT_OWNER: &str = "airflow";

pub fn routes(routes: &mut Routes) {
    routes.add("GET dags/{dag_id}/tasks", VIEWER, get_tasks).and_v1();
    routes.add("GET dags/{dag_id}/tasks/{task_id}", VIEWER, get_task).and_v1();
}

#[derive(Serialize, ToSchema)]
struct TimeDelta {
    #[serde(rename = "__type")]
    kind: &'static str,
    days: i64,
    seconds: i64,
    microseconds: i32,
}

impl From<Span> for TimeDelta {
    fn from(span: Span) -> Self {
        let delta = span.as_delta();
        let (days, seconds) = (delta.num_days(), delta.num_seconds() % 86_400);
        Self { kind: "TimeDelta", days, seconds, microseconds: delta.subsec_micros() }
    }
}

#[derive(Serialize, ToSchema)]
struct Task {
    task_id: String,
    task_display_name: String,
    owner: String,
    start_date: Option<Instant>,
    end_date: Option<Instant>,
    trigger_rule: String,
    depends_on_past: bool,
    wait_for_downstream: bool,
    retries: u32,
    queue: String,
    pool: String,
    pool_slots: u32,
    execution_timeout: Option<TimeDelta>,
    retry_delay: TimeDelta,
    retry_exponential_backoff: f64,
    priority_weight: i64,
    weight_rule: String,
    ui_color: String,
    ui_fgcolor: String,
    template_fields: Vec<String>,
    downstream_task_ids: Vec<String>,
    doc_md: Option<String>,
    operator_name: String,
    params: Object,
    class_ref: Object,
    is_mapped: bool,
    extra_links: Vec<String>,
    /// The innermost task group. Airflow does not give it.
    task_group_id: Option<String>,
}

/// A setting that is kept only for display.
pub fn detail<T: DeserializeOwned>(details: &BTreeMap<String, Json>, name: &str) -> Option<T> {
    details.get(name)?.read().ok()
}

pub fn display_name(task: &TaskDef) -> &str {
    task.display_name.as_deref().unwrap_or(&task.task_id)
}

pub fn queue(task: &TaskDef) -> &str {
    task.queue.as_deref().unwrap_or("default")
}

/// Airflow knows one pool for a task, so this is the first.
pub fn pool(task: &TaskDef) -> (&str, u32) {
    task.pools.first().map_or(("default_pool", 1), |claim| (&claim.pool, claim.slots))
}

/// The name of each link, with the key of the XCom that holds its URL.
pub fn links(task: &TaskDef) -> BTreeMap<String, String> {
    detail(&task.details, "extra_links").unwrap_or_default()
}

pub fn index_of(graph: &Graph, task_id: &str) -> Result<TaskIndex> {
    let dag_id = &graph.def.dag_id;
    graph
        .index_of(task_id)
        .ok_or_else(|| ApiError::not_found(format!("The DAG '{dag_id}' has no task '{task_id}'.")))
}

impl Task {
    fn of(graph: &Graph, index: TaskIndex) -> Self {
        let (task, timetable) = (graph.task(index), &graph.def.timetable);
        let text = |name| detail::<String>(&task.details, name);
        let own_params: BTreeMap<String, Value> = detail(&task.details, "params").unwrap_or_default();
        let mut params = dags::params(&graph.def.params);
        for (name, value) in own_params {
            params.insert(name, Json::of(&json!({"value": value, "schema": {}, "description": null})));
        }
        let class_ref = task.details.get("class_ref").cloned();
        let (pool, pool_slots) = pool(task);
        Self {
            task_id: task.task_id.to_string(),
            task_display_name: display_name(task).to_owned(),
            owner: task.owner.as_deref().unwrap_or(DEFAULT_OWNER).to_owned(),
            start_date: task.start_date.or(timetable.start_date).map(Instant),
            end_date: task.end_date.or(timetable.end_date).map(Instant),
            trigger_rule: task.trigger_rule.to_string(),
            depends_on_past: task.depends_on_past,
            wait_for_downstream: task.wait_for_downstream,
            retries: task.retry.retries,
            queue: queue(task).to_owned(),
            pool: pool.to_owned(),
            pool_slots,
            execution_timeout: task.execution_timeout.map(TimeDelta::from),
            retry_delay: task.retry.delay.into(),
            retry_exponential_backoff: task.retry.backoff.unwrap_or(0.0),
            priority_weight: task.priority_weight.unwrap_or(1),
            weight_rule: task.weight_rule.to_string(),
            ui_color: text("ui_color").unwrap_or_else(|| "#fff".to_owned()),
            ui_fgcolor: text("ui_fgcolor").unwrap_or_else(|| "#000".to_owned()),
            template_fields: detail(&task.details, "template_fields").unwrap_or_default(),
            downstream_task_ids: graph
                .downstream(index)
                .iter()
                .map(|&next| graph.task(next).task_id.to_string())
                .collect(),
            doc_md: text("doc_md"),
            operator_name: task.operator.clone(),
            params: Object(Json::of(&params)),
            class_ref: Object(class_ref.unwrap_or_else(|| Json::of(&json!({"class_name": task.operator})))),
            is_mapped: task.mapped.is_some(),
            extra_links: links(task).into_keys().collect(),
            task_group_id: task.group.as_ref().map(ToString::to_string),
        }
    }
}

impl Plural for Task {
    const PLURAL: &str = "tasks";
}

impl Listed for Task {
    const ORDER: &[&str] = &["task_id"];
    const IS_WHOLE: bool = true;

    fn fields() -> Fields<Self> {
        Fields::<Self>::new()
            .with("task_id", &[Sort], |task| (&task.task_id).into())
            .with("task_display_name", &[Sort], |task| (&task.task_display_name).into())
            .with("owner", &[Sort], |task| (&task.owner).into())
            .with("operator_name", &[Sort], |task| (&task.operator_name).into())
            .with("start_date", &[Sort], |task| task.start_date.into())
            .with("end_date", &[Sort], |task| task.end_date.into())
            .with("retries", &[Sort], |task| task.retries.into())
            .with("pool", &[Sort], |task| (&task.pool).into())
            .with("priority_weight", &[Sort], |task| task.priority_weight.into())
    }
}

async fn get_tasks(call: Call, listing: Listing<Task>) -> Result<Page<Task>> {
    let graph = dags::latest_graph(&call).await?;
    Ok(listing.page((0..graph.len()).map(|index| Task::of(&graph, index))))
}

async fn get_task(call: Call, (): ()) -> Result<Task> {
    let graph = dags::latest_graph(&call).await?;
    Ok(Task::of(&graph, index_of(&graph, &call.task_id())?))
}
