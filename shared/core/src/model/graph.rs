//! A definition that has been checked, with the indexes that running it needs.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;

use petgraph::algo::{kosaraju_scc, toposort};
use petgraph::graph::{DiGraph, NodeIndex};

use super::{DagDef, GroupDef, Length, Role, TaskDef, WeightRule};
use crate::ids::{GroupId, TaskId, TaskIndex};
use crate::limits;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct DefinitionError {
    pub message: String,
    pub line: Option<u32>,
}

#[derive(Debug)]
pub struct Graph {
    pub def: DagDef,
    tasks: BTreeMap<TaskId, TaskIndex>,
    groups: BTreeMap<GroupId, usize>,
    nodes: Vec<Node>,
    order: Vec<TaskIndex>,
    priorities: OnceLock<Vec<i64>>,
}

#[derive(Clone, Debug, Default)]
struct Node {
    upstream: Vec<TaskIndex>,
    downstream: Vec<TaskIndex>,
    mapped_group: Option<usize>,
    /// The keys of this task's XComs that other tasks are mapped over.
    map_keys: BTreeSet<String>,
    /// Tasks that must end first without being directly upstream: a task's setups, or a teardown's work.
    guards: Vec<TaskIndex>,
    /// The tasks that have this one among their guards or map over it.
    guarded: Vec<TaskIndex>,
}

impl Graph {
    pub fn new(def: DagDef) -> Result<Self, DefinitionError> {
        let mut graph = Self {
            tasks: BTreeMap::new(),
            groups: def.groups.iter().enumerate().map(|(at, group)| (group.group_id.clone(), at)).collect(),
            nodes: vec![Node::default(); def.tasks.len()],
            order: Vec::new(),
            priorities: OnceLock::new(),
            def,
        };
        graph.check_settings()?;
        graph.link()?;
        graph.sort()?;
        graph.link_maps()?;
        graph.link_setups();
        Ok(graph)
    }

    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    pub fn is_empty(&self) -> bool {
        self.nodes.is_empty()
    }

    pub fn task(&self, task: TaskIndex) -> &TaskDef {
        &self.def.tasks[task]
    }

    pub fn index_of(&self, task_id: &str) -> Option<TaskIndex> {
        self.tasks.get(task_id).copied()
    }

    pub fn upstream(&self, task: TaskIndex) -> &[TaskIndex] {
        &self.nodes[task].upstream
    }

    pub fn downstream(&self, task: TaskIndex) -> &[TaskIndex] {
        &self.nodes[task].downstream
    }

    /// Every task, each after all of its upstream tasks.
    pub fn order(&self) -> &[TaskIndex] {
        &self.order
    }

    /// Everything reachable from `from` by one or more steps, such as [`Graph::downstream`].
    pub fn reach(
        &self,
        from: impl IntoIterator<Item = TaskIndex>,
        step: fn(&Self, TaskIndex) -> &[TaskIndex],
    ) -> BTreeSet<TaskIndex> {
        let mut found = BTreeSet::new();
        let mut pending: Vec<_> = from.into_iter().collect();
        while let Some(task) = pending.pop() {
            pending.extend(step(self, task).iter().filter(|&&next| found.insert(next)));
        }
        found
    }

    /// A task's groups, from the innermost.
    pub fn groups_of(&self, task: TaskIndex) -> impl Iterator<Item = &GroupDef> {
        let find = |id: &Option<GroupId>| Some(&self.def.groups[*self.groups.get(id.as_ref()?)?]);
        std::iter::successors(find(&self.task(task).group), move |group| find(&group.parent))
    }

    /// The tasks in a group, at any depth.
    pub fn members(&self, group_id: &str) -> Vec<TaskIndex> {
        let inside = |&task: &TaskIndex| self.groups_of(task).any(|group| &*group.group_id == group_id);
        (0..self.len()).filter(inside).collect()
    }

    pub fn mapped_group(&self, task: TaskIndex) -> Option<&GroupDef> {
        self.nodes[task].mapped_group.map(|group| &self.def.groups[group])
    }

    /// Whether each instance of one task depends only on the same index of the other.
    pub fn in_step(&self, one: TaskIndex, other: TaskIndex) -> bool {
        let group = self.nodes[one].mapped_group;
        group.is_some() && group == self.nodes[other].mapped_group
    }

