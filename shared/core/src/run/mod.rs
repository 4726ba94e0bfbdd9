//! The run machine: task states, trigger rules, mapping, retries and waits.
//!
//! | A task in         | goes to                        | when                                   | in          |
//! |-------------------|--------------------------------|----------------------------------------|-------------|
//! | none              | scheduled                      | its trigger rule is met                | `advance`   |
//! | none              | skipped, upstream_failed       | the rule cannot be met, or by a branch | `advance`   |
//! | scheduled         | queued, or running if chained  | it has room and its pool slots         | `launching` |
//! | queued            | running                        | its worker says so                     | `endings`   |
//! | queued, running   | success, skipped, failed       | its turn ends, or its worker dies      | `endings`   |
//! | queued, running   | up_for_retry                   | likewise, with tries left              | `endings`   |
//! | queued, running   | deferred, up_for_reschedule    | its turn ends in a wait                | `waits`     |
//! | any of those three| scheduled                      | the time or the awaited thing comes    | `waits`     |
//! | any               | none, success, failed, skipped | a user clears or marks it              | `repair`    |
//!
//! News of a turn or a ticket that the run no longer has is late or repeated, and changes nothing.

mod advance;
mod endings;
mod giving_way;
mod imported;
mod index;
mod launching;
mod lifecycle;
mod records;
mod repair;
mod retry;
mod rules;
mod usage;
mod waits;
mod why;

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{Arc, LazyLock};

use self::index::{Index, Place};
pub use self::launching::Pools;
pub use self::records::{
    Alarm, Claim, Ending, Instance, InstanceKey, Past, Status, TaskRecord, Try, Turn, Waiting,
};
pub use self::repair::{Clear, Selection};
pub use self::rules::Tally;
pub use self::usage::Usage;
pub use self::why::Why;
use crate::ids::{MapIndex, RunKey, TaskId, TaskIndex, Ticket, TurnId, UNMAPPED};
use crate::machine::{Cell, Ledger, Machine, Outbox, RunNews, Tracked, Watcher, tracked};
use crate::model::Graph;
use crate::state::{RunState, TaskState};
use crate::summary::{InstanceSummary, RunSummary};
use crate::time::{Span, Time};
use crate::turn::{RunInfo, Xcom};

tracked! {
    pub struct Records / RunPatch {
        info: Cell<RunInfo>,
        status: Cell<Status>,
        tasks: Ledger<TaskId, TaskRecord>,
        /// An instance that nothing has happened to has no entry.
        instances: Ledger<InstanceKey, Instance>,
        turns: Ledger<TurnId, Turn>,
        alarms: Ledger<(Time, Alarm), ()>,
        watchers: Ledger<(RunKey, Ticket), Watcher>,
        usage: Cell<Usage>,
        outbox: Outbox,
    }
}

/// Until [`Run::attach`] has given it its graph, a run can only take patches and give its info.
#[derive(Debug, Default)]
pub struct Run {
    records: Records,
    index: Option<Index>,
    /// Tasks, or single instances, whose trigger rules must be looked at before the run is settled.
    stirred: BTreeSet<(TaskIndex, Option<MapIndex>)>,
    pools: Pools,
    /// Whoever commits this step offers to take the next turn, and has this long for it.
    chain: Option<Span>,
    new_turns: Vec<TurnId>,
    new_revocations: Vec<TurnId>,
}

static UNTOUCHED: LazyLock<Instance> = LazyLock::new(Instance::default);

impl Run {
    /// False for a key that has no journal.
    pub fn exists(&self) -> bool {
        !self.info().key.is_empty()
    }

    pub fn needs_graph(&self) -> bool {
        self.exists() && self.index.is_none()
    }

    /// `graph` is the definition that the run's release names.
    pub fn attach(&mut self, graph: Arc<Graph>) {
        // These are places in the graph that it had.
        self.stirred.clear();
        let mut index = Index::new(graph.clone());
        for task in 0..graph.len() {
            let task_id = &graph.task(task).task_id;
            let live = self.map_indexes(task_id);
            let mut tally = Tally::of(TaskState::None, live.len() as u32);
            for (map_index, instance) in self.stored_instances(task_id) {
                index.file((task, map_index), instance, true);
                if live.contains(&map_index) {
                    tally += Tally::of(instance.state, 1);
                    tally -= Tally::of(TaskState::None, 1);
                }
            }
            index.recount(task, Tally::default(), tally);
        }
        self.index = Some(index);
    }

    pub fn graph(&self) -> &Arc<Graph> {
        &self.index().graph
    }

    pub fn info(&self) -> &RunInfo {
        &self.records.info
    }

    pub fn status(&self) -> &Status {
        &self.records.status
    }

