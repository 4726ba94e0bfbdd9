//! Triggering, reading, marking and deleting runs.

mod view;
mod wait;

use async_trait::async_trait;
use axum::http::header;
use futures::{StreamExt, TryStreamExt};
use leeward_core::ids::{DagId, RunKey};
use leeward_core::json::Json;
use leeward_core::run::Run;
use leeward_core::schedule::Interval;
use leeward_core::state::RunState;
use leeward_core::summary::RunSummary;
use leeward_core::turn::RunSelector;
use leeward_engine::service::{NewRun, RunFilter};
use leeward_engine::vault::masking::mask_json;
use serde::Deserialize;
use serde_with::rust::double_option;
use utoipa::ToSchema;

pub use self::view::{DagRun, RUN_STATE, duration};
use super::bulk::{Bulk, BulkResult, Entity};
use super::dags::versions_of;
use super::{OPERATOR, Unsupported, UpdateMask, VIEWER};
use crate::auth::Role;
use crate::error::{ApiError, Result};
use crate::http::{
    Access, Batch, Body, Call, Instant, Listed, Listing, NoContent, Object, Page, Routes, zoned,
};

pub const RUN: &str = "dags/{dag_id}/dagRuns/{dag_run_id}";

pub fn routes(routes: &mut Routes) {
    routes.add("GET dags/{dag_id}/dagRuns", VIEWER, get_dag_runs).and_v1();
    routes.add("POST dags/{dag_id}/dagRuns", Access::Trigger, trigger_dag_run).and_v1();
    routes.add("PATCH dags/{dag_id}/dagRuns", OPERATOR, bulk_dag_runs);
    // Only under the wildcard, so that a run may be called `list`.
    routes.add("POST dags/~/dagRuns/list", VIEWER, get_list_dag_runs_batch).and_v1().unaudited();
    routes.add(&format!("GET {RUN}"), VIEWER, get_dag_run).and_v1();
    routes.add(&format!("PATCH {RUN}"), OPERATOR, patch_dag_run).and_v1();
    routes.add(&format!("PATCH /api/v1/{RUN}/setNote"), OPERATOR, patch_dag_run).undocumented();
    routes.add(&format!("DELETE {RUN}"), OPERATOR, delete_dag_run).and_v1();
    routes.add(&format!("GET {RUN}/wait"), VIEWER, wait::wait_dag_run_until_finished);
}

impl Call {
    pub(super) fn hide_secrets_from_viewer(&self, conf: &mut Option<Json>) {
        if let Some(conf) = conf.as_mut().filter(|_| self.user.role == Role::Viewer) {
            *conf = Json::parse(&mask_json(conf.text())).unwrap_or_default();
        }
    }

    pub(super) async fn run_key(&self) -> Result<RunKey> {
        Ok(self.engine().find_run(&self.dag_id(), &self.run_id()).await?)
    }
}

pub async fn show_all(call: &Call, mut runs: Vec<RunSummary>) -> Result<Vec<DagRun>> {
    runs.iter_mut().for_each(|run| call.hide_secrets_from_viewer(&mut run.info.conf));
    let versions = versions_of(call.engine(), runs.iter().map(|run| &run.info).collect()).await?;
    Ok(runs.into_iter().zip(versions).map(|(run, version)| DagRun::of(run, version)).collect())
}

pub async fn show(call: &Call, key: &RunKey) -> Result<DagRun> {
    let run = call.engine().read_run_by_key(key, Run::summary).await?;
    Ok(show_all(call, vec![run]).await?.remove(0))
}

/// What the index can narrow for a listing: the DAG, which must exist, and the bounds on `run_after`.
pub async fn narrowed<T: Listed>(call: &Call, listing: &Listing<T>) -> Result<RunFilter> {
    let dag_id = match (call.selected("dag_id"), listing.allowed("dag_ids").as_slice()) {
        (Some(_), _) => Some(call.engine().dag(&call.dag_id()).await?.card.dag_id),
        (None, [only]) if (1..=leeward_core::limits::ID_LENGTH).contains(&only.len()) => {
            Some(DagId::from(*only))
        }
        _ => None,
    };
    let (from, to) = listing.bounds("run_after");
    Ok(RunFilter { dag_id, from, to, ..RunFilter::default() })
}