    /// `None` for a task that is neither mapped nor in a mapped group.
    pub fn length(&self, task: TaskIndex) -> Option<&Length> {
        self.task(task).mapped.as_ref().or_else(|| self.mapped_group(task)?.mapped.as_ref())
    }

    pub fn map_keys(&self, task: TaskIndex) -> &BTreeSet<String> {
        &self.nodes[task].map_keys
    }

    pub(crate) fn guards(&self, task: TaskIndex) -> &[TaskIndex] {
        &self.nodes[task].guards
    }

    pub(crate) fn guarded(&self, task: TaskIndex) -> &[TaskIndex] {
        &self.nodes[task].guarded
    }

    /// The task's weight under its weight rule.
    pub fn priority(&self, task: TaskIndex) -> i64 {
        self.priorities.get_or_init(|| self.weigh())[task]
    }

    /// Relatives are counted 64 at a time, as bits, since a walk from each task is quadratic in a chain.
    fn weigh(&self) -> Vec<i64> {
        let weight = |task: TaskIndex| self.task(task).priority_weight.unwrap_or(1);
        let mut priorities: Vec<i64> = (0..self.len()).map(weight).collect();
        for rule in [WeightRule::Downstream, WeightRule::Upstream] {
            if self.def.tasks.iter().all(|task| task.weight_rule != rule) {
                continue;
            }
            let mut order = self.order.clone();
            let mut step: fn(&Self, TaskIndex) -> &[TaskIndex] = Self::upstream;
            if rule == WeightRule::Downstream {
                order.reverse();
                step = Self::downstream;
            }
            for (block, relatives) in order.chunks(64).enumerate() {
                let mut bits = vec![0u64; self.len()];
                let mut by_weight = BTreeMap::<i64, u64>::new();
                for (bit, &task) in relatives.iter().enumerate() {
                    bits[task] = 1 << bit;
                    *by_weight.entry(weight(task)).or_default() |= 1 << bit;
                }
                for &task in &order[block * 64..] {
                    let reached = step(self, task).iter().fold(0, |all, &next| all | bits[next]);
                    bits[task] |= reached;
                    if reached != 0 && self.task(task).weight_rule == rule {
                        for (weight, mask) in &by_weight {
                            let sum = weight.saturating_mul((reached & mask).count_ones().into());
                            priorities[task] = priorities[task].saturating_add(sum);
                        }
                    }
                }
            }
        }
        priorities
    }

    fn refuse<T>(&self, task: Option<TaskIndex>, problem: String) -> Result<T, DefinitionError> {
        let line = task.and_then(|task| self.task(task).line).or(self.def.line);
        Err(DefinitionError { message: format!("DAG '{}': {problem}", self.def.dag_id), line })
    }

    fn check_settings(&self) -> Result<(), DefinitionError> {
        let def = &self.def;
        if let Some(problem) = id_problem("a DAG", &def.dag_id) {
            return self.refuse(None, problem);
        }
        if def.tasks.len() > limits::TASKS_IN_DAG {
            let (count, limit) = (def.tasks.len(), limits::TASKS_IN_DAG);
            return self.refuse(None, format!("it has {count} tasks, and the limit is {limit}"));
        }
        for (at, group) in def.groups.iter().enumerate() {
            if group.parent.as_ref().is_some_and(|parent| self.groups.get(parent).is_none_or(|&up| up >= at))
            {
                return self.refuse(None, format!("group '{}' comes before its parent", group.group_id));
            }
        }
        def.timetable.check_for(def.airflow).or_else(|error| self.refuse(None, error.to_string()))
    }

    fn link(&mut self) -> Result<(), DefinitionError> {
        for (at, task) in self.def.tasks.iter().enumerate() {
            if let Some(problem) = id_problem("a task", &task.task_id) {
                return self.refuse(Some(at), problem);
            }
            if self.tasks.insert(task.task_id.clone(), at).is_some() {
                return self.refuse(Some(at), format!("two tasks have the id '{}'", task.task_id));
            }
        }
        for (at, task) in self.def.tasks.iter().enumerate() {
            for name in task.upstream.iter().collect::<BTreeSet<_>>() {
                let Some(upstream) = self.index_of(name) else {
                    let problem =
                        format!("task '{}' depends on '{name}', which does not exist", task.task_id);
                    return self.refuse(Some(at), problem);
                };
                self.nodes[at].upstream.push(upstream);
                self.nodes[upstream].downstream.push(at);
            }
        }
        Ok(())
    }

