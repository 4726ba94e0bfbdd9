//! Listing, pausing and deleting DAGs.

mod versions;
mod view;

use std::collections::BTreeSet;
use std::sync::Arc;

use futures::{StreamExt, stream};
use leeward_core::dag::DagSummary;
use leeward_core::ids::DagId;
use leeward_core::model::Graph;
use leeward_core::state::RunState;
use leeward_core::summary::RunSummary;
use leeward_engine::service::RunFilter;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub use self::versions::versions_of;
pub use self::view::{BUNDLE, DagVersion, display_name, params};
use self::view::{Dag, DagDetails};
use super::runs::RUN_STATE;
use super::{OPERATOR, UpdateMask, VIEWER};
use crate::error::{ApiError, Result};
use crate::http::Kind::{self, Bool, Text};
use crate::http::Use::{Is, Pattern, Range, Search, Sort};
use crate::http::{Any, Body, Call, Cell, Fields, Listed, Listing, Page, Plural, Routes, query};

/// How many reads or changes of one request go to the store at a time.
pub const AT_ONCE: usize = 16;

pub fn routes(routes: &mut Routes) {
    routes.add("GET dags", VIEWER, get_dags).and_v1();
    routes.add("PATCH dags", OPERATOR, patch_dags).and_v1();
    routes.add("GET dags/{dag_id}", VIEWER, get_dag).and_v1();
    routes.add("PATCH dags/{dag_id}", OPERATOR, patch_dag).and_v1();
    routes.add("DELETE dags/{dag_id}", OPERATOR, delete_dag).and_v1();
    routes.add("GET dags/{dag_id}/details", VIEWER, get_dag_details).and_v1();
    routes.add("GET dagTags", VIEWER, get_dag_tags);
    routes.add("GET dagStats", VIEWER, get_dag_stats);
    versions::routes(routes);
}

pub async fn latest_graph(call: &Call) -> Result<Arc<Graph>> {
    Ok(call.engine().dag_with_graph(&call.dag_id()).await?.1)
}

/// The DAG in the path or, for the wildcard, all of them.
pub async fn selected(call: &Call) -> Result<Vec<DagSummary>> {
    Ok(match call.selected("dag_id") {
        Some(_) => vec![call.engine().dag(&call.dag_id()).await?],
        None => call.engine().dags().await?,
    })
}

struct Row {
    dag: DagSummary,
    is_broken: bool,
    /// Read only when a filter or the order needs it.
    last_run: Option<RunSummary>,
}

const OF_LAST_RUN: &[&str] = &[
    "last_dag_run_state",
    "dag_run_state",
    "last_run_state",
    "dag_run_start_date",
    "dag_run_end_date",
    "last_run_start_date",
];

impl Row {
    fn last_state(&self) -> Cell<'_> {
        self.last_run.as_ref().map(|run| <&str>::from(run.state)).into()
    }

    fn last_start(&self) -> Cell<'_> {
        self.last_run.as_ref().and_then(|run| run.started_at).into()
    }
}

impl Listed for Row {
    const ORDER: &[&str] = &["dag_id"];

    fn fields() -> Fields<Self> {
        Fields::<Self>::new()
            .with("dag_id", &[Sort, Pattern], |row| row.dag.card.dag_id.as_str().into())
            .with("dag_display_name", &[Sort, Pattern], |row| display_name(&row.dag).into())
            .with("tags", &[Is(Text)], |row| row.dag.card.tags.iter().collect())
            .with("owners", &[Search], |row| row.dag.card.owners.iter().collect())
            .with("paused", &[Is(Bool)], |row| row.dag.paused.into())
            .with("has_import_errors", &[Is(Bool)], |row| row.is_broken.into())
            .with("bundle_name", &[Is(Text)], |_| BUNDLE.into())
            .with("timetable_type", &[Is(Text)], |row| row.dag.card.timetable.schedule.class_name().into())
            .with("has_asset_schedule", &[Is(Bool)], |row| row.dag.card.assets.is_some().into())
            .with("asset_dependency", &[Search], |row| {
                let assets = row.dag.card.assets.iter().flat_map(|condition| condition.assets());
                assets.flat_map(|asset| [asset.name.as_str(), &asset.uri]).collect()
            })
            .with("next_dagrun", &[Sort], |row| row.dag.next.map(|slot| slot.interval.start).into())
            .with("last_dag_run_state", &[Is(RUN_STATE)], Row::last_state)
            .with("dag_run_state", &[Is(RUN_STATE)], Row::last_state)
            .with("last_run_state", &[Sort], Row::last_state)
            .with("dag_run_start_date", &[Range(Kind::Time)], Row::last_start)
            .with("last_run_start_date", &[Sort], Row::last_start)
            .with("dag_run_end_date", &[Range(Kind::Time)], |row| {
                row.last_run.as_ref().and_then(|run| run.ended_at).into()
            })
    }
}

query! {
    struct DagOptions { exclude_stale: Option<bool>, tags_match_mode: Option<String> }
}

fn runs_of(dag_id: &DagId, states: &[RunState]) -> RunFilter {
    RunFilter { dag_id: Some(dag_id.clone()), states: states.to_vec(), ..RunFilter::default() }
}

async fn broken_files(call: &Call) -> Result<BTreeSet<String>> {
    Ok(call.engine().project().await?.broken.into_iter().map(|broken| broken.file).collect())
}

