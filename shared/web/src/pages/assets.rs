//! Assets, their events, and the graph of the DAGs that update them and that they start.

use std::collections::{BTreeSet, HashMap};

use axum::extract::{Path, Query, State};
use indexmap::IndexSet;
use leeward_core::ids::DagId;
use leeward_core::turn::AssetEvent;
use leeward_engine::service::{KnownAsset, asset_number};
use serde_json::{Value, json};

use super::drawing::diagram::{LONGEST_TITLE, Links, Node};
use super::graph::{Face, lay_out};
use super::listing::{Paging, ROWS, Search};
use super::{View, rows, text};
use crate::App;
use crate::error::{ApiError, Result};

fn producers(known: &KnownAsset) -> BTreeSet<&DagId> {
    known.producers.iter().map(|(dag_id, _)| dag_id).collect()
}

fn row(known: &KnownAsset) -> Value {
    json!({
        "number": asset_number(&known.asset.name),
        "name": known.asset.name,
        "uri": known.asset.uri,
        "is_alias": known.asset.is_alias,
        "producers": producers(known),
        "consumers": known.consumers.iter().collect::<BTreeSet<_>>(),
        "updated_at": known.last_event.as_ref().map(|event| event.at),
    })
}

pub fn event_row(event: &AssetEvent) -> Value {
    let extra = event.extra.as_ref().filter(|extra| extra.text() != "{}");
    json!({
        "number": asset_number(&event.asset),
        "asset": event.asset,
        "at": event.at,
        "source": event.source,
        "extra": extra.map(|extra| text::shorten(&rows::shown(extra.text()), 1000)),
    })
}

pub async fn list(
    State(app): State<App>,
    Query(search): Query<Search>,
    Query(paging): Query<Paging>,
) -> Result<View> {
    let assets = app.engine.assets().await?;
    let found =
        assets.iter().filter(|known| search.finds(&known.asset.name) || search.finds(&known.asset.uri));
    let data = json!({"list": paging.of(ROWS, found).map(row), "search": search.search});
    Ok(View::new("assets/list.html", data).watchful(false))
}

pub async fn graph(State(app): State<App>, Query(search): Query<Search>) -> Result<View> {
    let assets = app.engine.assets().await?;
    let found: Vec<_> = assets.iter().filter(|known| search.finds(&known.asset.name)).collect();
    Ok(View::new("assets/graph.html", json!({"graph": draw(&found).await?, "search": search.search})))
}

pub async fn asset(
    State(app): State<App>,
    Path(number): Path<u64>,
    Query(paging): Query<Paging>,
) -> Result<View> {
    let assets = app.engine.assets().await?;
    let known = assets.iter().find(|known| asset_number(&known.asset.name) == number);
    let known = known.ok_or_else(|| ApiError::not_found("No DAG names this asset, and it has no events."))?;
    let events = paging.of_stream(app.engine.asset_events(Some(&known.asset.name), true)).await?;
    let data = json!({"asset": row(known), "graph": draw(&[known]).await?, "list": events.map(|event| event_row(&event))});
    Ok(View::new("assets/asset.html", data).watchful(false))
}

/// The assets come first among the boxes, and then the DAGs.
async fn draw(assets: &[&KnownAsset]) -> Result<Value> {
    let (mut dags, mut links) = (IndexSet::new(), Links::new());
    for (index, known) in assets.iter().enumerate() {
        let mut node_of = |dag_id| assets.len() + dags.insert_full(dag_id).0;
        links.extend(producers(known).into_iter().map(|dag_id| ((node_of(dag_id), index), None)));
        links.extend(known.consumers.iter().map(|dag_id| ((index, node_of(dag_id)), None)));
    }
    let numbers: HashMap<_, _> =
        assets.iter().map(|known| (&known.asset.name, asset_number(&known.asset.name).to_string())).collect();
    let face = |id, detail: &str, icon, link| Face {
        id,
        title: text::shorten(id, LONGEST_TITLE),
        detail: detail.to_owned(),
        class: icon,
        icon,
        link,
        ..Face::default()
    };
    let asset_faces = assets.iter().map(|KnownAsset { asset, .. }| {
        face(
            &asset.name,
            if asset.is_alias { "alias" } else { "asset" },
            "asset",
            vec!["assets", &numbers[&asset.name]],
        )
    });
    let faces: Vec<_> = asset_faces
        .chain(dags.iter().map(|dag_id| face(dag_id, "DAG", "stack", vec!["dags", dag_id])))
        .collect();
    let nodes = faces.iter().map(|face| Node { parent: None, letters: face.title.chars().count() }).collect();
    Ok(json!({"diagram": lay_out(nodes, links).await?, "faces": faces}))
}
