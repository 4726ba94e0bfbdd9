//! What the engine does for a running turn.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt, stream};
use leeward_core::ids::{AssetName, DagId, MapIndex, RunId, RunKey, TaskId, UNMAPPED};
use leeward_core::json::Json;
use leeward_core::model::Graph;
use leeward_core::run::{Clear, Run, xcom};
use leeward_core::summary::{InstanceSummary, RunSummary};
use leeward_core::turn::{AssetEvent, Launch, RunSelector, Stored, Xcom};
use parking_lot::Mutex;

use super::log::LogWriter;
use super::xcoms::Items;
use crate::keys::Address;
use crate::runner::{Host, RunQuery, Secrets, TriggerRequest, Triggered, XcomQuery, XcomRow};
use crate::service::{AuditEntry, Creation, NewRun};
use crate::{Engine, Error};

/// Rendered fields are for people to read, and are stored with each try.
const RENDERED_BYTES: usize = 4096;

pub struct TurnHost {
    engine: Engine,
    launch: Arc<Launch>,
    secrets: Arc<dyn Secrets>,
    log: tokio::sync::Mutex<LogWriter>,
    rendered: Mutex<Option<Json>>,
}

/// What a task is mapped over.
enum Source {
    List(Arc<Items>),
    /// The values of a mapped task: how many there are, and the one asked for.
    Instances(usize, Option<Stored>),
}

impl TurnHost {
    pub fn new(engine: Engine, launch: Arc<Launch>) -> Self {
        Self {
            secrets: engine.secrets(),
            engine,
            launch,
            log: Default::default(),
            rendered: Mutex::default(),
        }
    }

    pub(super) async fn flush_log(&self) {
        self.log.lock().await.flush(&self.engine, &self.launch, 0).await;
    }

    pub(super) async fn close_log(&self) {
        self.log.lock().await.close(&self.engine, &self.launch).await;
    }

    pub(super) async fn end_of_log(&self) -> String {
        self.log.lock().await.rest()
    }

    pub(super) fn rendered_fields(&self) -> Option<Json> {
        self.rendered.lock().clone()
    }

    async fn source(&self, task_id: &TaskId, key: &str, position: usize) -> Result<Source> {
        let input =
            self.launch.inputs.iter().find(|input| input.task_id == *task_id && input.map_index == UNMAPPED);
        let whole = match input.and_then(|input| input.xcoms.iter().find(|xcom| xcom.key == key)) {
            Some(given) => Ok(Some(given.value.clone())),
            None => {
                let look = |run: &mut Run| {
                    let Some(task) = run.exists().then(|| run.graph().index_of(task_id)).flatten() else {
                        return Ok(None);
                    };
                    let value =
                        |run: &Run, index| Some(xcom(run.instance(task_id, index)?, key)?.value.clone());
                    if run.graph().length(task).is_none() {
                        return Ok(value(run, UNMAPPED));
                    }
                    let pushers = run.pushers(task, key);
                    Err(Source::Instances(
                        pushers.len(),
                        pushers.get(position).and_then(|&index| value(run, index)),
                    ))
                };
                self.engine.read(&Address::Run(self.launch.run.key.clone()), look).await?
            }
        };
        match whole {
            Ok(Some(value)) => Ok(Source::List(self.engine.xcom_items(&value).await?)),
            Ok(None) => bail!("task '{task_id}' has no XCom '{key}' to map over"),
            Err(instances) => Ok(instances),
        }
    }

