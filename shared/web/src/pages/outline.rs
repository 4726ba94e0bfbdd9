//! A DAG's tasks as a tree of groups, some of them folded. The grid and the graph both show one.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap, HashMap};

use leeward_core::ids::TaskIndex;
use leeward_core::model::{Graph, GroupDef};
use serde::Deserialize;

/// Groups start open in a DAG of up to so many tasks.
const SMALL: usize = 40;

/// What the address says about which tasks to show.
#[derive(Clone, Debug, Default, Hash, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct Folding {
    groups: Option<Groups>,
    /// The groups that are the other way.
    flip: BTreeSet<String>,
    pub search: String,
}

#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Groups {
    Open,
    Folded,
}

impl Folding {
    fn is_open(&self, graph: &Graph, group: &GroupDef) -> bool {
        let usual = graph.len() <= SMALL || !self.search.is_empty();
        self.groups.map_or(usual, |groups| groups == Groups::Open)
            != self.flip.contains(group.group_id.as_str())
    }

    /// The tasks that the search finds.
    pub fn found(&self, graph: &Graph) -> BTreeSet<TaskIndex> {
        let search = self.search.trim().to_lowercase();
        let matches = |&task: &TaskIndex| {
            let task = graph.task(task);
            let mut names = [task.task_id.as_str()].into_iter().chain(task.display_name.as_deref());
            names.any(|name| name.to_lowercase().contains(&search))
        };
        (0..graph.len()).filter(matches).collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Task,
    Open,
    Folded,
}

#[derive(Debug)]
pub struct Entry {
    pub kind: Kind,
    /// Of the task or the group.
    pub id: String,
    pub title: String,
    pub parent: Option<usize>,
    pub depth: usize,
    /// The task itself, or all those shown of the group, at any depth.
    pub tasks: Vec<TaskIndex>,
    children: Vec<usize>,
}

#[derive(Debug)]
pub struct Outline {
    /// A group comes before what it holds.
    pub entries: Vec<Entry>,
    /// For each task that is shown: its own entry, or that of the folded group that stands for it.
    pub entry_of: HashMap<TaskIndex, usize>,
}

impl Outline {
    pub fn new(graph: &Graph, folding: &Folding, shown: &BTreeSet<TaskIndex>) -> Self {
        let mut outline = Self { entries: Vec::new(), entry_of: HashMap::new() };
        let mut group_entries = HashMap::new();
        for task in reading_order(graph).into_iter().filter(|task| shown.contains(task)) {
            let mut parent = None;
            for group in graph.groups_of(task).collect::<Vec<_>>().into_iter().rev() {
                let kind = if folding.is_open(graph, group) { Kind::Open } else { Kind::Folded };
                let add = || outline.add(kind, &group.group_id, group.label.as_deref(), parent);
                let entry = *group_entries.entry(&group.group_id).or_insert_with(add);
                outline.entries[entry].tasks.push(task);
                parent = Some(entry);
                if kind == Kind::Folded {
                    break;
                }
            }
            let folded = parent.filter(|&group| outline.entries[group].kind == Kind::Folded);
            let entry = folded.unwrap_or_else(|| {
                let def = graph.task(task);
                let entry = outline.add(Kind::Task, &def.task_id, def.display_name.as_deref(), parent);
                outline.entries[entry].tasks.push(task);
                entry
            });
            outline.entry_of.insert(task, entry);
        }
        outline
    }

    fn add(&mut self, kind: Kind, id: &str, title: Option<&str>, parent: Option<usize>) -> usize {
        let index = self.entries.len();
        let (mut short, mut depth) = (id, 0);
        if let Some(parent) = parent.map(|parent| &mut self.entries[parent]) {
            parent.children.push(index);
            short = id.strip_prefix(&parent.id).and_then(|rest| rest.strip_prefix('.')).unwrap_or(id);
            depth = parent.depth + 1;
        }
        let title = title.filter(|title| *title != id).unwrap_or(short).to_owned();
        let (tasks, children) = Default::default();
        self.entries.push(Entry { kind, id: id.to_owned(), title, parent, depth, tasks, children });
        index
    }

    /// Each group is followed at once by what it holds.
    pub fn rows(&self) -> Vec<&Entry> {
        let mut pending: Vec<_> = self.entries.iter().filter(|entry| entry.parent.is_none()).rev().collect();
        let mut rows = Vec::new();
        while let Some(entry) = pending.pop() {
            rows.push(entry);
            pending.extend(entry.children.iter().rev().map(|&child| &self.entries[child]));
        }
        rows
    }
}

/// Upstream tasks first, and otherwise as the file defines them.
pub fn reading_order(graph: &Graph) -> Vec<TaskIndex> {
    let mut awaited: Vec<_> = (0..graph.len()).map(|task| graph.upstream(task).len()).collect();
    let mut free: BinaryHeap<_> = (0..graph.len()).filter(|&task| awaited[task] == 0).map(Reverse).collect();
    let mut order = Vec::new();
    while let Some(Reverse(task)) = free.pop() {
        order.push(task);
        for &next in graph.downstream(task) {
            awaited[next] -= 1;
            if awaited[next] == 0 {
                free.push(Reverse(next));
            }
        }
    }
    order
}
