//! Backfills.

use leeward_core::dag::{self, Reprocess};
use leeward_engine::service::NewBackfill;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::dags::display_name;
use super::{OPERATOR, VIEWER};
use crate::error::{ApiError, Result};
use crate::http::Use::Sort;
use crate::http::{Body, Call, Fields, Instant, Listed, Listing, Object, Page, Plural, Routes, query};

pub fn routes(routes: &mut Routes) {
    routes.add("GET backfills", VIEWER, list_backfills);
    routes.add("POST backfills", OPERATOR, create_backfill);
    routes.add("POST backfills/dry_run", OPERATOR, create_backfill_dry_run).unaudited();
    routes.add("GET backfills/{backfill_id}", VIEWER, get_backfill);
    routes.add("GET backfills/{backfill_id}/progress", VIEWER, get_backfill_progress);
    routes.add("PUT backfills/{backfill_id}/pause", OPERATOR, pause_backfill);
    routes.add("PUT backfills/{backfill_id}/unpause", OPERATOR, unpause_backfill);
    routes.add("PUT backfills/{backfill_id}/cancel", OPERATOR, cancel_backfill);
}

#[derive(Serialize, ToSchema)]
struct Backfill {
    id: u64,
    dag_id: String,
    from_date: Instant,
    to_date: Instant,
    dag_run_conf: Object,
    is_paused: bool,
    reprocess_behavior: String,
    max_active_runs: u32,
    created_at: Instant,
    completed_at: Option<Instant>,
    updated_at: Instant,
    dag_display_name: String,
}

impl Plural for Backfill {
    const PLURAL: &str = "backfills";
}

impl Backfill {
    fn of(backfill: dag::Backfill, dag_display_name: &str) -> Self {
        Self {
            id: backfill.id,
            dag_id: backfill.dag_id.to_string(),
            from_date: backfill.from.into(),
            to_date: backfill.to.into(),
            dag_run_conf: backfill.conf.into(),
            is_paused: backfill.paused,
            reprocess_behavior: backfill.reprocess.to_string(),
            max_active_runs: backfill.max_active_runs,
            created_at: backfill.created_at.into(),
            completed_at: backfill.completed_at.map(Instant),
            updated_at: backfill.completed_at.unwrap_or(backfill.created_at).into(),
            dag_display_name: dag_display_name.to_owned(),
        }
    }
}

async fn show(call: &Call, mut backfill: dag::Backfill) -> Result<Backfill> {
    call.hide_secrets_from_viewer(&mut backfill.conf);
    call.remark("dag_id", &backfill.dag_id);
    let dag = call.engine().dag(&backfill.dag_id).await?;
    Ok(Backfill::of(backfill, display_name(&dag)))
}

impl Listed for dag::Backfill {
    const ORDER: &[&str] = &["id"];

    fn fields() -> Fields<Self> {
        Fields::<Self>::new().with("id", &[Sort], |backfill| backfill.id.into())
    }
}

query! {
    struct OfDag { dag_id: String }
}

async fn list_backfills(
    call: Call,
    (of, listing): (OfDag, Listing<dag::Backfill>),
) -> Result<Page<Backfill>> {
    let dag = call.engine().dag(&of.dag_id.into()).await?;
    let page = listing.page(call.engine().backfills(&dag.card.dag_id).await?);
    Ok(page.map(|mut backfill| {
        call.hide_secrets_from_viewer(&mut backfill.conf);
        Backfill::of(backfill, display_name(&dag))
    }))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct BackfillRequest {
    dag_id: String,
    from_date: Instant,
    to_date: Instant,
    run_backwards: Option<bool>,
    dag_run_conf: Option<Object>,
    /// Which dates that already have a run are run again: `none`, `failed` or `completed`.
    #[schema(value_type = Option<String>, pattern = "^(none|failed|completed)$")]
    reprocess_behavior: Option<Reprocess>,
    /// 10 unless given.
    max_active_runs: Option<u32>,
    /// A backfill always runs the latest version.
    run_on_latest_version: Option<bool>,
}

impl BackfillRequest {
    fn of_user(self, call: &Call) -> Result<NewBackfill> {
        let reprocess = self.reprocess_behavior.unwrap_or_default();
        if self.run_on_latest_version == Some(false) && reprocess != Reprocess::None {
            let message = "A backfill reprocesses runs on the latest version. Clear them to keep theirs.";
            return Err(ApiError::invalid("body", "run_on_latest_version", message));
        }
        Ok(NewBackfill {
            dag_id: self.dag_id.into(),
            from: self.from_date.0,
            to: self.to_date.0,
            reverse: self.run_backwards.unwrap_or(false),
            reprocess,
            max_active_runs: self.max_active_runs.unwrap_or(10),
            conf: self.dag_run_conf.map(|conf| conf.0).filter(|conf| conf.text() != "{}"),
            user: Some(call.user.name.clone()),
        })
    }
}

async fn create_backfill(call: Call, Body(request): Body<BackfillRequest>) -> Result<Backfill> {
    show(&call, call.engine().start_backfill(request.of_user(&call)?).await?).await
}

#[derive(Serialize, ToSchema)]
struct BackfillDate {
    logical_date: Instant,
    partition_key: Option<String>,
    partition_date: Option<Instant>,
}

impl Plural for BackfillDate {
    const PLURAL: &str = "backfills";
}

async fn create_backfill_dry_run(
    call: Call,
    Body(request): Body<BackfillRequest>,
) -> Result<Page<BackfillDate>> {
    let mut dates = call.engine().preview_backfill(&request.of_user(&call)?).await?;
    dates.retain(|date| date.will_run);
    Ok(Page::whole(dates).map(|date| BackfillDate {
        logical_date: date.slot.interval.start.into(),
        partition_key: None,
        partition_date: None,
    }))
}

async fn get_backfill(call: Call, (): ()) -> Result<Backfill> {
    show(&call, call.engine().backfill(call.number("backfill_id")?).await?).await
}

/// Counts of the dates in a backfill's range. One that got no run counts as a success, unless the run that it had is a failure.
#[derive(Serialize, ToSchema)]
struct BackfillProgress {
    total: u32,
    success: u32,
    failed: u32,
    cancelled: bool,
}

async fn get_backfill_progress(call: Call, (): ()) -> Result<BackfillProgress> {
    let dag::Backfill { total, done, failed, cancelled, .. } =
        call.engine().backfill(call.number("backfill_id")?).await?;
    Ok(BackfillProgress { total, success: done.saturating_sub(failed), failed, cancelled })
}

async fn pause_backfill(call: Call, (): ()) -> Result<Backfill> {
    show(&call, call.engine().pause_backfill(call.number("backfill_id")?, true).await?).await
}

async fn unpause_backfill(call: Call, (): ()) -> Result<Backfill> {
    show(&call, call.engine().pause_backfill(call.number("backfill_id")?, false).await?).await
}

async fn cancel_backfill(call: Call, (): ()) -> Result<Backfill> {
    show(&call, call.engine().cancel_backfill(call.number("backfill_id")?).await?).await
}