    async fn matches_in(&self, run: RunKey, query: &XcomQuery) -> Result<Vec<(TaskId, MapIndex, Xcom)>> {
        let look = |run: &mut Run| {
            if !run.exists() {
                return Vec::new();
            }
            let graph = run.graph();
            let mut tasks = match &query.task_id {
                Some(task_id) => graph.index_of(task_id).into_iter().collect(),
                None => graph.order().to_vec(),
            };
            if tasks.len() > 1 {
                tasks.sort_by_cached_key(|&task| {
                    run.instances_of(task).filter_map(|(_, it)| it.ended_at).max()
                });
            }
            let mut found = Vec::new();
            for task_id in tasks.into_iter().map(|task| &graph.task(task).task_id) {
                let indexes =
                    query.map_index.map_or(run.map_indexes(task_id), |index| index..index.saturating_add(1));
                for (index, instance) in
                    indexes.filter_map(|index| Some((index, run.instance(task_id, index)?)))
                {
                    let wanted = instance
                        .xcoms
                        .iter()
                        .filter(|xcom| query.key.as_ref().is_none_or(|key| xcom.key == *key));
                    found.extend(wanted.map(|xcom| (task_id.clone(), index, xcom.clone())));
                }
            }
            found
        };
        Ok(self.engine.read(&Address::Run(run), look).await?)
    }

    /// The answer, if the launch already holds it.
    fn matches_in_launch(&self, query: &XcomQuery) -> Option<Vec<(TaskId, MapIndex, Xcom)>> {
        let asked = |index: MapIndex| index == query.map_index.unwrap_or(UNMAPPED);
        let input = self
            .launch
            .inputs
            .iter()
            .find(|input| Some(&input.task_id) == query.task_id.as_ref() && asked(input.map_index))?;
        let wanted = input.xcoms.iter().filter(|xcom| query.key.as_ref().is_none_or(|key| xcom.key == *key));
        Some(wanted.map(|xcom| (input.task_id.clone(), input.map_index, xcom.clone())).collect())
    }
}

#[async_trait]
impl Host for TurnHost {
    fn secrets(&self) -> Arc<dyn Secrets> {
        self.secrets.clone()
    }

    async fn log(&self, bytes: &[u8]) {
        if let Some(observer) = &self.engine.settings.observer {
            observer.log(&self.launch, bytes);
        }
        self.log.lock().await.append(&self.engine, &self.launch, bytes).await;
    }

    fn rendered(&self, fields: Json) {
        let shorten = |(name, value): (String, Json)| {
            let text = value.read::<String>().unwrap_or_else(|_| value.text().to_owned());
            let start = &text[..text.floor_char_boundary(RENDERED_BYTES)];
            (name, if start.len() < text.len() { Json::of(&format!("{start}… [cut]")) } else { value })
        };
        let long = (fields.text().len() > RENDERED_BYTES)
            .then(|| fields.read::<indexmap::IndexMap<String, Json>>().ok());
        let short = long
            .flatten()
            .map(|long| Json::of(&long.into_iter().map(shorten).collect::<indexmap::IndexMap<_, _>>()));
        *self.rendered.lock() = Some(short.unwrap_or(fields));
    }

    async fn xcoms(&self, query: XcomQuery) -> Result<Vec<XcomRow>> {
        let own = &self.launch.run;
        let (dag_id, run_id) =
            (query.dag_id.as_ref().unwrap_or(&own.dag_id), query.run_id.as_ref().unwrap_or(&own.run_id));
        let is_own = (dag_id, run_id) == (&own.dag_id, &own.run_id);
        let mut found = match self.matches_in_launch(&query).filter(|_| is_own) {
            Some(found) => found,
            None if is_own => self.matches_in(own.key.clone(), &query).await?,
            None => match self.engine.find_selected(dag_id, &RunSelector::Id(run_id.clone())).await? {
                Some(run) => self.matches_in(run, &query).await?,
                None => Vec::new(),
            },
        };
        if found.is_empty() && query.include_prior_dates {
            let earlier = RunQuery {
                dag_id: Some(dag_id.clone()),
                logical_to: own.logical_date,
                ..RunQuery::default()
            };
            let mut runs = std::pin::pin!(self.engine.search_runs(earlier));
            while found.is_empty()
                && let Some(run) = runs.try_next().await?
            {
                if own.logical_date.is_some() || run.info.run_after <= own.run_after {
                    found = self.matches_in(run.info.key, &query).await?;
                }
            }
        }
        let row = async |(task_id, map_index, xcom): (TaskId, MapIndex, Xcom)| {
            Ok(XcomRow {
                task_id,
                map_index,
                value: self.engine.xcom_value(&xcom.value).await?,
                key: xcom.key,
            })
        };
        stream::iter(found).map(row).buffered(16).try_collect().await
    }

