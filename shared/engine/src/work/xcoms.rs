//! Stores XComs, and reads them whole or item by item.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use leeward_core::ids::{RunKey, UNMAPPED};
use leeward_core::json::Json;
use leeward_core::limits;
use leeward_core::turn::{Launch, Report, Stored, Xcom};
use lru::LruCache;
use parking_lot::Mutex;
use serde::de::IgnoredAny;
use tokio::sync::OnceCell;

use crate::runner::RawReport;
use crate::{Engine, codec, keys};

/// Values up to this size ride in the journal. A wide map keeps its values in memory, so it gets less.
const INLINE_BYTES: usize = 4096;
const INLINE_BYTES_MAPPED: usize = 512;
const LISTS_KEPT: usize = 4;

/// A list or dict, split once so that each of its items costs the same to reach.
pub struct Items {
    pub items: Vec<Json>,
    pub is_dict: bool,
}

/// The large lists that tasks here were last mapped over, by the names of their blobs.
pub struct Lists(Mutex<LruCache<String, Arc<OnceCell<Arc<Items>>>>>);

impl Default for Lists {
    fn default() -> Self {
        Self(Mutex::new(LruCache::unbounded()))
    }
}

fn length(value: &Json) -> Option<usize> {
    match value.text().trim_start().as_bytes().first()? {
        b'[' => value.read::<Vec<IgnoredAny>>().ok().map(|items| items.len()),
        b'{' => value.read::<indexmap::IndexMap<String, IgnoredAny>>().ok().map(|entries| entries.len()),
        _ => None,
    }
}

fn split(value: &Json) -> Result<Arc<Items>> {
    if let Ok(items) = value.read() {
        return Ok(Arc::new(Items { items, is_dict: false }));
    }
    let entries: indexmap::IndexMap<String, Json> = value.read().context("the XCom is no list or dict")?;
    Ok(Arc::new(Items { items: entries.iter().map(|entry| Json::of(&entry)).collect(), is_dict: true }))
}

impl Engine {
    pub(super) async fn store_xcoms(&self, launch: &Launch, report: RawReport) -> Result<Report> {
        let Report { outcome, xcoms: pushed, steer, emissions, map_label, callbacks_ran } = report;
        let mapped = launch.task.as_ref().is_some_and(|task| task.map_index != UNMAPPED);
        let mut xcoms = Vec::new();
        for (key, value) in pushed.into_iter().collect::<indexmap::IndexMap<_, _>>() {
            xcoms.push(self.store_xcom(&launch.run.key, key, value, mapped).await?);
        }
        for emission in &emissions {
            crate::service::check_event_size(&emission.asset, emission.extra.as_ref())?;
        }
        Ok(Report { outcome, xcoms, steer, emissions, map_label, callbacks_ran })
    }

    pub(crate) async fn store_xcom(
        &self,
        run: &RunKey,
        key: String,
        value: Json,
        mapped: bool,
    ) -> Result<Xcom> {
        let (bytes, length) = (value.text().len(), length(&value));
        ensure!(bytes <= limits::XCOM_BYTES, "XCom '{key}' has {bytes} bytes, and the limit is 64 MiB");
        if bytes <= if mapped { INLINE_BYTES_MAPPED } else { INLINE_BYTES } {
            return Ok(Xcom { key, value: Stored::Inline(value), length });
        }
        let name = codec::within(&keys::run_folder(run))(value.text().as_bytes());
        self.ports.blobs.put(&name, value.text().to_owned().into()).await?;
        Ok(Xcom { key, value: Stored::Blob { name, bytes }, length })
    }

    pub async fn xcom_value(&self, value: &Stored) -> Result<Json> {
        let name = match value {
            Stored::Inline(value) => return Ok(value.clone()),
            Stored::Blob { name, .. } => name,
        };
        let Some(bytes) = self.ports.blobs.get(name).await? else { bail!("the XCom in {name} is missing") };
        Ok(serde_json::from_slice(&bytes)?)
    }

    pub(super) async fn xcom_items(&self, value: &Stored) -> Result<Arc<Items>> {
        let name = match value {
            Stored::Inline(value) => return split(value),
            Stored::Blob { name, .. } => name,
        };
        let cell = {
            let mut lists = self.lists.0.lock();
            let cell = lists.get_or_insert(name.clone(), Arc::default).clone();
            if lists.len() > LISTS_KEPT {
                lists.pop_lru();
            }
            cell
        };
        cell.get_or_try_init(async || split(&self.xcom_value(value).await?)).await.cloned()
    }
}
