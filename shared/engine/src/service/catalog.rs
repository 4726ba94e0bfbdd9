//! Takes in what the project's files declare, and keeps each definition under its hash.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::Context;
use futures::{StreamExt, TryStreamExt, stream};
use leeward_core::dag::{Card, Dag, DagSummary};
use leeward_core::ids::{DagId, DefinitionId};
use leeward_core::model::{DagDef, Graph};
use leeward_core::time::Time;
use lru::LruCache;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::keys::{self, Address};
use crate::ports::{Condition, Item, Key, Write};
use crate::runner::{ImportError, LoadedFile};
use crate::{Engine, Result, codec};

/// The cache of definitions is bounded by their tasks, counting a few more for each DAG.
const TASKS_KEPT: usize = 60_000;
const DAG_WEIGHT: usize = 20;

pub struct Definitions(Mutex<(LruCache<DefinitionId, Arc<Graph>>, usize)>);

impl Default for Definitions {
    fn default() -> Self {
        Self(Mutex::new((LruCache::unbounded(), 0)))
    }
}

impl Definitions {
    fn keep(&self, id: DefinitionId, graph: Arc<Graph>) {
        let (graphs, weight) = &mut *self.0.lock();
        let weigh = |graph: &Graph| graph.len() + DAG_WEIGHT;
        *weight += weigh(&graph);
        *weight -= graphs.put(id, graph).map_or(0, |old| weigh(&old));
        while *weight > TASKS_KEPT
            && let Some((_, oldest)) = graphs.pop_lru()
        {
            *weight -= weigh(&oldest);
        }
    }
}

/// What is known of the project beyond its DAGs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ProjectRecord {
    /// In the order of their paths.
    pub broken: Vec<BrokenFile>,
    pub menu_links: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BrokenFile {
    pub file: String,
    pub errors: Vec<ImportError>,
    /// When it began to fail in this way.
    pub since: Time,
}

/// What becomes of the DAGs that a file gave before it broke. They keep their history either way.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum OnBroken {
    #[default]
    StopScheduling,
    KeepScheduling,
}

impl Engine {
    pub async fn graph(&self, id: &DefinitionId) -> anyhow::Result<Arc<Graph>> {
        if let Some(graph) = self.definitions.0.lock().0.get(id) {
            return Ok(graph.clone());
        }
        let def = self
            .fetch(&keys::content(id))
            .await?
            .with_context(|| format!("DAG definition {id} is missing"))?;
        let graph = Arc::new(Graph::new(def)?);
        self.definitions.keep(id.clone(), graph.clone());
        Ok(graph)
    }

    pub async fn project(&self) -> Result<ProjectRecord> {
        Ok(self.fetch(&keys::single("project")).await?.unwrap_or_default())
    }

    /// The text of a DAG's file, by the name in its card or version.
    pub async fn source(&self, source: &str) -> Result<Option<String>> {
        Ok(self.fetch(&keys::content(source)).await?)
    }

