//! The pages of one task instance, and of a mapped task's instances together.

use axum::extract::{FromRequestParts, Query};
use axum::http::request::Parts;
use indexmap::IndexMap;
use leeward_core::ids::{MapIndex, TaskId, TaskIndex, UNMAPPED};
use leeward_core::json::Json;
use leeward_core::run::{Instance, Run, xcom};
use leeward_core::state::TaskState;
use leeward_core::time::Time;
use leeward_core::turn::{Stored, Until, Xcom};
use serde::Deserialize;
use serde_json::{Value, json};

use super::listing::Paging;
use super::log::{self, LogChoice};
use super::run::{RunPage, StateChoice};
use super::{View, params, rows, states, text};
use crate::App;
use crate::error::{ApiError, Result};

const XCOM_ROWS: usize = 20;
/// A larger XCom is not fetched for a page.
const LARGEST_XCOM: usize = 1 << 20;

#[derive(Deserialize)]
struct Named {
    task_id: TaskId,
    map_index: Option<MapIndex>,
}

/// The task that the path names.
pub struct TaskPage {
    run: RunPage,
    task_id: TaskId,
    map_index: MapIndex,
    /// `None` where the path names a mapped task as a whole.
    instance: Option<Instance>,
    frame: Value,
    is_busy: bool,
}

impl FromRequestParts<App> for TaskPage {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self> {
        let page = RunPage::from_request_parts(parts, app).await?;
        let Named { task_id, map_index } = super::dag::path(parts).await?;
        let map_index = map_index.unwrap_or(UNMAPPED);
        let found = page.read(|run, now| {
            let (task, instance) = (run.graph().index_of(&task_id)?, run.instance(&task_id, map_index));
            let frame = rows::merged(page.names(run, now), heading(run, task, map_index, instance, now));
            let is_busy = !run.status().state.is_finished();
            (instance.is_some() || map_index == UNMAPPED).then(|| (instance.cloned(), frame, is_busy))
        });
        let index =
            if map_index == UNMAPPED { String::new() } else { format!(" with map index {map_index}") };
        let missing = || ApiError::not_found(format!("This run has no task '{task_id}'{index}."));
        let (instance, mut frame, is_busy) = found.await?.ok_or_else(missing)?;
        if instance.as_ref().is_some_and(needs_explaining) {
            let why = page.engine.why_task(&page.key, &(task_id.clone(), map_index)).await?;
            frame["why"] = json!((why.code != "running").then_some(why));
        }
        Ok(Self { run: page, task_id, map_index, instance, frame, is_busy })
    }
}

fn needs_explaining(instance: &Instance) -> bool {
    !matches!(instance.state, TaskState::Running | TaskState::Success | TaskState::Failed)
}

fn heading(run: &Run, task: TaskIndex, map_index: MapIndex, instance: Option<&Instance>, now: Time) -> Value {
    let def = run.graph().task(task);
    let whole =
        json!({"task_id": def.task_id, "operator": def.operator, "state": states::overall(run.tally(task))});
    let Some(instance) = instance else { return whole };
    let asked = instance.waiting.as_ref().filter(|waiting| waiting.cause.is_none());
    let approval = asked.and_then(|waiting| match &waiting.wait.until {
        Until::Approval(approval) => {
            let defaults = approval.defaults.as_deref().unwrap_or_default();
            Some(rows::merged(
                json!(approval),
                json!({"fields": params::fields(&approval.params), "defaults": defaults}),
            ))
        }
        _ => None,
    });
    let link_keys: IndexMap<String, String> =
        def.details.get("extra_links").and_then(|links| links.read().ok()).unwrap_or_default();
    let link = |(name, key): (String, String)| match &xcom(instance, &key)?.value {
        Stored::Inline(value) => {
            Some((name, value.read::<String>().ok().filter(|link| text::is_web_address(link))?))
        }
        Stored::Blob { .. } => None,
    };
    let has_failed = matches!(instance.state, TaskState::Failed | TaskState::UpForRetry);
    let own = json!({
        "state": instance.state,
        "instance": rows::instance(run, (task, map_index, instance), now),
        "max_tries": run.max_tries(task, instance),
        "reason": instance.reason.as_deref().filter(|_| has_failed).map(|reason| text::shorten(reason, 2000)),
        "note": instance.note,
        "approval": approval,
        "links": link_keys.into_iter().filter_map(link).collect::<Vec<_>>(),
    });
    rows::merged(whole, own)
}