async fn matching(call: &Call, options: DagOptions, listing: &Listing<Row>) -> Result<Page<Row>> {
    let required_tags = match options.tags_match_mode.as_deref() {
        None | Some("any") => Vec::new(),
        Some("all") => listing.allowed("tags"),
        Some(_) => return Err(ApiError::invalid("query", "tags_match_mode", "Expected any or all.")),
    };
    let (mut dags, broken) = (call.engine().dags().await?, broken_files(call).await?);
    dags.retain(|dag| !dag.stale || options.exclude_stale == Some(false));
    dags.retain(|dag| required_tags.iter().all(|required| dag.card.tags.iter().any(|tag| tag == required)));
    let (broken, needs_run) = (&broken, listing.uses(OF_LAST_RUN));
    let row = |dag: DagSummary| async move {
        let mut last_run = None;
        if needs_run {
            last_run = call.engine().first_runs(runs_of(&dag.card.dag_id, &[]), 1).await?.pop();
        }
        Ok::<_, ApiError>(Row { is_broken: broken.contains(&dag.card.file), dag, last_run })
    };
    listing.page_of(stream::iter(dags).map(row).buffered(AT_ONCE)).await
}

async fn get_dags(call: Call, (options, listing): (DagOptions, Listing<Row>)) -> Result<Page<Dag>> {
    Ok(matching(&call, options, &listing).await?.map(|row| Dag::of(&row.dag, row.is_broken)))
}

async fn show(call: &Call, dag: &DagSummary) -> Result<Dag> {
    Ok(Dag::of(dag, broken_files(call).await?.contains(&dag.card.file)))
}

async fn get_dag(call: Call, (): ()) -> Result<Dag> {
    show(&call, &call.engine().dag(&call.dag_id()).await?).await
}

async fn get_dag_details(call: Call, (): ()) -> Result<DagDetails> {
    let (dag, graph) = call.engine().dag_with_graph(&call.dag_id()).await?;
    let active =
        call.engine().count_runs(&runs_of(&dag.card.dag_id, &[RunState::Queued, RunState::Running])).await?;
    Ok(DagDetails::of(show(&call, &dag).await?, &dag, &graph.def, active))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct DagChange {
    is_paused: bool,
}

type Pause = (UpdateMask, Body<DagChange>);

async fn patch_dag(call: Call, (mask, Body(change)): Pause) -> Result<Dag> {
    mask.check("is_paused")?;
    show(&call, &call.engine().set_paused(&call.dag_id(), change.is_paused).await?).await
}

/// Changes one page of the DAGs that match.
async fn patch_dags(call: Call, input: (Pause, (DagOptions, Listing<Row>))) -> Result<Page<Dag>> {
    let ((mask, Body(change)), (options, listing)) = input;
    mask.check("is_paused")?;
    if listing.filters_only(&[]) {
        return Err(ApiError::bad_request("Say which DAGs to change. dag_id_pattern=~ means all of them."));
    }
    let page = matching(&call, options, &listing).await?;
    let mut changed = Vec::new();
    for row in &page.rows {
        changed.push(Dag::of(
            &call.engine().set_paused(&row.dag.card.dag_id, change.is_paused).await?,
            row.is_broken,
        ));
    }
    call.remark("dag_ids", page.rows.iter().map(|row| &row.dag.card.dag_id).collect::<Vec<_>>());
    Ok(page.with_rows(changed))
}

async fn delete_dag(call: Call, (): ()) -> Result<Any> {
    call.engine().delete_dag(&call.dag_id()).await?;
    Ok(Any::default())
}

#[derive(Serialize, ToSchema)]
struct TagName(String);

impl Plural for TagName {
    const PLURAL: &str = "tags";
}

impl Listed for TagName {
    const ORDER: &[&str] = &["name"];

    fn fields() -> Fields<Self> {
        Fields::<Self>::new().with("name", &[Sort], |tag| (&tag.0).into()).with(
            "tag_name",
            &[Pattern],
            |tag| (&tag.0).into(),
        )
    }
}

async fn get_dag_tags(call: Call, listing: Listing<TagName>) -> Result<Page<TagName>> {
    let dags = call.engine().dags().await?.into_iter().filter(|dag| !dag.stale);
    Ok(listing.page(dags.flat_map(|dag| dag.card.tags).collect::<BTreeSet<_>>().into_iter().map(TagName)))
}

#[derive(Serialize, ToSchema)]
struct DagStats {
    dag_id: String,
    dag_display_name: String,
    stats: Vec<StateCount>,
}

#[derive(Serialize, ToSchema)]
struct StateCount {
    state: &'static str,
    count: usize,
}

impl Plural for DagStats {
    const PLURAL: &str = "dags";
}

query! {
    struct StatsQuery { dag_ids: Vec<String> }
}

async fn get_dag_stats(call: Call, query: StatsQuery) -> Result<Page<DagStats>> {
    let (engine, mut dags) = (call.engine(), call.engine().dags().await?);
    let wanted: BTreeSet<_> = query.dag_ids.iter().flat_map(|ids| ids.split(',')).collect();
    dags.retain(|dag| wanted.is_empty() || wanted.contains(dag.card.dag_id.as_str()));
    let counts = engine.run_counts(dags.iter().map(|dag| dag.card.dag_id.clone()).collect()).await?;
    let stats = dags.iter().zip(counts).map(|(dag, counts)| DagStats {
        dag_id: dag.card.dag_id.to_string(),
        dag_display_name: display_name(dag).to_owned(),
        stats: counts.map(|(state, count)| StateCount { state: state.into(), count }).into(),
    });
    Ok(Page::whole(stats.collect()))
}
