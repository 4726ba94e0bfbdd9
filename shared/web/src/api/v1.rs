//! Airflow 2's `/api/v1`, as a translation around the handlers of `/api/v2`.

use anyhow::Context;
use axum::Json as JsonReply;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use indexmap::IndexMap;
use leeward_core::json::Json;
use leeward_core::turn::RunSelector;
use serde::Deserialize;
use serde_json::json;
use utoipa::ToSchema;

use super::instances::mark::{Target, TaskChange, TaskMark};
use super::instances::{INSTANCE, Index, Row, TaskInstance, get_task_instance, show_all};
use super::{OPERATOR, UpdateMask};
use crate::error::{ApiError, Result};
use crate::http::{Body, Call, Instant, Page, Raw, Routes, json_response, parse_json};

pub const ROOT: &str = "/api/v1";

type Fields = IndexMap<String, Json>;

/// What the old names of parameters and fields became.
const RENAMED: [(&str, &str); 4] = [
    ("execution_date", "logical_date"),
    ("execution_date_gte", "logical_date_gte"),
    ("execution_date_lte", "logical_date_lte"),
    ("only_active", "exclude_stale"),
];

/// Fields of replies that have an old name too: the new name, then the old.
const ALSO_KNOWN_AS: [(&str, &str); 4] = [
    ("logical_date", "execution_date"),
    ("next_dagrun_logical_date", "next_dagrun"),
    ("next_dagrun_run_after", "next_dagrun_create_after"),
    ("running_slots", "used_slots"),
];

