//! Reading task instances and their tries.

mod clear;
pub mod mark;
mod view;

use std::collections::BTreeMap;

use futures::{StreamExt, TryStreamExt, future, stream};
use leeward_core::ids::{MapIndex, RunKey, UNMAPPED};
use leeward_core::run::{InstanceKey, Run, xcom};
use leeward_core::state::RunState;
use leeward_core::summary::RunSummary;
use leeward_engine::Error;
use leeward_engine::service::RunFilter;
use serde::Serialize;
use utoipa::ToSchema;

pub use self::view::{Row, TASK_STATE, TaskInstance, TaskTry, place_fields};
use super::dags::{AT_ONCE, DagVersion, versions_of};
use super::runs::{RUN, narrowed};
use super::{VIEWER, tasks};
use crate::error::{ApiError, Result};
use crate::http::{Batch, Call, Listed, Listing, Page, Routes, query};

pub const INSTANCE: &str = "dags/{dag_id}/dagRuns/{dag_run_id}/taskInstances/{task_id}";
/// Only a run that has not ended has tasks in these states.
const LIVE_STATES: [&str; 7] =
    ["scheduled", "queued", "running", "up_for_retry", "up_for_reschedule", "deferred", "awaiting_input"];

pub fn routes(routes: &mut Routes) {
    routes.add(&format!("GET {RUN}/taskInstances"), VIEWER, get_task_instances).and_v1();
    routes
        .add("POST dags/~/dagRuns/~/taskInstances/list", VIEWER, get_task_instances_batch)
        .and_v1()
        .unaudited();
    routes.add(&format!("GET {INSTANCE}/listMapped"), VIEWER, get_mapped_task_instances).and_v1();
    routes.add(&format!("GET {INSTANCE}/links"), VIEWER, get_extra_links);
    for instance in [INSTANCE.to_owned(), format!("{INSTANCE}/{{map_index}}")] {
        routes.add(&format!("GET {instance}"), VIEWER, get_task_instance).and_v1();
        routes.add(&format!("GET {instance}/tries"), VIEWER, get_task_instance_tries).and_v1();
        routes
            .add(&format!("GET {instance}/tries/{{task_try_number}}"), VIEWER, get_task_instance_try)
            .and_v1();
        routes.add(&format!("GET {instance}/dependencies"), VIEWER, get_task_instance_dependencies).and_v1();
    }
    clear::routes(routes);
    mark::routes(routes);
}

query! {
    pub struct Index { map_index: Option<MapIndex> }
}

impl Index {
    /// From the path, or else from the query.
    pub fn given(&self, call: &Call) -> Result<Option<MapIndex>> {
        call.path_part("map_index").map_or(Ok(self.map_index), |_| call.number("map_index").map(Some))
    }

    /// The one instance that the request names.
    pub async fn row(&self, call: &Call) -> Result<Row> {
        let instance = (call.task_id(), self.given(call)?.unwrap_or(UNMAPPED));
        row(call, &call.run_key().await?, &instance).await
    }
}

pub async fn row(call: &Call, key: &RunKey, instance: &InstanceKey) -> Result<Row> {
    let look = |run: &Run| {
        let (task_id, map_index) = instance;
        tasks::index_of(run.graph(), task_id)?;
        Row::at(run, std::slice::from_ref(instance)).pop().ok_or_else(|| match *map_index {
            UNMAPPED => ApiError::not_found(format!("The task '{task_id}' is mapped, so give a map_index.")),
            _ => ApiError::not_found(format!(
                "The task '{task_id}' has no instance with map index {map_index}."
            )),
        })
    };
    call.engine().read_run_by_key(key, look).await?
}

/// Pairs each row with the version of its run's DAG.
pub async fn with_versions<T: AsRef<Row>>(call: &Call, mut page: Page<T>) -> Result<Page<(T, DagVersion)>> {
    let rows = std::mem::take(&mut page.rows);
    let versions =
        versions_of(call.engine(), rows.iter().map(|row| &row.as_ref().run.info).collect()).await?;
    Ok(page.with_rows(rows.into_iter().zip(versions).collect()))
}

pub async fn version(call: &Call, row: &Row) -> Result<DagVersion> {
    Ok(versions_of(call.engine(), vec![&row.run.info]).await?.remove(0))
}

pub async fn show_all(call: &Call, page: Page<Row>) -> Result<Page<TaskInstance>> {
    Ok(with_versions(call, page).await?.map(|(row, version)| TaskInstance::of(&row, version)))
}

/// A page of what `look` finds in the run that the path names or, with wildcards, in every run that matches.
pub async fn search<T: Listed>(
    call: &Call,
    listing: &Listing<T>,
    only_unfinished_runs: bool,
    look: impl Fn(&Run) -> Vec<T> + Sync,
) -> Result<Page<T>> {
    let (engine, look) = (call.engine(), &look);
    if call.selected("dag_id").and(call.selected("dag_run_id")).is_some() {
        return Ok(listing.page(engine.read_run_by_key(&call.run_key().await?, look).await?));
    }
    let states = listing.allowed("state");
    let is_live = only_unfinished_runs
        || (!states.is_empty() && states.iter().all(|state| LIVE_STATES.contains(state)));
    let states = if is_live { vec![RunState::Queued, RunState::Running] } else { Vec::new() };
    let filter = RunFilter { states, ..narrowed(call, listing).await? };
    // Reading a run's journal is the costly part, so what its summary can rule out is ruled out first.
    let may_match = |RunSummary { info, .. }: &RunSummary| {
        future::ready(
            call.selected("dag_run_id").is_none_or(|run_id| run_id == info.run_id.as_str())
                && listing.admits(&["dag_id", "dag_ids"], &info.dag_id.as_str().into())
                && listing.admits(&["run_id", "run_ids"], &info.run_id.as_str().into())
                && listing.admits(&["logical_date"], &info.logical_date.into()),
        )
    };
    let read = |run: RunSummary| async move {
        match engine.read_run_by_key(&run.info.key, look).await {
            Err(Error::NotFound(_)) => Ok(Vec::new()),
            rows => rows,
        }
    };
    let found = engine.scan_runs(filter).try_filter(may_match).map_ok(read).try_buffered(AT_ONCE);
    listing.page_of(found.map_ok(|rows| stream::iter(rows).map(Ok::<_, Error>)).try_flatten().boxed()).await
}

