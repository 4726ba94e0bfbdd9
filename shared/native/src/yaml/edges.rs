//! Which tasks and groups a DAG has, and how they depend on each other.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use leeward_core::ids::TaskId;
use leeward_core::limits;
use leeward_core::model::{GroupDef, Role, TaskDef};

use super::document::{Content, Entries, Entry, NODE_BYTES, Node, Position, Result};
use super::{Source, keys, layers};
use crate::suggest;

/// A task or a group, as it was written.
pub struct Draft {
    pub name: Rc<str>,
    /// With the prefixes of its groups.
    pub id: String,
    pub at: Position,
    pub body: Node,
    /// The groups that hold it, from the outermost.
    pub parents: Vec<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Target {
    Task(usize),
    Group(usize),
}

pub struct Outline {
    pub tasks: Vec<Draft>,
    pub groups: Vec<Draft>,
    default_args: Option<Node>,
    /// By name, and by id.
    targets: HashMap<Rc<str>, Target>,
}

/// A task with the tasks and groups that its arguments put before and after it.
pub struct Links {
    pub task: TaskDef,
    pub before: Vec<Target>,
    pub after: Vec<Target>,
}

impl Outline {
    pub fn new(tasks: &Node, settings: &Node, source: &Source) -> Result<Self> {
        let groups =
            settings.get("task_groups").map_or(Ok(Vec::new()), |groups| drafts(groups, "group_name"))?;
        let default_args = settings.get("default_args").cloned();
        let mut outline =
            Self { tasks: drafts(tasks, "task_id")?, groups, default_args, targets: HashMap::new() };
        if let Some(surplus) = outline.tasks.get(limits::TASKS_IN_DAG) {
            return surplus.at.refuse(format!(
                "the DAG has {} tasks, and the limit is {}",
                outline.tasks.len(),
                limits::TASKS_IN_DAG
            ));
        }
        let all: Vec<_> = (0..outline.groups.len())
            .map(Target::Group)
            .chain((0..outline.tasks.len()).map(Target::Task))
            .collect();
        for &target in &all {
            let name = outline.draft(target).name.clone();
            if let Some(first) = outline.targets.insert(name.clone(), target) {
                let line = outline.draft(first).at.line;
                return outline
                    .draft(target)
                    .at
                    .refuse(format!("duplicate name '{name}': it is also on line {line}"));
            }
        }
        for &target in &all {
            let parents = outline.ancestry(target)?;
            let mut id = source.place.expand_unless_secret(&outline.draft(target).name).into_owned();
            // A group that adds no prefix of its own also leaves out those of its parents.
            for group in parents.iter().rev().map(|&group| &outline.groups[group]) {
                if source.read(&group.body, &["prefix_group_id"], Node::flag)? == Some(false) {
                    break;
                }
                id = format!("{}.{id}", source.place.expand_unless_secret(&group.name));
            }
            source.spend(id.len(), &outline.draft(target).at)?;
            outline.targets.entry(id.as_str().into()).or_insert(target);
            let draft = match target {
                Target::Task(at) => &mut outline.tasks[at],
                Target::Group(at) => &mut outline.groups[at],
            };
            (draft.id, draft.parents) = (id, parents);
        }
        Ok(outline)
    }

    pub fn draft(&self, target: Target) -> &Draft {
        match target {
            Target::Task(at) => &self.tasks[at],
            Target::Group(at) => &self.groups[at],
        }
    }

    pub fn named(&self, name: &str) -> Option<Target> {
        self.targets.get(name).copied()
    }

    pub fn find(&self, name: &str, at: &Position) -> Result<Target> {
        self.named(name).ok_or_else(|| {
            let names = self.tasks.iter().chain(&self.groups).map(|draft| &*draft.name);
            let hint = if name.contains(',') {
                "; write several as a list, [a, b]".into()
            } else {
                suggest::hint(name, names)
            };
            at.problem(format!("there is no task or group '{name}'{hint}"))
        })
    }

    fn ancestry(&self, target: Target) -> Result<Vec<usize>> {
        let key = if let Target::Task(_) = target { "task_group_name" } else { "parent_group_name" };
        let (mut parents, mut next) = (Vec::new(), self.draft(target).body.get(key));
        while let Some(name) = next {
            let Target::Group(group) = self.find(name.text()?, &name.at)? else {
                return name.expected("the name of a group");
            };
            if parents.len() >= limits::DOCUMENT_DEPTH {
                return name.at.refuse("these groups hold each other, or are nested too deeply");
            }
            parents.insert(0, group);
            next = self.groups[group].body.get("parent_group_name");
        }
        Ok(parents)
    }

    /// The `default_args` of the DAG and of the task's groups, the innermost winning.
    pub fn defaults_of(&self, task: &Draft) -> Result<Entries> {
        let of_groups = task.parents.iter().filter_map(|&group| self.groups[group].body.get("default_args"));
        let mut defaults = Entries::new();
        for layer in self.default_args.iter().chain(of_groups) {
            layers::lay_over(&mut defaults, layer.map()?);
        }
        Ok(defaults)
    }

    /// Every entry of a `default_args`.
    pub fn all_defaults(&self) -> impl Iterator<Item = (&Rc<str>, &Entry)> {
        let of_groups = self.groups.iter().filter_map(|group| group.body.get("default_args"));
        self.default_args.iter().chain(of_groups).filter_map(|layer| layer.map().ok()).flatten()
    }

