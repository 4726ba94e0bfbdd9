//! The engine as a task sees it: with the environment's secrets first, and nothing secret let through.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use leeward_core::ids::{AssetName, DagId, MapIndex, RunId, TaskId};
use leeward_core::json::Json;
use leeward_core::model::Graph;
use leeward_core::summary::{InstanceSummary, RunSummary};
use leeward_core::turn::AssetEvent;
use leeward_engine::runner::{Host, RunQuery, Secrets, TriggerRequest, Triggered, XcomQuery, XcomRow};
use parking_lot::Mutex;

use crate::masks::MaskedStream;
use crate::secrets::UserSecrets;

pub struct MaskingHost {
    engine: Arc<dyn Host>,
    pub secrets: Arc<UserSecrets>,
    log: Mutex<MaskedStream>,
    /// Kept in case one of them later turns out to be secret, with the masks that have been applied.
    fields: Mutex<Option<(Json, usize)>>,
}

impl MaskingHost {
    pub fn new(engine: Arc<dyn Host>, secrets: Arc<UserSecrets>) -> Self {
        Self { engine, secrets, log: Mutex::default(), fields: Mutex::default() }
    }

    pub async fn finish(&self) {
        self.write(b"", true).await;
        let fields = self.fields.lock().take();
        if let Some((fields, _)) = fields.filter(|(_, applied)| *applied != self.secrets.masks().count()) {
            self.rendered(fields);
        }
    }

    async fn write(&self, bytes: &[u8], is_last: bool) {
        let shown = self.log.lock().push(&self.secrets.masks(), bytes, is_last);
        if !shown.is_empty() {
            self.engine.log(&shown).await;
        }
    }
}

#[async_trait]
impl Host for MaskingHost {
    fn secrets(&self) -> Arc<dyn Secrets> {
        self.secrets.clone()
    }

    async fn log(&self, bytes: &[u8]) {
        self.write(bytes, false).await;
    }

    fn rendered(&self, fields: Json) {
        let masks = self.secrets.masks();
        self.engine.rendered(masks.json(&fields));
        *self.fields.lock() = Some((fields, masks.count()));
    }

    async fn xcoms(&self, query: XcomQuery) -> Result<Vec<XcomRow>> {
        self.engine.xcoms(query).await
    }

    async fn map_item(&self, task_id: &TaskId, key: &str, position: usize) -> Result<Json> {
        self.engine.map_item(task_id, key, position).await
    }

    async fn map_length(&self, task_id: &TaskId, key: &str) -> Result<usize> {
        self.engine.map_length(task_id, key).await
    }

    async fn map_is_dict(&self, task_id: &TaskId, key: &str) -> Result<bool> {
        self.engine.map_is_dict(task_id, key).await
    }

    async fn trigger(&self, request: TriggerRequest) -> Result<Triggered> {
        self.engine.trigger(request).await
    }

    async fn runs(&self, query: RunQuery) -> Result<Vec<RunSummary>> {
        self.engine.runs(query).await
    }

    async fn instances(&self, dag_id: &DagId, run_id: &RunId) -> Result<Vec<InstanceSummary>> {
        self.engine.instances(dag_id, run_id).await
    }

    async fn dag(&self, dag_id: &DagId) -> Result<Option<(Arc<Graph>, bool)>> {
        self.engine.dag(dag_id).await
    }

    async fn asset_events(&self, asset: &AssetName, limit: usize) -> Result<Vec<AssetEvent>> {
        self.engine.asset_events(asset, limit).await
    }

    fn signal_token(&self, task_id: &TaskId, map_index: MapIndex) -> String {
        self.engine.signal_token(task_id, map_index)
    }

    fn base_url(&self) -> String {
        self.engine.base_url()
    }
}
