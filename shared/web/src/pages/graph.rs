//! A DAG's graph, with a run's states on it if there is one.

use std::collections::BTreeSet;
use std::num::NonZero;
use std::sync::{Arc, LazyLock};

use anyhow::Context;
use leeward_core::ids::{DefinitionId, TaskIndex, UNMAPPED};
use leeward_core::model::Graph;
use leeward_core::run::{Run, Tally};
use leeward_core::state::TaskState;
use leeward_core::time::Time;
use lru::LruCache;
use parking_lot::Mutex;
use serde::Serialize;
use serde_json::{Value, json};

use super::drawing::diagram::{self, Diagram, LONGEST_TITLE, Links, Node};
use super::outline::{Entry, Folding, Kind, Outline};
use super::{states, text};

/// Nobody can read more, and laying out more takes too long.
const MOST_BOXES: usize = 2000;
const MOST_ARROWS: usize = 10_000;

/// What the template needs of a box beside its place.
#[derive(Debug, Default, Serialize)]
pub struct Face<'a> {
    pub id: &'a str,
    pub title: String,
    pub detail: String,
    pub class: &'static str,
    pub icon: &'static str,
    pub state: Option<TaskState>,
    /// The path that it links to. A group has none: it folds.
    pub link: Vec<&'a str>,
    pub found: bool,
}

pub struct Picture {
    search: String,
    found: BTreeSet<TaskIndex>,
    outline: Outline,
    diagram: Option<Diagram>,
}

type Pictures = LruCache<(DefinitionId, Folding), Arc<Picture>>;

/// A live run asks for the same picture every few seconds.
static PICTURES: LazyLock<Mutex<Pictures>> =
    LazyLock::new(|| Mutex::new(LruCache::new(NonZero::new(32).expect("not zero"))));

/// `None` if there is too much to draw.
pub async fn lay_out(nodes: Vec<Node>, links: Links) -> anyhow::Result<Option<Diagram>> {
    if nodes.len() > MOST_BOXES || links.len() > MOST_ARROWS {
        return Ok(None);
    }
    let (sender, receiver) = tokio::sync::oneshot::channel();
    // The layout crate recurses as deep as the longest chain, which is too deep for a runtime's thread.
    std::thread::Builder::new()
        .stack_size(64 << 20)
        .spawn(move || sender.send(diagram::draw(&nodes, &links)))?;
    receiver.await.context("laying out a graph").map(Some)
}

/// A search shows what it finds, with everything upstream and downstream of that.
async fn draw(graph: &Graph, folding: &Folding) -> anyhow::Result<Picture> {
    let found = folding.found(graph);
    let mut shown = found.clone();
    shown.extend(graph.reach(found.iter().copied(), Graph::upstream));
    shown.extend(graph.reach(found.iter().copied(), Graph::downstream));
    let outline = Outline::new(graph, folding, &shown);

    let mut links = Links::new();
    for &task in &shown {
        for before in graph.upstream(task) {
            let to = outline.entry_of[&task];
            if let Some(&from) = outline.entry_of.get(before).filter(|&&from| from != to) {
                let label = graph.task(task).labels.get(&graph.task(*before).task_id);
                let known = links.entry((from, to)).or_default();
                *known = known.take().or_else(|| Some(text::shorten(label?, LONGEST_TITLE)));
            }
        }
    }
    let node = |entry: &Entry| Node { parent: entry.parent, letters: entry.title.chars().count() };
    let diagram = lay_out(outline.entries.iter().map(node).collect(), links).await?;
    Ok(Picture { search: folding.search.clone(), found, outline, diagram })
}

pub async fn picture(
    definition: &DefinitionId,
    graph: &Graph,
    folding: Folding,
) -> anyhow::Result<Arc<Picture>> {
    let key = (definition.clone(), folding);
    if let Some(picture) = PICTURES.lock().get(&key) {
        return Ok(picture.clone());
    }
    let picture = Arc::new(draw(graph, &key.1).await?);
    PICTURES.lock().put(key, picture.clone());
    Ok(picture)
}

impl Picture {
    /// `graph` is the one that it was drawn from. A run that has just moved to another version is left off.
    pub fn view(&self, graph: &Graph, run: Option<(&Run, Time)>) -> Value {
        let run = run.filter(|(run, _)| run.graph().len() == graph.len());
        let drawn = self.outline.entries.iter().filter(|_| self.diagram.is_some());
        let faces = drawn.map(|entry| Face {
            found: !self.search.is_empty()
                && entry.kind == Kind::Task
                && self.found.contains(&entry.tasks[0]),
            ..face(graph, entry, run)
        });
        json!({
            "diagram": self.diagram,
            "faces": faces.collect::<Vec<_>>(),
            "has_groups": !graph.def.groups.is_empty(),
            "search": self.search,
        })
    }
}

fn face<'a>(graph: &'a Graph, entry: &'a Entry, run: Option<(&'a Run, Time)>) -> Face<'a> {
    let first = entry.tasks[0];
    let tally = run.map(|(run, _)| entry.tasks.iter().map(|&task| run.tally(task)).collect::<Tally>());
    let progress = tally.map(|tally| match tally.count(TaskState::Failed) {
        0 => format!("{} of {} done", tally.total() - tally.unfinished(), tally.total()),
        failed => format!("{failed} of {} failed", tally.total()),
    });
    let mut face = Face {
        id: &entry.id,
        title: text::shorten(&entry.title, LONGEST_TITLE),
        state: tally.and_then(states::overall),
        icon: "stack",
        ..Face::default()
    };
    if entry.kind != Kind::Task {
        face.class = if entry.kind == Kind::Open { "open" } else { "folded" };
        face.detail = progress.unwrap_or_else(|| text::counted(entry.tasks.len(), "task"));
        return face;
    }

    let operator = text::shorten(&graph.task(first).operator, 19);
    let is_mapped = graph.length(first).is_some();
    face.icon = if is_mapped { "stack" } else { "task" };
    face.link = vec!["dags", &graph.def.dag_id];
    face.link.extend(run.iter().flat_map(|(run, _)| ["runs", &run.info().run_id]));
    face.link.extend(["tasks", &entry.id]);
    face.detail = match run.map(|(run, now)| (run.instance(&entry.id, UNMAPPED), now)) {
        Some((None, _)) => progress.unwrap_or_default(),
        Some((Some(instance), now)) if instance.state != TaskState::None => {
            let took = text::seconds(instance.started_at, instance.ended_at, now).map(text::duration);
            let is_timed =
                matches!(instance.state, TaskState::Success | TaskState::Failed | TaskState::Running);
            let took = took.filter(|_| is_timed).map(|took| format!(" · {took}")).unwrap_or_default();
            text::words(instance.state.into()) + &took
        }
        _ if is_mapped => format!("{} · mapped", text::shorten(&operator, 10)),
        _ => operator,
    };
    face
}
