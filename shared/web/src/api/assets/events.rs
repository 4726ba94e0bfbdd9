//! The updates of assets, and those that DAGs have queued but not yet run on.

use std::collections::BTreeMap;

use leeward_core::ids::{AssetName, DagId, MapIndex, UNMAPPED};
use leeward_core::turn;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{asset_id, numbered};
use crate::api::dags::display_name;
use crate::api::runs::RUN;
use crate::api::{OPERATOR, Unsupported, VIEWER};
use crate::error::{ApiError, Result};
use crate::http::Kind::{self, Integer, Text};
use crate::http::Use::{Is, Pattern, Range, Sort};
use crate::http::{
    Body, Call, Fields, Instant, Listed, Listing, NoContent, Object, Page, Plural, Routes, query,
};

pub fn routes(routes: &mut Routes) {
    routes.add("GET assets/events", VIEWER, get_asset_events);
    routes.add("POST assets/events", OPERATOR, create_asset_event);
    routes.add(&format!("GET {RUN}/upstreamAssetEvents"), VIEWER, get_upstream_asset_events);
    routes.add("GET assets/{asset_id}/queuedEvents", VIEWER, get_queued_events);
    routes.add("GET dags/{dag_id}/assets/queuedEvents", VIEWER, get_queued_events);
    routes.add("GET dags/{dag_id}/assets/{asset_id}/queuedEvents", VIEWER, get_queued_event);
    for owner in ["assets/{asset_id}", "dags/{dag_id}/assets", "dags/{dag_id}/assets/{asset_id}"] {
        routes.add(&format!("DELETE {owner}/queuedEvents"), OPERATOR, delete_queued_events);
    }
}

#[derive(Serialize, ToSchema)]
struct AssetEvent {
    id: u64,
    asset_id: u64,
    uri: String,
    name: String,
    extra: Object,
    source_task_id: Option<String>,
    source_dag_id: Option<String>,
    source_run_id: Option<String>,
    source_map_index: MapIndex,
    /// Not recorded, so always empty. A run's `upstreamAssetEvents` gives the link.
    created_dagruns: Vec<Object>,
    timestamp: Instant,
}

impl Plural for AssetEvent {
    const PLURAL: &str = "asset_events";
}

impl From<turn::AssetEvent> for AssetEvent {
    fn from(event: turn::AssetEvent) -> Self {
        let source = event.source.as_ref();
        Self {
            id: event.id,
            asset_id: asset_id(&event.asset),
            name: event.asset.to_string(),
            source_task_id: source.map(|source| source.task_id.to_string()),
            source_dag_id: source.map(|source| source.dag_id.to_string()),
            source_run_id: source.map(|source| source.run_id.to_string()),
            source_map_index: source.map_or(UNMAPPED, |source| source.map_index),
            created_dagruns: Vec::new(),
            timestamp: event.at.into(),
            uri: event.uri,
            extra: event.extra.into(),
        }
    }
}

impl Listed for AssetEvent {
    const ORDER: &[&str] = &["timestamp"];

    fn fields() -> Fields<Self> {
        Fields::<Self>::new()
            .with("timestamp", &[Sort, Range(Kind::Time)], |event| event.timestamp.into())
            .with("name", &[Pattern], |event| (&event.name).into())
            .with("source_dag_id", &[Sort, Is(Text)], |event| event.source_dag_id.as_ref().into())
            .with("source_task_id", &[Sort, Is(Text)], |event| event.source_task_id.as_ref().into())
            .with("source_run_id", &[Sort, Is(Text)], |event| event.source_run_id.as_ref().into())
            .with("source_map_index", &[Sort, Is(Integer)], |event| event.source_map_index.into())
    }
}

query! {
    struct OfAsset { asset_id: Option<i64> }
}

async fn get_asset_events(
    call: Call,
    (of, listing): (OfAsset, Listing<AssetEvent>),
) -> Result<Page<AssetEvent>> {
    let name = match of.asset_id {
        Some(id) => Some(numbered(&call, id.cast_unsigned(), false).await?.asset.name),
        None => None,
    };
    listing
        .page_of(futures::TryStreamExt::map_ok(
            call.engine().asset_events(name.as_ref(), false),
            AssetEvent::from,
        ))
        .await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewAssetEvent {
    asset_id: u64,
    extra: Option<Object>,
    #[serde(default, rename = "partition_key")]
    _partition_key: Unsupported,
    #[serde(default, rename = "access_control")]
    _access_control: Unsupported,
}

async fn create_asset_event(call: Call, Body(new): Body<NewAssetEvent>) -> Result<AssetEvent> {
    let asset = numbered(&call, new.asset_id, false).await?.asset;
    call.remark("asset", &asset.name);
    Ok(call.engine().post_asset_event(&asset, new.extra.map(|extra| extra.0)).await?.into())
}

async fn get_upstream_asset_events(call: Call, (): ()) -> Result<Page<AssetEvent>> {
    let events =
        call.engine().read_run_by_key(&call.run_key().await?, |run| run.info().asset_events.clone()).await?;
    Ok(Page::whole(events).map(AssetEvent::from))
}

#[derive(Serialize, ToSchema)]
struct QueuedEvent {
    dag_id: String,
    asset_id: u64,
    created_at: Instant,
    dag_display_name: String,
    #[serde(skip)]
    asset: AssetName,
}

impl Plural for QueuedEvent {
    const PLURAL: &str = "queued_events";
}

query! {
    struct Age { before: Option<Instant> }
}

/// One row for each DAG and asset, dated by its first event, of the DAG or asset or both that the path names.
async fn queued(call: &Call, age: Age) -> Result<Vec<QueuedEvent>> {
    let asset = match call.path_part("asset_id") {
        Some(_) => Some(numbered(call, call.number("asset_id")?, false).await?),
        None => None,
    };
    let dags: Vec<DagId> = match (call.path_part("dag_id"), &asset) {
        (None, Some(known)) => known.consumers.clone(),
        _ => vec![call.dag_id()],
    };
    let mut rows = BTreeMap::new();
    for dag_id in dags {
        let dag = call.engine().dag(&dag_id).await?;
        let events: Vec<_> =
            call.engine().read_dag(&dag_id, |dag| dag.queued_events().cloned().collect()).await?;
        for event in events
            .into_iter()
            .filter(|event| asset.as_ref().is_none_or(|known| known.asset.name == event.asset))
        {
            rows.entry((dag_id.clone(), event.asset.clone())).or_insert_with(|| QueuedEvent {
                dag_id: dag_id.to_string(),
                asset_id: asset_id(&event.asset),
                created_at: event.at.into(),
                dag_display_name: display_name(&dag).to_owned(),
                asset: event.asset,
            });
        }
    }
    Ok(rows.into_values().filter(|row| age.before.is_none_or(|before| row.created_at < before)).collect())
}

fn none_queued() -> ApiError {
    ApiError::not_found("No such event is queued.")
}

async fn get_queued_events(call: Call, age: Age) -> Result<Page<QueuedEvent>> {
    queued(&call, age).await.map(Page::whole)
}

async fn get_queued_event(call: Call, age: Age) -> Result<QueuedEvent> {
    queued(&call, age).await?.pop().ok_or_else(none_queued)
}

async fn delete_queued_events(call: Call, age: Age) -> Result<NoContent> {
    let rows = queued(&call, age).await?;
    rows.first().ok_or_else(none_queued)?;
    for row in rows {
        call.engine().drop_queued_events(&row.dag_id.into(), Some(&row.asset)).await?;
    }
    Ok(NoContent)
}
