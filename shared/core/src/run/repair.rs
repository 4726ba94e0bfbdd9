//! What a user can do to a run: clear, mark, annotate, and edit XComs.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::index::Place;
use super::{Instance, InstanceKey, Past, Run};
use crate::ids::{BackfillId, MapIndex, TaskId, TaskIndex, UNMAPPED};
use crate::json::Json;
use crate::machine::{Chore, Refusal};
use crate::model::{Graph, Role};
use crate::state::{RunState, TaskState};
use crate::time::Time;
use crate::turn::{Lineage, Release, Xcom};

/// Some of a run's task instances.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// `None` for every task. A task with no index stands for all its instances.
    pub tasks: Option<Vec<(TaskId, Option<MapIndex>)>>,
    pub upstream: bool,
    pub downstream: bool,
    pub only_failed: bool,
    pub only_running: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Clear {
    pub selection: Selection,
    /// The run goes on with this release in place of the one that it began with.
    pub release: Option<(Release, Arc<Graph>)>,
    /// Replaces the run's `conf`.
    pub conf: Option<Json>,
    /// The run goes on as a part of this backfill.
    pub backfill: Option<BackfillId>,
    /// Set when another run clears this one.
    pub lineage: Option<Lineage>,
}

impl Run {
    pub(super) fn live_place(&self, key: &InstanceKey) -> Result<Place, Refusal> {
        let index = if key.1 == UNMAPPED { String::new() } else { format!(" with map index {}", key.1) };
        self.place(key).filter(|&(task, map_index)| self.live(task).contains(&map_index)).ok_or_else(|| {
            Refusal::NotFound(format!("run '{}' has no task '{}'{index}", self.info().run_id, key.0))
        })
    }

    /// What [`Run::clear`] would clear: the selection, with the setups and teardowns that it needs.
    pub fn select_to_clear(&self, selection: &Selection) -> Vec<InstanceKey> {
        self.select(selection, true).into_iter().map(|place| self.key(place)).collect()
    }

    /// What [`Run::mark`] would change.
    pub fn select_to_mark(&self, selection: &Selection, state: TaskState) -> Vec<InstanceKey> {
        let places = self.select(selection, false).into_iter().filter(|&place| self.at(place).state != state);
        places.map(|place| self.key(place)).collect()
    }

    /// Tasks that the run does not have are passed over, since a selection may span runs of many versions.
    fn select(&self, selection: &Selection, with_setups: bool) -> BTreeSet<Place> {
        let graph = self.graph();
        let known = |(task, index): &(TaskId, Option<MapIndex>)| Some((graph.index_of(task)?, *index));
        let mut wanted: BTreeSet<(TaskIndex, Option<MapIndex>)> = match &selection.tasks {
            Some(tasks) => tasks.iter().filter_map(known).collect(),
            None => (0..graph.len()).map(|task| (task, None)).collect(),
        };
        let steps = [
            (selection.upstream, Graph::upstream as fn(&Graph, _) -> &_),
            (selection.downstream, Graph::downstream),
        ];
        let (whole, single): (Vec<_>, Vec<_>) =
            wanted.iter().copied().partition(|(_, index)| index.is_none());
        for (_, step) in steps.into_iter().filter(|(asked, _)| *asked) {
            wanted.extend(
                graph.reach(whole.iter().map(|(task, _)| *task), step).into_iter().map(|task| (task, None)),
            );
            for &(from, index) in &single {
                let relatives = graph.reach([from], step).into_iter();
                wanted.extend(relatives.map(|task| (task, index.filter(|_| graph.in_step(from, task)))));
            }
        }
        let fits = |instance: &Instance| {
            let running = matches!(instance.state, TaskState::Queued | TaskState::Running);
            (!selection.only_failed || instance.state.is_failure()) && (!selection.only_running || running)
        };
        let mut places = BTreeSet::new();
        for (task, index) in wanted {
            let live = self.live(task);
            let indexes = index.map_or(live.clone(), |index| index..index.saturating_add(1));
            let found = indexes.filter(|index| live.contains(index)).map(|index| (task, index));
            places.extend(found.filter(|&place| fits(self.at(place))));
        }
        if with_setups {
            let tasks: BTreeSet<_> = places.iter().map(|place| place.0).collect();
            for task in self.setups_and_teardowns(&tasks) {
                places.extend(self.live(task).map(|index| (task, index)));
            }
        }
        places
    }