    /// Makes `files` the whole project. It can be repeated, and writes only what has changed.
    pub async fn publish(&self, files: &[LoadedFile], on_broken: OnBroken) -> Result<ProjectRecord> {
        let (known, before) = futures::try_join!(self.dags(), self.project())?;
        let known: BTreeMap<_, _> = known.into_iter().map(|dag| (dag.card.dag_id.clone(), dag)).collect();
        let mut errors: BTreeMap<&str, _> =
            files.iter().map(|file| (&*file.file, file.errors.clone())).collect();

        // A DAG stays with the file that had it, so that a copy of the file cannot take it over.
        let mut declared: Vec<_> =
            files.iter().flat_map(|file| file.dags.iter().map(move |def| (file, def))).collect();
        let is_newcomer = |file: &LoadedFile, def: &DagDef| {
            known.get(&def.dag_id).is_none_or(|dag| dag.card.file != file.file)
        };
        declared.sort_by_key(|&(file, def)| (is_newcomer(file, def), &file.file));
        let (mut owners, mut changed) = (BTreeMap::<&DagId, &str>::new(), Vec::new());
        for (file, def) in declared {
            let checked = match owners.get(&def.dag_id) {
                Some(owner) => {
                    Err((def.line, format!("the DAG id '{}' is already used in {owner}", def.dag_id)))
                }
                None => check(file, def, known.get(&def.dag_id)),
            };
            match checked {
                Ok(change) => {
                    owners.insert(&def.dag_id, &file.file);
                    changed.extend(change.map(|change| (file, change)));
                }
                Err((line, problem)) => {
                    let place = line.map_or(file.file.clone(), |line| format!("{}, line {line}", file.file));
                    errors
                        .entry(&file.file)
                        .or_default()
                        .push(ImportError { line, message: format!("{place}: {problem}") });
                }
            }
        }
        errors.retain(|_, errors| !errors.is_empty());

        let sources: BTreeMap<_, _> = changed.iter().map(|(file, _)| (&file.file, *file)).collect();
        let sources: BTreeMap<_, _> =
            sources.into_iter().map(|(name, file)| (name, (keys::hashed(&file.source), file))).collect();
        let stores: Vec<_> =
            sources.values().map(|(name, file)| self.keep(keys::content(name), &file.source)).collect();
        stream::iter(stores).buffer_unordered(64).try_collect::<()>().await?;
        let loads: Vec<_> = changed
            .into_iter()
            .map(|(file, change)| self.load(file, &sources[&file.file].0, change))
            .collect();
        stream::iter(loads).buffer_unordered(64).try_collect::<()>().await?;

        for dag in known.values().filter(|dag| !dag.stale && !owners.contains_key(&dag.card.dag_id)) {
            if on_broken == OnBroken::StopScheduling || !errors.contains_key(&*dag.card.file) {
                let go_stale = |dag: &mut Dag, _| {
                    dag.go_stale();
                    Ok(())
                };
                self.command(&Address::Dag(dag.card.dag_id.clone()), go_stale).await?;
            }
        }

        let broken = |(file, errors): (&str, Vec<ImportError>)| {
            let same = before.broken.iter().find(|old| old.file == file && old.errors == errors);
            BrokenFile { file: file.to_owned(), since: same.map_or(self.now(), |old| old.since), errors }
        };
        let menu_links = files.iter().flat_map(|file| file.menu_links.clone()).collect();
        let project = ProjectRecord { broken: errors.into_iter().map(broken).collect(), menu_links };
        if project != before {
            self.keep(keys::single("project"), &project).await?;
        }
        Ok(project)
    }

    async fn load(&self, file: &LoadedFile, source: &str, (id, content, graph): Change) -> Result<()> {
        let mut card = Card::new(&graph.def, &file.source_hash, source.to_owned());
        if self.settings.trial {
            (card.paused_at_creation, card.assets) = (true, None);
        }
        let value = codec::pack(&*self.ports.blobs, content, codec::within("rows")).await?;
        let _ = self
            .insist(Write::Put(Item { key: keys::content(&id), stamp: 0, value }, Condition::Always))
            .await?;
        // A subscription is never removed: a DAG ignores the events that it no longer waits for.
        let assets: BTreeSet<_> =
            card.assets.iter().flat_map(|all| all.assets()).map(|asset| &asset.name).collect();
        for asset in assets {
            self.keep(Key::new(keys::subscribers(asset), &*card.dag_id), &card.dag_id).await?;
        }
        self.definitions.keep(id.clone(), Arc::new(graph));
        let load = |dag: &mut Dag, now| {
            dag.load(card.clone(), id.clone(), file.code.clone(), now);
            Ok(())
        };
        self.command(&Address::Dag(card.dag_id.clone()), load).await
    }
}

/// A definition that is new: its hash, its JSON and its graph.
type Change = (DefinitionId, Vec<u8>, Graph);

fn check(
    file: &LoadedFile,
    def: &DagDef,
    known: Option<&DagSummary>,
) -> Result<Option<Change>, (Option<u32>, String)> {
    let content = codec::json(def);
    let id = DefinitionId::from(&blake3::hash(&content).to_hex()[..32]);
    if known.is_some_and(|dag| !dag.stale && dag.release.definition == id && dag.release.code == file.code) {
        return Ok(None);
    }
    let graph = Graph::new(def.clone()).map_err(|error| (error.line, error.message))?;
    Ok(Some((id, content, graph)))
}