async fn get_dag_runs(call: Call, listing: Listing<RunSummary>) -> Result<Page<DagRun>> {
    let engine = call.engine();
    let states = listing.allowed("state").iter().filter_map(|state| state.parse().ok()).collect();
    let filter = RunFilter { states, ..narrowed(&call, &listing).await? };
    let is_indexed = listing.filters_only(&["state", "run_after"]);
    let mut page = match (listing.simple_order(), &filter.dag_id, listing.bounds("logical_date")) {
        (Some(("id" | "run_after", descending)), ..) if is_indexed => {
            let found = engine
                .runs(RunFilter { oldest_first: !descending, ..filter }, listing.offset, listing.limit)
                .await?;
            Page::new(found.items, found.total)
        }
        _ if is_indexed && let Some((edge, downwards)) = listing.cursor_by_time(&["id", "run_after"]) => {
            let (from, to) =
                if downwards { (filter.from, edge.or(filter.to)) } else { (edge.or(filter.from), filter.to) };
            let mut runs =
                engine.scan_runs(RunFilter { from, to, oldest_first: !downwards, ..filter.clone() });
            let mut pager = listing.pager();
            while !pager.is_full()
                && let Some(run) = runs.try_next().await?
            {
                pager.extend([run]);
            }
            let mut page = pager.finish();
            page.total = engine.count_runs(&filter).await?;
            page
        }
        (_, Some(dag_id), (Some(from), Some(to))) if from == to => {
            let keys = engine.run_keys_between(dag_id, Some(from), Some(to));
            listing
                .page_of(
                    keys.and_then(|key| async move { engine.read_run_by_key(&key, Run::summary).await })
                        .boxed(),
                )
                .await?
        }
        _ => listing.page_of(engine.scan_runs(filter)).await?,
    };
    let rows = show_all(&call, std::mem::take(&mut page.rows)).await?;
    Ok(page.with_rows(rows))
}

async fn get_list_dag_runs_batch(call: Call, Batch(listing): Batch<RunSummary>) -> Result<Page<DagRun>> {
    get_dag_runs(call, listing).await
}