impl TaskPage {
    fn instance(&self) -> Result<&Instance> {
        let unnamed = || {
            ApiError::not_found(format!("Task '{}' is mapped: choose one of its instances.", self.task_id))
        };
        self.instance.as_ref().ok_or_else(unnamed)
    }

    fn view(self, template: &'static str, data: Value) -> View {
        View::new(template, rows::merged(self.frame, data)).live(self.is_busy)
    }
}

#[derive(Deserialize)]
pub struct TryChoice {
    try_number: Option<u32>,
}

/// An instance's log, or the list of a mapped task's instances.
pub async fn overview(
    page: TaskPage,
    Query(TryChoice { try_number }): Query<TryChoice>,
    Query(log_choice): Query<LogChoice>,
    Query(choice): Query<StateChoice>,
    Query(paging): Query<Paging>,
) -> Result<View> {
    let Some(instance) = &page.instance else {
        let data = page.run.read(|run, now| {
            let task = run.graph().index_of(&page.task_id)?;
            let places = run.instances_of(task).map(|(map_index, instance)| (task, map_index, instance));
            let (list, progress) = (choice.table(run, places, paging, now), rows::progress(run.tally(task)));
            Some(json!({"list": list, "progress": progress, "chosen": choice.state}))
        });
        let data = json!(data.await?);
        return Ok(page.view("task/mapped.html", data));
    };
    let shown = try_number.filter(|&number| number > 0).unwrap_or(instance.try_number);
    let log =
        log::view(&page.run.engine, &page.run.key, Some((&page.task_id, page.map_index)), shown, &log_choice)
            .await?;
    let data = json!({"log": log, "tries": instance.tries(), "shown_try": shown});
    Ok(page.view("task/log.html", data))
}

pub async fn rendered_fields(page: TaskPage, Query(paging): Query<Paging>) -> Result<View> {
    let (RunPage { engine, key, .. }, try_number) = (&page.run, page.instance()?.try_number);
    let fields = engine.rendered_fields(key, (&page.task_id, page.map_index), try_number).await?;
    let fields: IndexMap<String, Json> = fields.and_then(|fields| fields.read().ok()).unwrap_or_default();
    let list =
        paging.of(XCOM_ROWS, fields).map(|(name, value)| (name.clone(), rows::shown_as(&name, value.text())));
    let data = json!({"list": list, "tab": "rendered_templates"});
    Ok(page.view("task/values.html", data))
}

pub async fn xcoms(page: TaskPage, Query(paging): Query<Paging>) -> Result<View> {
    let list = paging.of(XCOM_ROWS, &page.instance()?.xcoms);
    let mut rows = Vec::new();
    for Xcom { key, value, .. } in &list.rows {
        let shown = match value {
            Stored::Blob { bytes, .. } if *bytes > LARGEST_XCOM => {
                format!(
                    "{:.1} MiB, which is too much for a page. The REST API gives it.",
                    *bytes as f64 / f64::from(1 << 20)
                )
            }
            _ => rows::shown_as(key, page.run.engine.xcom_value(value).await?.text()),
        };
        rows.push((key.clone(), shown));
    }
    let data = json!({"list": list.with(rows), "tab": "xcom"});
    Ok(page.view("task/values.html", data))
}

pub async fn details(page: TaskPage) -> Result<View> {
    let graph = page.run.read(|run, _| run.graph().clone()).await?;
    let instance = page.instance()?;
    let data = json!({
        "task": graph.index_of(&page.task_id).map(|task| rows::task(&graph, task)),
        "tries": instance.tries(),
        "answer": instance.answer.as_ref().map(|answer| rows::shown(answer.text())),
    });
    Ok(page.view("task/details.html", data))
}
