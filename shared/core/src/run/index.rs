//! What is derived from a run's instances, so that an event costs only as much as the edges it touches.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::records::Instance;
use super::rules::Tally;
use crate::ids::{MapIndex, TaskIndex};
use crate::model::Graph;
use crate::state::TaskState;
use crate::time::Time;

/// An instance of a task that is in the run's graph.
pub type Place = (TaskIndex, MapIndex);
pub type Ranked = (Reverse<i64>, Place);

/// Ready tasks that meet the same limits. When one cannot start, none of them can.
#[derive(Debug, Default)]
pub struct Line {
    pub ready: BTreeSet<Ranked>,
    /// Those that have left the line to gather pool slots.
    pub claiming: u32,
    pub running: u32,
}

#[derive(Debug)]
pub struct Index {
    pub graph: Arc<Graph>,
    pub own: Vec<Tally>,
    /// Of each task's upstream tasks, less those that it is in step with.
    pub upstream: Vec<Tally>,
    pub all: Tally,
    pub lines: Vec<Line>,
    line_of: Vec<usize>,
    /// The lines that have ready tasks.
    pub open_lines: BTreeSet<usize>,
    /// Instances that have all their pool slots, and lack only room in the run.
    pub granted: BTreeSet<Ranked>,
    pub running: u32,
    pub timers: BTreeSet<(Time, Place)>,
    /// For a mapped task and a key, the instances that pushed it. Filled on demand.
    pub pushers: BTreeMap<TaskIndex, BTreeMap<String, Arc<[MapIndex]>>>,
}

impl Index {
    pub fn new(graph: Arc<Graph>) -> Self {
        let mut lines = BTreeMap::new();
        let line_of = (0..graph.len()).map(|at| {
            let task = graph.task(at);
            let limited = task.max_active_tis_per_dag.or(task.max_active_tis_per_dagrun).map(|_| at);
            let pools: Vec<_> = task.pools.iter().map(|claim| (&claim.pool, claim.slots)).collect();
            let next = lines.len();
            *lines.entry((limited, pools)).or_insert(next)
        });
        Self {
            line_of: line_of.collect(),
            lines: lines.values().map(|_| Line::default()).collect(),
            own: vec![Tally::default(); graph.len()],
            upstream: vec![Tally::default(); graph.len()],
            all: Tally::default(),
            open_lines: BTreeSet::new(),
            granted: BTreeSet::new(),
            running: 0,
            timers: BTreeSet::new(),
            pushers: BTreeMap::new(),
            graph,
        }
    }

    pub fn line(&self, task: TaskIndex) -> &Line {
        &self.lines[self.line_of[task]]
    }

    /// Counts some of a task's instances anew.
    pub fn recount(&mut self, task: TaskIndex, before: Tally, after: Tally) {
        if before == after {
            return;
        }
        let shift = |tally: &mut Tally| {
            *tally += after;
            *tally -= before;
        };
        shift(&mut self.own[task]);
        shift(&mut self.all);
        for &next in self.graph.downstream(task) {
            if !self.graph.in_step(task, next) {
                shift(&mut self.upstream[next]);
            }
        }
    }

    /// Enters an instance in the queues that its state calls for or, with `present` false, takes it out.
    pub fn file(&mut self, place: Place, instance: &Instance, present: bool) {
        fn toggle<T: Ord>(set: &mut BTreeSet<T>, member: T, present: bool) {
            if present {
                set.insert(member);
            } else {
                set.remove(&member);
            }
        }
        let step = |count: &mut u32| *count = if present { *count + 1 } else { *count - 1 };
        let line_number = self.line_of[place.0];
        let line = &mut self.lines[line_number];
        let ranked = || (Reverse(self.graph.priority(place.0)), place);
        self.pushers.remove(&place.0);
        if let Some(due) = instance.due() {
            toggle(&mut self.timers, (due, place), present);
        }
        if instance.turn.is_some() {
            if instance.state != TaskState::Deferred {
                step(&mut self.running);
                step(&mut line.running);
            }
        } else if let Some(claim) = &instance.claim {
            step(&mut line.claiming);
            if claim.is_complete() {
                toggle(&mut self.granted, ranked(), present);
            }
        } else if instance.state == TaskState::Scheduled {
            toggle(&mut line.ready, ranked(), present);
            toggle(&mut self.open_lines, line_number, !line.ready.is_empty());
        }
    }
}
