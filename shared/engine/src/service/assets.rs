//! Assets, and the record of their updates.

use std::collections::BTreeMap;

use futures::stream::BoxStream;
use leeward_core::dag::Dag;
use leeward_core::ids::{AssetName, DagId, TaskId, digest};
use leeward_core::json::Json;
use leeward_core::machine::{DagNews, Machine};
use leeward_core::model::Asset;
use leeward_core::turn::AssetEvent;

use crate::keys::{self, Address};
use crate::ports::{Key, Query};
use crate::{Engine, Error, Result};

/// An event rides in the launches of the runs that it starts.
const EVENT_BYTES: usize = 16 * 1024;

/// An asset or alias that a DAG names, or that has had an event.
#[derive(Clone, Debug, Default)]
pub struct KnownAsset {
    pub asset: Asset,
    pub producers: Vec<(DagId, TaskId)>,
    /// The tasks that have it as an inlet.
    pub readers: Vec<(DagId, TaskId)>,
    /// The DAGs that it starts.
    pub consumers: Vec<DagId>,
    pub last_event: Option<AssetEvent>,
}

/// Airflow's API knows an asset by a number.
pub fn asset_number(name: &AssetName) -> u64 {
    digest(&["asset", name])
}

pub(crate) fn check_event_size(asset: &Asset, extra: Option<&Json>) -> Result<()> {
    if asset.name.len() + asset.uri.len() + extra.map_or(0, |extra| extra.text().len()) > EVENT_BYTES {
        return Err(Error::Invalid("an asset event, with its extra, is limited to 16 KiB".to_owned()));
    }
    Ok(())
}

impl Engine {
    /// In the order of their names.
    pub async fn assets(&self) -> Result<Vec<KnownAsset>> {
        fn entry<'a>(known: &'a mut BTreeMap<AssetName, KnownAsset>, asset: &Asset) -> &'a mut KnownAsset {
            let new = || KnownAsset { asset: asset.clone(), ..KnownAsset::default() };
            known.entry(asset.name.clone()).or_insert_with(new)
        }
        let (mut known, mut dags) = (BTreeMap::new(), self.dags().await?);
        dags.retain(|dag| !dag.stale);
        // A producer goes first, since a consumer may know an asset only by a reference.
        for card in dags.iter().map(|dag| &dag.card) {
            for (task_id, asset) in &card.outlets {
                entry(&mut known, asset).producers.push((card.dag_id.clone(), task_id.clone()));
            }
        }
        for card in dags.iter().map(|dag| &dag.card) {
            for (task_id, asset) in &card.inlets {
                entry(&mut known, asset).readers.push((card.dag_id.clone(), task_id.clone()));
            }
            for asset in card.assets.iter().flat_map(|condition| condition.assets()) {
                entry(&mut known, asset).consumers.push(card.dag_id.clone());
            }
        }
        for event in self.fetch_all::<AssetEvent>(&Query::all(keys::ASSETS)).await? {
            let asset = Asset { name: event.asset.clone(), uri: event.uri.clone(), ..Asset::default() };
            entry(&mut known, &asset).last_event = Some(event);
        }
        Ok(known.into_values().collect())
    }

    /// Of one asset or alias, or of all.
    pub fn asset_events(
        &self,
        asset: Option<&AssetName>,
        latest_first: bool,
    ) -> BoxStream<'_, Result<AssetEvent>> {
        let partition = asset.map_or(keys::ASSET_EVENTS.to_owned(), |asset| keys::asset_events(asset));
        self.scan(Query { descending: latest_first, ..Query::all(partition) })
    }

    /// Records an update that happened outside. On return, every DAG that waits for it has it.
    pub async fn post_asset_event(&self, asset: &Asset, extra: Option<Json>) -> Result<AssetEvent> {
        check_event_size(asset, extra.as_ref())?;
        let (id, at) = (self.ports.clock.random() >> 11, self.now());
        let event = AssetEvent {
            id,
            asset: asset.name.clone(),
            uri: asset.uri.clone(),
            extra,
            at,
            ..AssetEvent::default()
        };
        self.announce_asset_event(event.clone()).await?;
        Ok(event)
    }

    /// Drops a DAG's queued events, of one asset or of all, and gives their number.
    pub async fn drop_queued_events(&self, dag_id: &DagId, asset: Option<&AssetName>) -> Result<usize> {
        self.change_dag(dag_id, |dag, _| Ok(dag.drop_queued_events(asset))).await
    }

    pub(crate) async fn announce_asset_event(&self, event: AssetEvent) -> anyhow::Result<()> {
        let (names, sort) = (event.names(), format!("{}/{}", keys::time(event.at), event.id));
        let record = AssetEvent { lineage: None, ..event.clone() };
        let partitions =
            names.iter().map(|name| keys::asset_events(name)).chain([keys::ASSET_EVENTS.to_owned()]);
        let rows: Vec<_> =
            partitions.map(|partition| self.keep(Key::new(partition, &sort), &record)).collect();
        futures::future::try_join_all(rows).await?;
        let latest = Key::new(keys::ASSETS, keys::hashed(&event.asset));
        self.keep_latest(latest, &record, event.at.timestamp_micros().unsigned_abs()).await?;
        for name in &names {
            for dag_id in self.fetch_all(&Query::all(keys::subscribers(name))).await? {
                let tell = |dag: &mut Dag, now| {
                    dag.receive(DagNews::Updated(Box::new(event.clone())), now);
                    Ok(())
                };
                self.command(&Address::Dag(dag_id), tell).await?;
            }
        }
        Ok(())
    }
}