    fn sort(&mut self) -> Result<(), DefinitionError> {
        let mut edges = DiGraph::<(), ()>::new();
        let nodes: Vec<NodeIndex> = self.nodes.iter().map(|_| edges.add_node(())).collect();
        // The sort visits in reverse, so this keeps unrelated tasks in the order they were written.
        let flip = |task: usize| nodes.len() - 1 - task;
        for (task, node) in self.nodes.iter().enumerate() {
            for &next in &node.downstream {
                edges.add_edge(nodes[flip(task)], nodes[flip(next)], ());
            }
        }
        let Ok(order) = toposort(&edges, None) else {
            let looped = |part: &Vec<NodeIndex>| part.len() > 1 || edges.contains_edge(part[0], part[0]);
            let cycle = kosaraju_scc(&edges).into_iter().find(looped).unwrap_or_default();
            let cycle: BTreeSet<_> = cycle.iter().map(|node| flip(node.index())).collect();
            let names: Vec<_> = cycle.iter().take(10).map(|&task| self.task(task).task_id.as_str()).collect();
            return self
                .refuse(cycle.first().copied(), format!("these tasks form a cycle: {}", names.join(", ")));
        };
        self.order = order.iter().map(|node| flip(node.index())).collect();
        Ok(())
    }

    fn link_maps(&mut self) -> Result<(), DefinitionError> {
        for task in 0..self.len() {
            let name = self.task(task).task_id.clone();
            let groups: Vec<_> = self.groups_of(task).filter(|group| group.mapped.is_some()).collect();
            if groups.len() + usize::from(self.task(task).mapped.is_some()) > 1 {
                return self.refuse(Some(task), format!("task '{name}' is mapped inside a mapped group"));
            }
            self.nodes[task].mapped_group = groups.first().map(|group| self.groups[&group.group_id]);
            let Some(length) = self.length(task).cloned() else { continue };
            if let Some(count) = length.resolve(&|_, _| None).filter(|&count| count > limits::MAP_LENGTH) {
                let limit = limits::MAP_LENGTH;
                return self
                    .refuse(Some(task), format!("'{name}' maps over {count} items; the limit is {limit}"));
            }
            for (source, key) in length.sources() {
                let Some(source) = self.index_of(source) else {
                    return self
                        .refuse(Some(task), format!("'{name}' maps over '{source}', which does not exist"));
                };
                if !self.nodes[task].upstream.contains(&source) {
                    if source == task || self.reach([task], Self::downstream).contains(&source) {
                        return self
                            .refuse(Some(task), format!("'{name}' maps over a task that waits for it"));
                    }
                    self.nodes[source].guarded.push(task);
                }
                self.nodes[source].map_keys.insert(key.to_owned());
            }
        }
        Ok(())
    }

    /// A setup's scope is what lies between it and its teardowns or, with none, everything after it.
    fn link_setups(&mut self) {
        let mut pairs = BTreeSet::new();
        for setup in (0..self.len()).filter(|&task| self.task(task).role == Role::Setup) {
            let is_teardown = |&task: &TaskIndex| self.task(task).role.is_teardown();
            let after = self.reach([setup], Self::downstream);
            let teardowns: Vec<_> = self.downstream(setup).iter().copied().filter(is_teardown).collect();
            let work = after.iter().copied().filter(|task| !is_teardown(task));
            if teardowns.is_empty() {
                pairs.extend(work.clone().map(|task| (task, setup)));
            }
            for &teardown in &teardowns {
                let before = self.reach([teardown], Self::upstream);
                for task in work.clone().filter(|task| before.contains(task)) {
                    pairs.extend([(task, setup), (teardown, task)]);
                }
            }
        }
        for (task, guard) in pairs {
            if !self.nodes[task].upstream.contains(&guard) {
                self.nodes[task].guards.push(guard);
                self.nodes[guard].guarded.push(task);
            }
        }
    }
}

fn id_problem(kind: &str, id: &str) -> Option<String> {
    let allowed = |letter: char| letter.is_alphanumeric() || "_-.".contains(letter);
    if id.chars().count() > limits::ID_LENGTH {
        Some(format!("the id of {kind} can have at most {} characters", limits::ID_LENGTH))
    } else if id.is_empty() || !id.chars().all(allowed) {
        Some(format!("{id:?} cannot be the id of {kind}: use letters, digits, dashes, dots and underscores"))
    } else {
        None
    }
}