    pub fn summary(&self) -> RunSummary {
        let status = self.status().clone();
        RunSummary {
            info: self.info().clone(),
            state: status.state,
            started_at: status.started_at,
            ended_at: status.ended_at,
            updated_at: status.updated_at,
            note: status.note,
            reason: status.reason,
        }
    }

    /// The map indexes that a task has now: just -1 until it is expanded.
    pub fn map_indexes(&self, task_id: &str) -> Range<MapIndex> {
        match self.records.tasks.get(task_id).and_then(|task| task.width) {
            Some(width) => 0..width as MapIndex,
            None => UNMAPPED..0,
        }
    }

    pub fn instance(&self, task_id: &str, map_index: MapIndex) -> Option<&Instance> {
        let task = self.graph().index_of(task_id)?;
        self.map_indexes(task_id).contains(&map_index).then(|| self.at((task, map_index)))
    }

    pub fn instances_of(&self, task: TaskIndex) -> impl ExactSizeIterator<Item = (MapIndex, &Instance)> {
        self.live(task).map(move |map_index| (map_index, self.at((task, map_index))))
    }

    /// Upstream tasks first.
    pub fn instances(&self) -> impl Iterator<Item = (TaskIndex, MapIndex, &Instance)> {
        let of =
            |&task: &TaskIndex| self.instances_of(task).map(move |(index, instance)| (task, index, instance));
        self.graph().order().iter().flat_map(of)
    }

    pub fn instance_summaries(&self) -> Vec<InstanceSummary> {
        let summary = |(task, map_index, instance): (TaskIndex, MapIndex, &Instance)| InstanceSummary {
            task_id: self.graph().task(task).task_id.clone(),
            map_index,
            state: instance.state,
            try_number: instance.try_number,
            max_tries: self.max_tries(task, instance),
            started_at: instance.started_at,
            ended_at: instance.ended_at,
        };
        self.instances().map(summary).collect()
    }

    pub fn max_tries(&self, task: TaskIndex, instance: &Instance) -> u32 {
        self.graph().task(task).retry.retries.saturating_add(instance.cleared_tries)
    }

    /// The states of one task's instances.
    pub fn tally(&self, task: TaskIndex) -> Tally {
        self.index().own[task]
    }

    /// The states of all the run's instances.
    pub fn total_tally(&self) -> Tally {
        self.index().all
    }

    pub fn turns(&self) -> impl Iterator<Item = (TurnId, &Turn)> {
        self.records.turns.iter().map(|(&id, turn)| (id, turn))
    }

    pub fn turn(&self, turn: TurnId) -> Option<&Turn> {
        self.records.turns.get(&turn)
    }

    /// The instances of a mapped task that pushed `key`, in order.
    pub fn pushers(&mut self, task: TaskIndex, key: &str) -> Arc<[MapIndex]> {
        if let Some(known) = self.index().pushers.get(&task).and_then(|keys| keys.get(key)) {
            return known.clone();
        }
        let pushed = self.instances_of(task).filter(|(_, instance)| xcom(instance, key).is_some());
        let found: Arc<[MapIndex]> = pushed.map(|(map_index, _)| map_index).collect();
        self.index_mut().pushers.entry(task).or_default().insert(key.to_owned(), found.clone());
        found
    }

    /// The turns made, and those revoked, since the last call.
    pub fn take_new_turns(&mut self) -> (Vec<TurnId>, Vec<TurnId>) {
        self.chain = None;
        (std::mem::take(&mut self.new_turns), std::mem::take(&mut self.new_revocations))
    }

    fn index(&self) -> &Index {
        self.index.as_ref().expect("the engine attaches a run's graph before it uses the run")
    }

    fn index_mut(&mut self) -> &mut Index {
        self.index.as_mut().expect("the engine attaches a run's graph before it uses the run")
    }

    fn is_going(&self) -> bool {
        self.status().state == RunState::Running && !self.status().held
    }

    fn live(&self, task: TaskIndex) -> Range<MapIndex> {
        self.map_indexes(&self.graph().task(task).task_id)
    }

    fn record(&self, task: TaskIndex) -> TaskRecord {
        self.records.tasks.get(&self.graph().task(task).task_id).copied().unwrap_or_default()
    }

    fn key(&self, (task, map_index): Place) -> InstanceKey {
        (self.graph().task(task).task_id.clone(), map_index)
    }

    fn place(&self, (task_id, map_index): &InstanceKey) -> Option<Place> {
        Some((self.graph().index_of(task_id)?, *map_index))
    }

    fn at(&self, place: Place) -> &Instance {
        self.records.instances.get(&self.key(place)).unwrap_or(&UNTOUCHED)
    }

    /// Also those beyond the task's width, which are kept for their try numbers.
    fn stored_instances(&self, task_id: &TaskId) -> impl Iterator<Item = (MapIndex, &Instance)> {
        let range = (task_id.clone(), MapIndex::MIN)..=(task_id.clone(), MapIndex::MAX);
        self.records.instances.range(range).map(|((_, map_index), instance)| (*map_index, instance))
    }