    pub fn definitions(&self, source: &Source) -> Result<Vec<GroupDef>> {
        let mut groups: Vec<_> = self.groups.iter().collect();
        groups.sort_by_key(|group| group.parents.len());
        let define = |group: &Draft| {
            keys::refuse_unknown(group.body.map()?, keys::names(keys::GROUP), &[])?;
            Ok(GroupDef {
                group_id: group.id.as_str().into(),
                parent: group.parents.last().map(|&parent| self.groups[parent].id.as_str().into()),
                label: source.text(&group.body, &["group_display_name"])?,
                tooltip: source.text(&group.body, &["tooltip"])?,
                mapped: None,
            })
        };
        groups.into_iter().map(define).collect()
    }

    fn dependencies(&self, draft: &Draft) -> Result<Vec<Target>> {
        let names = draft.body.get("dependencies").map_or(&[][..], Node::one_or_many);
        let found = names.iter().map(|name| self.find(name.text()?, &name.at));
        found
            .collect::<Result<_>>()
            .map_err(|problem| problem.about(&format!("dependencies of '{}'", draft.name)))
    }

    /// An edge from a group starts at its last tasks, and one to a group ends at its first.
    pub fn link(&self, tasks: Vec<Links>, source: &Source) -> Result<Vec<TaskDef>> {
        let mut edges = Vec::new();
        for (at, links) in tasks.iter().enumerate() {
            let before = self.dependencies(&self.tasks[at])?.into_iter().chain(links.before.iter().copied());
            edges.extend(before.map(|from| (from, Target::Task(at))));
            edges.extend(links.after.iter().map(|&to| (Target::Task(at), to)));
        }
        for (at, group) in self.groups.iter().enumerate() {
            edges.extend(self.dependencies(group)?.into_iter().map(|from| (from, Target::Group(at))));
        }
        // Which tasks are first and last in a group is known once the edges inside it are drawn.
        edges.sort_by_cached_key(|&(from, to)| {
            let shared = self
                .draft(from)
                .parents
                .iter()
                .zip(&self.draft(to).parents)
                .filter(|(one, other)| one == other);
            std::cmp::Reverse(shared.count())
        });
        let mut members = vec![Vec::new(); self.groups.len()];
        for (at, task) in self.tasks.iter().enumerate() {
            task.parents.iter().for_each(|&group| members[group].push(at));
        }
        let mut upstream = vec![BTreeSet::new(); tasks.len()];
        let mut rims = HashMap::new();
        for (from, to) in edges {
            let mut rim = |target| match target {
                Target::Task(task) => Rc::new((vec![task], vec![task])),
                Target::Group(group) => Rc::clone(
                    rims.entry(group)
                        .or_insert_with(|| Rc::new(first_and_last(&members[group], &upstream, &tasks))),
                ),
            };
            let (earlier, later) = (rim(from), rim(to));
            if earlier.1.is_empty() {
                let (group, next) = (self.draft(from), &self.draft(to).name);
                let lack = format!("'{next}' depends on the group '{}', which has no tasks", group.name);
                return group
                    .at
                    .refuse(lack + if earlier.0.is_empty() { "" } else { " but setups and teardowns" });
            }
            source.spend(earlier.1.len() * later.0.len() * NODE_BYTES, &self.draft(to).at)?;
            later.0.iter().for_each(|&task| upstream[task].extend(&earlier.1));
        }
        let ids: Vec<TaskId> = tasks.iter().map(|links| links.task.task_id.clone()).collect();
        let finish = |(links, upstream): (Links, BTreeSet<usize>)| TaskDef {
            upstream: upstream.into_iter().map(|task| ids[task].clone()).collect(),
            ..links.task
        };
        Ok(tasks.into_iter().zip(upstream).map(finish).collect())
    }
}

/// `members` is sorted. What follows a group waits for its work, and not for its teardowns.
fn first_and_last(
    members: &[usize],
    upstream: &[BTreeSet<usize>],
    tasks: &[Links],
) -> (Vec<usize>, Vec<usize>) {
    let inside = |task: &&usize| members.binary_search(task).is_ok();
    let first = members.iter().filter(|&&task| !upstream[task].iter().any(|before| inside(&before)));
    let followed: BTreeSet<_> = members.iter().flat_map(|&task| &upstream[task]).collect();
    let mut pending: Vec<_> = members.iter().filter(|task| !followed.contains(task)).collect();
    let (mut seen, mut last) = (BTreeSet::new(), Vec::new());
    while let Some(&task) = pending.pop() {
        if tasks[task].task.role.is_teardown() {
            let work = upstream[task].iter().filter(inside).filter(|&&it| tasks[it].task.role != Role::Setup);
            pending.extend(work.filter(|&&before| seen.insert(before)));
        } else {
            last.push(task);
        }
    }
    (first.copied().collect(), last)
}

/// From a map by name, or from a list in which each has its name under `key`.
fn drafts(node: &Node, key: &str) -> Result<Vec<Draft>> {
    let draft = |name: Rc<str>, at: &Position, body: &Node| {
        let body =
            if body.is_null() { Node::new(at.clone(), Content::Map(Entries::new())) } else { body.clone() };
        body.map().map_err(|problem| problem.about(&name))?;
        Ok(Draft { id: String::new(), name, at: at.clone(), body, parents: Vec::new() })
    };
    if !node.is_list() {
        return node
            .map()?
            .iter()
            .map(|(name, entry)| draft(name.clone(), &entry.key_at, &entry.value))
            .collect();
    }
    let listed = |item: &Node| match item.get(key) {
        Some(name) => draft(name.text()?.into(), &name.at, item),
        None => {
            let slip = suggest::nearest(key, item.map()?.keys().map(|written| &**written));
            let hint = slip.map_or(String::new(), |written| format!(", and has '{written}'"));
            item.at.refuse(format!("this needs a '{key}'{hint}"))
        }
    };
    node.one_or_many().iter().map(listed).collect()
}