async fn get_task_instances(call: Call, listing: Listing<Row>) -> Result<Page<TaskInstance>> {
    show_all(&call, search(&call, &listing, false, |run| Row::all(run, None)).await?).await
}

async fn get_task_instances_batch(call: Call, Batch(listing): Batch<Row>) -> Result<Page<TaskInstance>> {
    get_task_instances(call, listing).await
}

async fn get_mapped_task_instances(call: Call, listing: Listing<Row>) -> Result<Page<TaskInstance>> {
    let task_id = call.task_id();
    let look = |run: &Run| match run.graph().length(tasks::index_of(run.graph(), &task_id)?) {
        Some(_) => Ok(Row::all(run, Some(&task_id))),
        None => Err(ApiError::not_found(format!("The task '{task_id}' is not mapped."))),
    };
    let rows = call.engine().read_run_by_key(&call.run_key().await?, look).await??;
    show_all(&call, listing.page(rows.into_iter().filter(|row| row.map_index != UNMAPPED))).await
}

pub async fn get_task_instance(call: Call, index: Index) -> Result<TaskInstance> {
    let row = index.row(&call).await?;
    let mut instance = TaskInstance::of(&row, version(&call, &row).await?);
    let task = (row.def().task_id.as_str(), row.map_index);
    instance.rendered_fields =
        call.engine().rendered_fields(&row.run.info.key, task, row.instance.try_number).await?.into();
    Ok(instance)
}

async fn get_task_instance_tries(call: Call, index: Index) -> Result<Page<TaskTry>> {
    let row = index.row(&call).await?;
    let version = version(&call, &row).await?;
    Ok(Page::whole(row.instance.tries()).map(|attempt| TaskTry::of(&row, attempt, version.clone())))
}

async fn get_task_instance_try(call: Call, index: Index) -> Result<TaskTry> {
    let (row, number) = (index.row(&call).await?, call.number::<u32>("task_try_number")?);
    let version = version(&call, &row).await?;
    match row.instance.tries().into_iter().find(|attempt| attempt.number == number) {
        Some(attempt) => Ok(TaskTry::of(&row, attempt, version)),
        None if number == row.instance.try_number => Ok(TaskTry::current(&row, version)),
        None => Err(no_such_try(&row, number)),
    }
}

pub fn no_such_try(row: &Row, number: u32) -> ApiError {
    let (task_id, latest) = (&row.def().task_id, row.instance.try_number);
    ApiError::not_found(format!("The task '{task_id}' has no try {number}. It has had {latest}."))
}

#[derive(Serialize, ToSchema)]
struct Dependencies {
    dependencies: Vec<Dependency>,
}

#[derive(Serialize, ToSchema)]
struct Dependency {
    name: String,
    reason: String,
}

async fn get_task_instance_dependencies(call: Call, index: Index) -> Result<Dependencies> {
    let row = index.row(&call).await?;
    let mut dependencies = Vec::new();
    if !row.instance.state.is_finished() && row.instance.turn.is_none() {
        let why = call.engine().why_task(&row.run.info.key, &row.key()).await?;
        dependencies.push(Dependency { name: why.code, reason: why.reason });
    }
    Ok(Dependencies { dependencies })
}

#[derive(Serialize, ToSchema)]
struct ExtraLinks {
    extra_links: BTreeMap<String, Option<String>>,
    total_entries: usize,
}

async fn get_extra_links(call: Call, index: Index) -> Result<ExtraLinks> {
    let row = index.row(&call).await?;
    let mut extra_links = BTreeMap::new();
    for (name, key) in tasks::links(row.def()) {
        let url = match xcom(&row.instance, &key) {
            Some(link) => call.engine().xcom_value(&link.value).await?.read().ok(),
            None => None,
        };
        extra_links.insert(name, url);
    }
    Ok(ExtraLinks { total_entries: extra_links.len(), extra_links })
}

/// A run, and with `past` or `future` those of its DAG with earlier or later logical dates.
async fn with_neighbours(call: &Call, key: RunKey, past: bool, future: bool) -> Result<Vec<RunKey>> {
    if !past && !future {
        return Ok(vec![key]);
    }
    let (dag_id, date) = call
        .engine()
        .read_run_by_key(&key, |run| (run.info().dag_id.clone(), run.info().logical_date))
        .await?;
    if date.is_none() {
        return Err(ApiError::bad_request(
            "include_past and include_future need a run that has a logical date.",
        ));
    }
    let keys = call.engine().run_keys_between(&dag_id, date.filter(|_| !past), date.filter(|_| !future));
    Ok(keys.try_collect::<Vec<_>>().await?.into_iter().rev().collect())
}

async fn rows_at(call: &Call, key: &RunKey, instances: &[InstanceKey]) -> Result<Vec<Row>> {
    Ok(call.engine().read_run_by_key(key, |run| Row::at(run, instances)).await?)
}