async fn get_dag_run(call: Call, (): ()) -> Result<DagRun> {
    show(&call, &call.run_key().await?).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Trigger {
    /// A second request with the same id is refused, so a retry starts nothing twice.
    dag_run_id: Option<String>,
    #[serde(default, deserialize_with = "zoned")]
    logical_date: Option<Instant>,
    #[serde(default, deserialize_with = "zoned")]
    data_interval_start: Option<Instant>,
    #[serde(default, deserialize_with = "zoned")]
    data_interval_end: Option<Instant>,
    run_after: Option<Instant>,
    conf: Option<Object>,
    note: Option<String>,
    /// Runs it even while the DAG is paused, and leaves the schedule asleep.
    despite_pause: Option<bool>,
    #[serde(default, rename = "partition_key")]
    _partition_key: Unsupported,
}

pub async fn trigger(call: &Call, dag_id: &DagId, body: Trigger) -> Result<DagRun> {
    let interval = match (body.data_interval_start, body.data_interval_end) {
        (Some(Instant(start)), Some(Instant(end))) => Some(Interval { start, end }),
        (None, None) => None,
        (start, _) => {
            let missing = if start.is_none() { "data_interval_start" } else { "data_interval_end" };
            return Err(ApiError::invalid(
                "body",
                missing,
                "Give both ends of the data interval, or neither.",
            ));
        }
    };
    // Pausing a DAG must be enough to hold its webhook.
    if body.despite_pause == Some(true) {
        call.user.require(Role::Operator)?;
    }
    let source = if call.header(header::USER_AGENT).starts_with("leeward/") {
        "cli"
    } else if call.headers.contains_key(header::COOKIE) && !call.headers.contains_key(header::AUTHORIZATION) {
        "ui"
    } else {
        "rest_api"
    };
    let new = NewRun {
        run_id: body.dag_run_id.filter(|run_id| !run_id.is_empty()).map(Into::into),
        logical_date: body.logical_date.map(|date| date.0),
        interval,
        run_after: body.run_after.map(|date| date.0),
        conf: body.conf.map(|conf| conf.0),
        note: body.note,
        triggered_by: source.to_owned(),
        user: Some(call.user.name.clone()),
        despite_pause: body.despite_pause.unwrap_or(false),
    };
    let run = call.engine().trigger(dag_id, new).await?;
    call.remark("dag_id", dag_id);
    call.remark("dag_run_id", &run.info.run_id);
    Ok(show_all(call, vec![run]).await?.remove(0))
}

async fn trigger_dag_run(call: Call, Body(body): Body<Trigger>) -> Result<DagRun> {
    trigger(&call, &call.dag_id(), body).await
}

#[derive(Clone, Copy, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum RunMark {
    Queued,
    Success,
    Failed,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct RunChange {
    state: Option<RunMark>,
    #[serde(default, with = "double_option")]
    note: Option<Option<String>>,
}

impl RunChange {
    async fn apply(self, call: &Call, key: &RunKey, mask: &UpdateMask) -> Result<()> {
        mask.check("state note")?;
        if let Some(note) = mask.pick("note", self.note) {
            call.engine().set_note(key, None, note).await?;
        }
        let state = match mask.pick("state", self.state) {
            Some(RunMark::Queued) => RunState::Queued,
            Some(RunMark::Success) => RunState::Success,
            Some(RunMark::Failed) => RunState::Failed,
            None => return Ok(()),
        };
        Ok(call.engine().mark_run(key, state).await?)
    }
}

async fn patch_dag_run(call: Call, (mask, Body(change)): (UpdateMask, Body<RunChange>)) -> Result<DagRun> {
    let key = call.run_key().await?;
    change.apply(&call, &key, &mask).await?;
    show(&call, &key).await
}

async fn delete_dag_run(call: Call, (): ()) -> Result<NoContent> {
    call.engine().delete_run_by_key(call.run_key().await?).await?;
    Ok(NoContent)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct BulkRun {
    dag_run_id: String,
    /// Needed when the path has the wildcard.
    dag_id: Option<String>,
    state: Option<RunMark>,
    note: Option<String>,
}

impl BulkRun {
    fn dag_id(&self, call: &Call) -> DagId {
        self.dag_id.as_deref().unwrap_or(call.path("dag_id")).into()
    }

    pub async fn key(&self, call: &Call) -> Result<RunKey> {
        Ok(call.engine().find_run(&self.dag_id(call), &self.dag_run_id.as_str().into()).await?)
    }
}

#[async_trait]
impl Entity for BulkRun {
    fn named(dag_run_id: String) -> Self {
        Self { dag_run_id, dag_id: None, state: None, note: None }
    }

    fn name(&self, call: &Call) -> String {
        format!("{}.{}", self.dag_id(call), self.dag_run_id)
    }

    async fn exists(&self, call: &Call) -> Result<bool> {
        let selector = RunSelector::Id(self.dag_run_id.as_str().into());
        Ok(call.engine().find_selected(&self.dag_id(call), &selector).await?.is_some())
    }

    async fn update(self, call: &Call, mask: &UpdateMask) -> Result<()> {
        let key = self.key(call).await?;
        RunChange { state: self.state, note: self.note.map(Some) }.apply(call, &key, mask).await
    }

    async fn delete(self, call: &Call) -> Result<()> {
        Ok(call.engine().delete_run_by_key(self.key(call).await?).await?)
    }
}

async fn bulk_dag_runs(call: Call, bulk: Bulk<BulkRun>) -> Result<BulkResult> {
    bulk.apply(&call).await
}