    async fn map_item(&self, task_id: &TaskId, key: &str, position: usize) -> Result<Json> {
        let item = match self.source(task_id, key, position).await? {
            Source::List(list) => list.items.get(position).cloned(),
            Source::Instances(_, Some(value)) => Some(self.engine.xcom_value(&value).await?),
            Source::Instances(_, None) => None,
        };
        item.with_context(|| format!("XCom '{key}' of task '{task_id}' has no item {position}"))
    }

    async fn map_length(&self, task_id: &TaskId, key: &str) -> Result<usize> {
        Ok(match self.source(task_id, key, 0).await? {
            Source::List(list) => list.items.len(),
            Source::Instances(count, _) => count,
        })
    }

    async fn map_is_dict(&self, task_id: &TaskId, key: &str) -> Result<bool> {
        Ok(matches!(self.source(task_id, key, 0).await?, Source::List(list) if list.is_dict))
    }

    async fn trigger(&self, request: TriggerRequest) -> Result<Triggered> {
        let TriggerRequest { dag_id, run_id, logical_date, run_after, conf, note, reset } = request;
        let (engine, own) = (&self.engine, &self.launch.run);
        let lineage = own.lineage_of_effects(engine.now());
        if let Err(reason) = lineage.allows(&dag_id) {
            let (dag_id, run_id) = (Some(own.dag_id.clone()), Some(own.run_id.clone()));
            let (event, detail) = ("runaway_stopped".to_owned(), Some(reason.clone()));
            engine.alert(AuditEntry { event, dag_id, run_id, detail, ..AuditEntry::default() }).await?;
            bail!(reason);
        }
        let triggered_by = "operator".to_owned();
        let new = NewRun {
            run_id,
            logical_date,
            run_after,
            conf,
            triggered_by,
            user: own.user.clone(),
            ..NewRun::default()
        };
        let mut info = engine.describe_run(&dag_id, new).await?;
        info.lineage = Some(lineage);
        let existing = match engine.create_run(info.clone(), note).await? {
            Creation::Made(run, _) => return Ok(Triggered::Started(run.info.run_id)),
            Creation::Exists(key) => Address::Run(key),
        };
        let decide = |run: &mut Run, now| {
            if !run.exists() || run.status().deleted_at.is_some() {
                return Err(Error::Conflict(format!("run '{}' is being deleted: try again", info.run_id)));
            }
            let run_id = run.info().run_id.clone();
            if reset {
                let (conf, lineage) = (info.conf.clone(), info.lineage.clone());
                run.clear(Clear { conf, lineage, ..Clear::default() }, now);
            }
            Ok(Triggered::AlreadyExists(run_id))
        };
        Ok(engine.command(&existing, decide).await?)
    }

    async fn runs(&self, query: RunQuery) -> Result<Vec<RunSummary>> {
        let limit = query.limit.unwrap_or(usize::MAX);
        Ok(self.engine.search_runs(query).take(limit).try_collect().await?)
    }

    async fn instances(&self, dag_id: &DagId, run_id: &RunId) -> Result<Vec<InstanceSummary>> {
        match self.engine.read_run(dag_id, run_id, Run::instance_summaries).await {
            Err(Error::NotFound(_)) => Ok(Vec::new()),
            result => Ok(result?),
        }
    }

    async fn dag(&self, dag_id: &DagId) -> Result<Option<(Arc<Graph>, bool)>> {
        match self.engine.dag_with_graph(dag_id).await {
            Ok((dag, graph)) => Ok(Some((graph, dag.paused && !self.engine.settings.trial))),
            Err(Error::NotFound(_)) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    async fn asset_events(&self, asset: &AssetName, limit: usize) -> Result<Vec<AssetEvent>> {
        Ok(self.engine.asset_events(Some(asset), true).take(limit).try_collect().await?)
    }

    fn signal_token(&self, task_id: &TaskId, map_index: MapIndex) -> String {
        self.engine.signal_token(&self.launch.run.key, task_id, map_index)
    }

    fn base_url(&self) -> String {
        self.engine.settings.base_url.clone()
    }
}