/// The routes whose bodies differ too much for translation.
pub fn routes(routes: &mut Routes) {
    for instance in [format!("{ROOT}/{INSTANCE}"), format!("{ROOT}/{INSTANCE}/{{map_index}}")] {
        routes.add(&format!("PATCH {instance}"), OPERATOR, patch_task_instance).undocumented();
        routes.add(&format!("PATCH {instance}/setNote"), OPERATOR, set_task_instance_note).undocumented();
    }
    let line = format!("POST {ROOT}/dags/{{dag_id}}/updateTaskInstancesState");
    routes.add(&line, OPERATOR, set_task_instances_state).undocumented();
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct StateChange {
    new_state: TaskMark,
    dry_run: Option<bool>,
    task_id: Option<String>,
    dag_run_id: Option<String>,
    logical_date: Option<Instant>,
    include_upstream: Option<bool>,
    include_downstream: Option<bool>,
    include_future: Option<bool>,
    include_past: Option<bool>,
}

impl StateChange {
    async fn apply(self, call: &Call, target: Target) -> Result<Vec<Row>> {
        let Self {
            new_state,
            dry_run,
            include_upstream,
            include_downstream,
            include_future,
            include_past,
            ..
        } = self;
        let new_state = Some(new_state);
        let change = TaskChange {
            new_state,
            note: None,
            include_upstream,
            include_downstream,
            include_future,
            include_past,
        };
        change.apply(call, target, &UpdateMask::default(), call.dry_run(dry_run)).await
    }
}

async fn patch_task_instance(
    call: Call,
    (index, Body(change)): (Index, Body<StateChange>),
) -> Result<TaskInstance> {
    index.row(&call).await?;
    change.apply(&call, Target::in_path(&call, &index).await?).await?;
    get_task_instance(call, index).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Note {
    note: Option<String>,
}

async fn set_task_instance_note(
    call: Call,
    (index, Body(body)): (Index, Body<Note>),
) -> Result<TaskInstance> {
    let row = index.row(&call).await?;
    call.engine().set_note(&row.run.info.key, Some(&row.key()), body.note).await?;
    get_task_instance(call, index).await
}

async fn set_task_instances_state(call: Call, Body(change): Body<StateChange>) -> Result<Page<TaskInstance>> {
    let (selector, task_id) = match (&change.dag_run_id, change.logical_date, &change.task_id) {
        (Some(run_id), None, Some(task_id)) => (RunSelector::Id(run_id.as_str().into()), task_id),
        (None, Some(date), Some(task_id)) => (RunSelector::LogicalDate(date.0), task_id),
        _ => return Err(ApiError::bad_request("Give task_id, and one of dag_run_id and execution_date.")),
    };
    let run = call.engine().find_selected(&call.dag_id(), &selector).await?;
    let run = run.ok_or_else(|| ApiError::not_found("There is no such run."))?;
    let target = Target::task(&call, run, task_id.as_str().into(), None).await?;
    show_all(&call, Page::whole(change.apply(&call, target).await?)).await
}

pub fn upgrade(route: &str, call: &mut Call, raw: &mut Raw) -> Result<()> {
    call.is_v1 = true;
    for (_, order) in raw.query.0.iter_mut().filter(|(name, _)| name == "order_by") {
        *order = order.replace("execution_date", "logical_date");
    }
    let mut body: Fields = parse_json(&raw.body, &[])?;
    for (old, new) in RENAMED {
        raw.query.rename(old, new);
        rename(&mut body, old, new);
    }
    // There are no SubDAGs, so these select nothing.
    body.retain(|name, _| !matches!(name.as_str(), "include_subdags" | "include_parentdag"));
    match route {
        "patch_pool" => rename(&mut body, "name", "pool"),
        "trigger_dag_run" if body.get("logical_date").is_none_or(|date| *date == Json::default()) => {
            body.insert("logical_date".to_owned(), Json::of(&call.engine().now()));
        }
        "get_xcom_entry" if !raw.query.has("stringify") => {
            raw.query.0.push(("stringify".into(), "true".into()))
        }
        "get_log" if !call.prefers("application/json") => {
            call.headers.insert(header::ACCEPT, HeaderValue::from_static("text/plain"));
        }
        _ => {}
    }
    raw.body = Json::of(&body).text().to_owned().into();
    Ok(())
}

fn rename(body: &mut Fields, old: &str, new: &str) {
    if let Some(value) = body.shift_remove(old).filter(|value| *value != Json::default()) {
        body.insert(new.to_owned(), value);
    }
}

pub async fn downgrade(answer: Result<Response>) -> Result<Response> {
    let response = match answer {
        Ok(response) => response,
        Err(error) => {
            let is_invalid = error.status == StatusCode::UNPROCESSABLE_ENTITY;
            let status = if is_invalid { StatusCode::BAD_REQUEST } else { error.status };
            let problem = json!({
                "type": "about:blank",
                "title": status.canonical_reason(),
                "status": status.as_u16(),
                "detail": error.message(),
            });
            return Ok(
                (status, error.into_response().into_parts().0.headers, JsonReply(problem)).into_response()
            );
        }
    };
    if response.headers().get(header::CONTENT_TYPE).is_none_or(|kind| kind != "application/json") {
        return Ok(response);
    }
    let body = axum::body::to_bytes(response.into_body(), usize::MAX).await.context("reading a reply")?;
    let mut fields: Fields = serde_json::from_slice(&body).context("reading a reply")?;
    add_old_fields(&mut fields);
    if fields.contains_key("total_entries") {
        for list in fields.values_mut() {
            if let Ok(mut rows) = list.read::<Vec<Fields>>() {
                rows.iter_mut().for_each(add_old_fields);
                *list = Json::of(&rows);
            }
        }
    }
    // Airflow 2 answers a creation with 200.
    json_response(StatusCode::OK, &fields)
}

fn add_old_fields(fields: &mut Fields) {
    let mut old = Vec::new();
    for (new, name) in ALSO_KNOWN_AS {
        old.extend(fields.get(new).map(|value| (name, value.clone())));
    }
    let text = |name: &str| fields.get(name).and_then(|value| value.read::<String>().ok());
    if let Some(Ok(is_stale)) = fields.get("is_stale").map(Json::read::<bool>) {
        let schedule =
            text("timetable_summary").map(|value| json!({"__type": "CronExpression", "value": value}));
        old.extend([
            ("is_active", Json::of(&!is_stale)),
            ("is_subdag", Json::of(&false)),
            ("schedule_interval", Json::of(&schedule)),
        ]);
    }
    old.extend(text("run_type").map(|run_type| ("external_trigger", Json::of(&(run_type == "manual")))));
    if fields.contains_key("content") && fields.contains_key("continuation_token") {
        let lines: Vec<serde_json::Value> = fields["content"].read().unwrap_or_default();
        let text: String =
            lines.iter().filter_map(|line| line["event"].as_str()).flat_map(|line| [line, "\n"]).collect();
        old.push(("content", Json::of(&text)));
    }
    fields.extend(old.into_iter().map(|(name, value)| (name.to_owned(), value)));
}
