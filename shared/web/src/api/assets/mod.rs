//! Assets and their aliases.

mod events;

use std::collections::BTreeSet;

use leeward_core::ids::{DagId, TaskId};
use leeward_core::model;
use leeward_core::time::Time;
use leeward_engine::service::KnownAsset;
pub use leeward_engine::service::asset_number as asset_id;
use serde::Serialize;
use utoipa::ToSchema;

use super::runs::{self, DagRun, Trigger};
use super::{OPERATOR, VIEWER};
use crate::error::{ApiError, Result};
use crate::http::Kind::Text;
use crate::http::Use::{Is, Pattern, Sort};
use crate::http::{Body, Call, Fields, Instant, Listed, Listing, Object, Page, Plural, Routes, query};

pub fn routes(routes: &mut Routes) {
    routes.add("GET assets", VIEWER, get_assets);
    routes.add("GET assets/aliases", VIEWER, get_asset_aliases);
    routes.add("GET assets/aliases/{asset_alias_id}", VIEWER, get_asset_alias);
    routes.add("GET assets/{asset_id}", VIEWER, get_asset);
    routes.add("POST assets/{asset_id}/materialize", OPERATOR, materialize_asset);
    events::routes(routes);
}

async fn numbered(call: &Call, id: u64, is_alias: bool) -> Result<KnownAsset> {
    let mut assets = call.engine().assets().await?.into_iter();
    let found = assets.find(|known| asset_id(&known.asset.name) == id && known.asset.is_alias == is_alias);
    found.ok_or_else(|| {
        ApiError::not_found(format!("There is no {} {id}.", if is_alias { "asset alias" } else { "asset" }))
    })
}

#[derive(Serialize, ToSchema)]
struct Alias {
    id: u64,
    name: String,
    group: String,
}

impl Plural for Alias {
    const PLURAL: &str = "asset_aliases";
}

impl From<model::Asset> for Alias {
    fn from(alias: model::Asset) -> Self {
        Self { id: asset_id(&alias.name), name: alias.name.to_string(), group: alias.group }
    }
}

#[derive(Serialize, ToSchema)]
struct AssetUse {
    dag_id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    task_id: Option<String>,
    created_at: Instant,
    updated_at: Instant,
}

#[derive(Serialize, ToSchema)]
struct LastEvent {
    id: u64,
    timestamp: Instant,
}

#[derive(Serialize, ToSchema)]
struct Asset {
    id: u64,
    name: String,
    uri: String,
    group: String,
    extra: Object,
    /// Not recorded: this and the other such times are the last event's, or else the epoch.
    created_at: Instant,
    updated_at: Instant,
    scheduled_dags: Vec<AssetUse>,
    producing_tasks: Vec<AssetUse>,
    consuming_tasks: Vec<AssetUse>,
    /// Those of the last event.
    aliases: Vec<Alias>,
    watchers: Vec<Object>,
    last_asset_event: Option<LastEvent>,
}

impl Plural for Asset {
    const PLURAL: &str = "assets";
}

impl From<KnownAsset> for Asset {
    fn from(KnownAsset { asset, producers, readers, consumers, last_event }: KnownAsset) -> Self {
        let at = Instant(last_event.as_ref().map_or(Time::UNIX_EPOCH, |event| event.at));
        let by = |dag_id: DagId, task_id| AssetUse {
            dag_id: dag_id.to_string(),
            task_id,
            created_at: at,
            updated_at: at,
        };
        let by_task = |(dag_id, task_id): (DagId, TaskId)| by(dag_id, Some(task_id.to_string()));
        let aliases = last_event.iter().flat_map(|event| event.aliases.clone());
        Self {
            id: asset_id(&asset.name),
            name: asset.name.to_string(),
            uri: asset.uri,
            group: asset.group,
            extra: asset.extra.into(),
            created_at: at,
            updated_at: at,
            scheduled_dags: consumers.into_iter().map(|dag_id| by(dag_id, None)).collect(),
            producing_tasks: producers.into_iter().map(by_task).collect(),
            consuming_tasks: readers.into_iter().map(by_task).collect(),
            aliases: aliases.map(|name| model::Asset { name, ..model::Asset::default() }.into()).collect(),
            watchers: Vec::new(),
            last_asset_event: last_event.map(|event| LastEvent { id: event.id, timestamp: at }),
        }
    }
}

impl Listed for KnownAsset {
    const ORDER: &[&str] = &["name"];

    fn fields() -> Fields<Self> {
        Fields::<Self>::new()
            .with("id", &[Sort], |known| asset_id(&known.asset.name).into())
            .with("name", &[Sort, Pattern], |known| known.asset.name.as_str().into())
            .with("uri", &[Sort, Pattern], |known| (&known.asset.uri).into())
            .with("updated_at", &[Sort], |known| known.last_event.as_ref().map(|event| event.at).into())
            .with("dag_ids", &[Is(Text)], |known| {
                let tasks = known.producers.iter().chain(&known.readers);
                tasks.map(|(dag_id, _)| dag_id).chain(&known.consumers).map(DagId::as_str).collect()
            })
    }
}

query! {
    struct Activity { only_active: Option<bool> }
}

/// An asset is active while a DAG names it, or the alias that it was last updated through.
async fn get_assets(call: Call, (activity, listing): (Activity, Listing<KnownAsset>)) -> Result<Page<Asset>> {
    let (aliases, mut assets): (Vec<_>, Vec<_>) =
        call.engine().assets().await?.into_iter().partition(|known| known.asset.is_alias);
    let aliases: BTreeSet<_> = aliases.iter().map(|alias| &alias.asset.name).collect();
    assets.retain(|known| {
        let is_named =
            !(known.producers.is_empty() && known.readers.is_empty() && known.consumers.is_empty());
        let is_aliased =
            known.last_event.iter().flat_map(|event| &event.aliases).any(|alias| aliases.contains(alias));
        is_named || is_aliased || activity.only_active == Some(false)
    });
    Ok(listing.page(assets).map(Asset::from))
}

async fn get_asset(call: Call, (): ()) -> Result<Asset> {
    numbered(&call, call.number("asset_id")?, false).await.map(Asset::from)
}

async fn get_asset_aliases(call: Call, listing: Listing<KnownAsset>) -> Result<Page<Alias>> {
    let aliases = call.engine().assets().await?.into_iter().filter(|known| known.asset.is_alias);
    Ok(listing.page(aliases).map(|known| known.asset.into()))
}

async fn get_asset_alias(call: Call, (): ()) -> Result<Alias> {
    Ok(numbered(&call, call.number("asset_alias_id")?, true).await?.asset.into())
}

/// Triggers the one DAG that produces the asset.
async fn materialize_asset(call: Call, Body(body): Body<Trigger>) -> Result<DagRun> {
    let KnownAsset { asset, producers, .. } = numbered(&call, call.number("asset_id")?, false).await?;
    let dags: BTreeSet<_> = producers.iter().map(|(dag_id, _)| dag_id.as_str()).collect();
    match Vec::from_iter(dags).as_slice() {
        [dag_id] => runs::trigger(&call, &(*dag_id).into(), body).await,
        [] => Err(ApiError::not_found(format!("No DAG produces the asset '{}'.", asset.name))),
        dags => Err(ApiError::conflict(format!(
            "Several DAGs produce '{}', so trigger one: {}.",
            asset.name,
            dags.join(", ")
        ))),
    }
}