    /// What was torn down must be set up again, and then torn down again.
    fn setups_and_teardowns(&self, tasks: &BTreeSet<TaskIndex>) -> BTreeSet<TaskIndex> {
        let graph = self.graph();
        let work = tasks.iter().filter(|&&task| !graph.task(task).role.is_teardown());
        let near =
            work.flat_map(|task| graph.upstream(*task).iter().chain(graph.guards(*task)).chain([task]));
        let setups: BTreeSet<_> =
            near.copied().filter(|&task| graph.task(task).role == Role::Setup).collect();
        let after = setups.iter().flat_map(|&setup| graph.downstream(setup)).copied();
        let teardowns = after.filter(|&task| graph.task(task).role.is_teardown());
        setups.iter().copied().chain(teardowns).filter(|task| !tasks.contains(task)).collect()
    }

    /// Gives the instances that were cleared. If there are none, nothing changes.
    pub fn clear(&mut self, clear: Clear, now: Time) -> Vec<InstanceKey> {
        let cleared = self.select_to_clear(&clear.selection);
        if cleared.is_empty() {
            return cleared;
        }
        if self.info().lineage != clear.lineage {
            self.records.info.edit().lineage = clear.lineage;
        }
        if let Some(conf) = clear.conf {
            self.records.info.edit().conf = Some(conf);
        }
        if clear.backfill.is_some() || (self.info().backfill.is_some() && self.status().state.is_finished()) {
            self.records.info.edit().backfill = clear.backfill;
        }
        let places: BTreeSet<_> = cleared.iter().filter_map(|key| self.place(key)).collect();
        self.reset(&places, now);
        if let Some((release, graph)) = clear.release {
            self.rebase(release, graph, now);
        }
        self.expand_literals(now);
        self.reopen(now);
        cleared
    }

    fn reset(&mut self, places: &BTreeSet<Place>, now: Time) {
        for &place in places {
            self.reset_instance(place, now);
        }
        for task in places.iter().map(|place| place.0).collect::<BTreeSet<_>>() {
            let record = self.record(task);
            if record.past != Past::Unasked {
                self.set_past(task, Past::Unasked);
            }
            // What it maps over may come out longer or shorter this time.
            if record.width.is_some() && self.live(task).all(|index| places.contains(&(task, index))) {
                self.collapse(task, now);
            }
        }
    }

    fn collapse(&mut self, task: TaskIndex, now: Time) {
        self.reset_instance((task, UNMAPPED), now);
        self.set_width(task, None);
    }

    fn reset_instance(&mut self, place: Place, now: Time) {
        self.interrupt(place);
        self.edit(place, |instance| {
            instance.close_try(now);
            let Instance { try_number, earlier_tries, note, turn, .. } = std::mem::take(instance);
            *instance = Instance {
                try_number,
                cleared_tries: try_number,
                earlier_tries,
                note,
                turn,
                ..Instance::default()
            };
        });
    }

    /// Tasks that are gone from the new graph stop, and those that changed their shape begin again.
    fn rebase(&mut self, release: Release, new: Arc<Graph>, now: Time) {
        let old = self.graph().clone();
        for task in 0..old.len() {
            let successor = new.index_of(&old.task(task).task_id);
            let reshaped =
                successor.is_some_and(|next| new.length(next).is_some() != old.length(task).is_some());
            for place in self.live(task).map(|index| (task, index)) {
                if reshaped || (successor.is_none() && !self.at(place).state.is_finished()) {
                    self.reset_instance(place, now);
                } else if self.at(place).claim.is_some() {
                    self.drop_claim(place);
                }
            }
            if reshaped {
                self.collapse(task, now);
            }
        }
        self.records.info.edit().release = release;
        self.attach(new);
    }