    /// The one way to change an instance, so that the index stays true.
    fn edit<T>(&mut self, place: Place, change: impl FnOnce(&mut Instance) -> T) -> T {
        let (key, is_live) = (self.key(place), self.live(place.0).contains(&place.1));
        let index = self.index.as_mut().expect("the graph is attached");
        let instance = self.records.instances.edit_or_default(key);
        let before = instance.state;
        index.file(place, instance, false);
        let result = change(instance);
        index.file(place, instance, true);
        let after = instance.state;
        if is_live && before != after {
            index.recount(place.0, Tally::of(before, 1), Tally::of(after, 1));
            if after.is_finished() {
                self.stir_after(place, after);
            }
        }
        result
    }

    fn set_width(&mut self, task: TaskIndex, width: Option<u32>) {
        let task_id = self.graph().task(task).task_id.clone();
        self.records.tasks.edit_or_default(task_id).width = width;
        let before = self.tally(task);
        let after = self.instances_of(task).map(|(_, instance)| Tally::of(instance.state, 1)).collect();
        self.index_mut().recount(task, before, after);
        self.stirred.insert((task, None));
    }
}

pub fn xcom<'a>(instance: &'a Instance, key: &str) -> Option<&'a Xcom> {
    instance.xcoms.iter().find(|xcom| xcom.key == key)
}

impl Tracked for Run {
    type Patch = RunPatch;

    fn take_patch(&mut self) -> RunPatch {
        self.records.take_patch()
    }

    fn snapshot(&self) -> RunPatch {
        let mut patch = self.records.snapshot();
        if self.purge_at().is_some() {
            // A tombstone is small enough to need no blob, and so can be the last thing to go.
            (patch.tasks, patch.instances) = Default::default();
            if let Some(info) = &mut patch.info {
                (info.conf, info.asset_events) = Default::default();
            }
        }
        patch
    }

    fn apply(&mut self, patch: RunPatch) {
        if patch.info.is_some() || patch.tasks != Default::default() {
            self.index = None;
        }
        if let Some(mut index) = self.index.take() {
            for (key, after) in &patch.instances.set {
                let Some(place) = index.graph.index_of(&key.0).map(|task| (task, key.1)) else { continue };
                let is_live = self.map_indexes(&key.0).contains(&key.1);
                let before = self.records.instances.get(key).unwrap_or(&UNTOUCHED);
                index.file(place, before, false);
                index.file(place, after, true);
                if is_live {
                    index.recount(place.0, Tally::of(before.state, 1), Tally::of(after.state, 1));
                }
            }
            self.index = Some(index);
        }
        self.records.apply(patch);
    }
}

impl Machine for Run {
    type News = RunNews;

    fn receive(&mut self, news: RunNews, now: Time) {
        let give_back = news.give_back(Some(&self.info().dag_id));
        let wanted = match news {
            RunNews::Admitted { seat, serial, held } => self.admitted(&seat, serial, held, now),
            RunNews::Granted { request, perishable } => self.granted(&request, perishable, now),
            RunNews::Watched(watcher) => self.watched(*watcher),
            RunNews::TurnedAway { seat } => return self.turned_away(&seat, now),
            RunNews::GiveWay { seat, to } => return self.asked_to_give_way(&seat, to),
            RunNews::Seen { instance, ticket, verdict } => return self.seen(&instance, ticket, verdict),
            RunNews::Began { turn, at } => return self.began(turn, at),
            RunNews::Ended { turn, ending } => return self.ended(turn, *ending, now),
            RunNews::Lost { turn } => return self.lost(turn, now),
        };
        if let Some(letter) = give_back.filter(|_| !wanted) {
            self.records.outbox.post(letter);
        }
    }

    fn settle(&mut self, now: Time) {
        if !self.exists() {
            return;
        }
        self.ring_alarms(now);
        self.enforce_timeout(now);
        if self.is_going() {
            self.end_due_waits(now);
            self.advance(now);
            self.launch_ready(now);
            self.finish_if_done(now);
            self.give_way_if_idle(now);
        }
        // Admission, and the end of a hold, stir every task again.
        self.stirred.clear();
        self.answer_watchers(now);
    }

    fn outbox(&mut self) -> &mut Outbox {
        &mut self.records.outbox
    }

    fn deadline(&self) -> Option<Time> {
        let timer = self.index.as_ref()?.timers.first().map(|(at, _)| *at).filter(|_| self.is_going());
        let alarm = self.records.alarms.keys().next().map(|(at, _)| *at);
        [timer, alarm, self.timeout_at(), self.purge_at()].into_iter().flatten().min()
    }

    fn is_owed(&self) -> bool {
        !self.records.outbox.is_empty() || !self.records.turns.is_empty()
    }
}