    fn reopen(&mut self, now: Time) {
        let finished = self.status().state.is_finished();
        let status = self.records.status.edit();
        status.stopped_by = None;
        if finished {
            (status.started_at, status.ended_at, status.reason) = (None, None, None);
            status.revisions += 1;
            self.ask_for_seat();
        }
        self.set_state(if finished { RunState::Queued } else { self.status().state }, now);
        self.report_who_waits();
        self.stir_all();
    }

    /// Gives the instances that changed. Tasks that had failed for want of them get another chance.
    pub fn mark(
        &mut self,
        selection: &Selection,
        state: TaskState,
        now: Time,
    ) -> Result<Vec<InstanceKey>, Refusal> {
        if !matches!(state, TaskState::Success | TaskState::Failed | TaskState::Skipped) {
            return Err(Refusal::Invalid(format!(
                "a task can be marked success, failed or skipped, not {state}"
            )));
        }
        let marked = self.select_to_mark(selection, state);
        let places: BTreeSet<_> = marked.iter().filter_map(|key| self.place(key)).collect();
        if places.is_empty() {
            return Ok(marked);
        }
        for &place in &places {
            let was_running = self.at(place).turn.is_some();
            self.conclude(place, state, Some(format!("a user marked it {state}")), now);
            if was_running {
                self.call_task_back(place, now);
            }
        }
        let downstream = Selection { downstream: true, only_failed: true, ..selection.clone() };
        let mut blocked = self.select(&downstream, false);
        blocked
            .retain(|&place| state != TaskState::Failed && self.at(place).state == TaskState::UpstreamFailed);
        self.reset(&blocked, now);
        self.expand_literals(now);
        if !blocked.is_empty() {
            self.reopen(now);
        } else if self.status().state.is_finished() && self.total_tally().unfinished() == 0 {
            let (outcome, reason) = self.outcome();
            let status = self.records.status.edit();
            (status.reason, status.revisions) = (reason, status.revisions + 1);
            self.set_state(outcome, now);
        }
        Ok(marked)
    }

    /// Success marks every task so. Failure stops the unfinished ones. Queued lets the run go on.
    pub fn mark_run(&mut self, state: RunState, now: Time) -> Result<(), Refusal> {
        let reason = format!("a user marked the run {state}");
        match state {
            RunState::Running => {
                return Err(Refusal::Invalid("a run can be marked success, failed or queued".into()));
            }
            RunState::Queued => {
                self.reopen(now);
                return Ok(());
            }
            RunState::Failed => {
                self.unfinished().into_iter().for_each(|place| self.abandon(place, &reason, now))
            }
            RunState::Success => {
                for place in self.select(&Selection::default(), false) {
                    if self.at(place).state != TaskState::Success {
                        self.conclude(place, TaskState::Success, Some(reason.clone()), now);
                    }
                }
            }
        }
        self.records.status.edit().revisions += 1;
        self.end(state, (state == RunState::Failed).then_some(reason), now);
        Ok(())
    }

    pub fn set_note(&mut self, note: Option<String>, now: Time) {
        let status = self.records.status.edit();
        (status.note, status.updated_at) = (note, now);
        self.records.outbox.post_once(Chore::Summarize);
    }

    pub fn set_task_note(&mut self, key: &InstanceKey, note: Option<String>) -> Result<(), Refusal> {
        let place = self.live_place(key)?;
        self.edit(place, |instance| instance.note = note);
        Ok(())
    }

    /// Sets the XCom named `name` or, given none, deletes it.
    pub fn set_xcom(&mut self, key: &InstanceKey, name: &str, xcom: Option<Xcom>) -> Result<(), Refusal> {
        let place = self.live_place(key)?;
        self.edit(place, |instance| {
            instance.xcoms.retain(|old| old.key != name);
            instance.xcoms.extend(xcom);
        });
        Ok(())
    }
}
