//! The run as a whole: its creation, admission, alarms, end and deletion.

use std::sync::Arc;

use super::index::Place;
use super::{Alarm, Run};
use crate::ids::{TaskIndex, UNMAPPED};
use crate::machine::{Chore, DagNews, Lane, Letter, Seat};
use crate::model::{DeadlineReference, Graph, Role};
use crate::state::{RunState, RunType, TaskState};
use crate::time::{Span, Time, isoformat};
use crate::turn::{Callback, RunInfo};

/// A deleted run's journal outlives every cache of it, or a stale writer could begin it again.
const KEEP_DELETED: Span = Span::seconds(86_400);

impl Run {
    pub fn create(info: RunInfo, graph: Arc<Graph>, note: Option<String>, now: Time) -> Self {
        let mut run = Self::default();
        *run.records.info.edit() = info;
        let status = run.records.status.edit();
        (status.note, status.updated_at) = (note, now);
        run.attach(graph);
        run.skip_tasks_out_of_date(now);
        run.expand_literals(now);
        run.set_alarms();
        run.ask_for_seat();
        run
    }

    pub(super) fn skip_tasks_out_of_date(&mut self, now: Time) {
        let graph = self.graph().clone();
        let Some(date) = self.info().logical_date.filter(|_| self.info().backfill.is_none()) else { return };
        for (task, def) in graph.def.tasks.iter().enumerate() {
            let outside = def.start_date.is_some_and(|start| date < start)
                || def.end_date.is_some_and(|end| date > end);
            if outside && self.at((task, UNMAPPED)).state == TaskState::None {
                let reason =
                    "the run's logical date is outside the task's start_date and end_date".to_owned();
                self.conclude((task, UNMAPPED), TaskState::Skipped, Some(reason), now);
            }
        }
    }

    fn set_alarms(&mut self) {
        let (graph, info) = (self.graph().clone(), self.info().clone());
        for (index, deadline) in graph.def.deadlines.iter().enumerate() {
            let from = match deadline.reference {
                DeadlineReference::LogicalDate => info.logical_date,
                DeadlineReference::QueuedAt => Some(info.queued_at),
                DeadlineReference::Fixed(at) => Some(at),
            };
            if let Some(from) = from {
                self.records.alarms.insert((from + deadline.interval, Alarm::Deadline(index)), ());
            }
        }
        // As in Airflow, only scheduled runs have service levels.
        for task in graph.def.tasks.iter().filter(|_| info.run_type == RunType::Scheduled) {
            if let Some(sla) = task.sla {
                self.records.alarms.insert((info.run_after + sla, Alarm::Sla(task.task_id.clone())), ());
            }
        }
    }

    pub(super) fn ring_alarms(&mut self, now: Time) {
        let mut late = Vec::new();
        while let Some((at, alarm)) = self.records.alarms.keys().next().filter(|(at, _)| *at <= now).cloned()
        {
            self.records.alarms.remove(&(at, alarm.clone()));
            match alarm {
                Alarm::Deadline(index) => {
                    self.alert("deadline_missed", format!("The run had not ended by {}.", isoformat(at)));
                    self.call_back(None, Callback::Deadline { index, at }, now);
                }
                Alarm::Sla(task_id) => {
                    let tally = self.graph().index_of(&task_id).map(|task| self.tally(task));
                    if tally.is_some_and(|tally| tally.unfinished() + tally.failures() > 0) {
                        late.push(task_id);
                    }
                }
            }
        }
        if !late.is_empty() {
            let names: Vec<_> = late.iter().take(20).map(|task| task.as_str()).collect();
            self.alert("sla_missed", format!("Not done within their sla: {}.", names.join(", ")));
            if self.graph().def.callbacks.sla_miss {
                self.call_back(None, Callback::SlaMiss { tasks: late }, now);
            }
        }
    }

    fn alert(&mut self, event: &str, detail: String) {
        self.records.outbox.post(Letter::Chore(Chore::Alert { event: event.to_owned(), detail }));
    }

    pub(super) fn ask_for_seat(&mut self) {
        let ticket = self.records.outbox.next_serial();
        let info = self.info();
        let lane = match info.backfill {
            Some(backfill) => Lane::Backfill(backfill),
            None if info.despite_pause => Lane::DespitePause,
            None => Lane::Normal,
        };
        let seat = Seat { lane, run_after: info.run_after, run: info.key.clone(), ticket };
        let news = DagNews::Admit {
            seat: seat.clone(),
            run_id: info.run_id.clone(),
            logical_date: info.logical_date,
        };
        self.records.outbox.post(Letter::Dag(info.dag_id.clone(), news));
        self.records.status.edit().seat = Some(seat);
    }

    pub(super) fn give_up_seat(&mut self, outcome: Option<RunState>) {
        let status = self.records.status.edit();
        status.in_the_way_of = None;
        if let Some(seat) = status.seat.take() {
            self.records
                .outbox
                .post(Letter::Dag(self.info().dag_id.clone(), DagNews::Leave { seat, outcome }));
        }
    }

    /// False if the run no longer wants this seat.
    pub(super) fn admitted(&mut self, seat: &Seat, serial: u64, held: bool, now: Time) -> bool {
        let wanted = self.status().seat.as_ref() == Some(seat);
        if !wanted || serial <= self.status().admission_serial {
            return wanted;
        }
        let status = self.records.status.edit();
        (status.admission_serial, status.held) = (serial, held);
        if status.state == RunState::Queued {
            status.started_at = Some(now);
            self.set_state(RunState::Running, now);
        }
        if held {
            let claiming = self.instances().filter(|(_, _, instance)| instance.claim.is_some());
            for place in claiming.map(|(task, index, _)| (task, index)).collect::<Vec<_>>() {
                self.drop_claim(place);
            }
        }
        self.stir_all();
        true
    }

    pub(super) fn turned_away(&mut self, seat: &Seat, now: Time) {
        if self.status().seat.as_ref() == Some(seat) && self.status().state == RunState::Queued {
            self.end(RunState::Failed, Some("its backfill was cancelled".to_owned()), now);
        }
    }

    pub(super) fn set_state(&mut self, state: RunState, now: Time) {
        let status = self.records.status.edit();
        (status.state, status.updated_at) = (state, now);
        self.records.outbox.post_once(Chore::Summarize);
    }

    pub(super) fn timeout_at(&self) -> Option<Time> {
        let started_at = self.status().started_at.filter(|_| self.is_going())?;
        Some(started_at + self.graph().def.run_timeout?)
    }

    pub(super) fn enforce_timeout(&mut self, now: Time) {
        if self.timeout_at().is_some_and(|at| at <= now) && self.total_tally().unfinished() > 0 {
            let reason = "the run passed its dagrun_timeout";
            for place in self.unfinished() {
                self.conclude(place, TaskState::Skipped, Some(reason.to_owned()), now);
            }
            self.end(RunState::Failed, Some(reason.to_owned()), now);
            self.call_dag_back(now);
        }
    }

    pub(super) fn unfinished(&self) -> Vec<Place> {
        let open = self.instances().filter(|(_, _, instance)| !instance.state.is_finished());
        open.map(|(task, map_index, _)| (task, map_index)).collect()
    }

    /// Tasks that had begun fail, and the others are skipped.
    pub(super) fn abandon(&mut self, place: Place, reason: &str, now: Time) {
        let instance = self.at(place);
        let begun = instance.turn.is_some() || instance.waiting.is_some();
        self.conclude(
            place,
            if begun { TaskState::Failed } else { TaskState::Skipped },
            Some(reason.to_owned()),
            now,
        );
        if begun {
            self.call_task_back(place, now);
        }
    }

    pub(super) fn fail_fast(&mut self, (failed, _): Place, now: Time) {
        let graph = self.graph().clone();
        if !graph.def.fail_fast || graph.task(failed).role.is_teardown() {
            return;
        }
        let task_id = graph.task(failed).task_id.clone();
        let reason = format!("'{task_id}' failed, and the DAG has fail_fast");
        self.records.status.edit().stopped_by = Some(task_id);
        for place in self.unfinished().into_iter().filter(|place| !graph.task(place.0).role.is_teardown()) {
            self.abandon(place, &reason, now);
        }
    }

    pub(super) fn finish_if_done(&mut self, now: Time) {
        if self.total_tally().unfinished() == 0 {
            let (state, reason) = self.outcome();
            self.end(state, reason, now);
            self.call_dag_back(now);
        }
    }

    /// The last tasks decide, not counting teardowns unless they ask to count.
    pub(super) fn outcome(&self) -> (RunState, Option<String>) {
        let graph = self.graph();
        let counts = |task: TaskIndex| graph.task(task).role != Role::Teardown { fails_run: false };
        let is_last =
            |task: TaskIndex| counts(task) && !graph.downstream(task).iter().any(|&next| counts(next));
        let stopped = self.status().stopped_by.as_ref().and_then(|task| graph.index_of(task));
        let mut deciding = (0..graph.len()).filter(|&task| is_last(task)).chain(stopped);
        if !deciding.any(|task| self.tally(task).failures() > 0) {
            return (RunState::Success, None);
        }
        let culprit = self.culprit().filter(|&place| self.at(place).state == TaskState::Failed);
        (RunState::Failed, culprit.map(|(task, _)| format!("task '{}' failed", graph.task(task).task_id)))
    }

    /// The first task to fail or, if none did, the last to end.
    fn culprit(&self) -> Option<Place> {
        let failed = self.instances().filter(|(_, _, instance)| instance.state == TaskState::Failed);
        let first_failed = failed.min_by_key(|(_, _, instance)| instance.ended_at);
        let found =
            first_failed.or_else(|| self.instances().max_by_key(|(_, _, instance)| instance.ended_at));
        found.map(|(task, map_index, _)| (task, map_index))
    }

    pub(super) fn end(&mut self, state: RunState, reason: Option<String>, now: Time) {
        let status = self.records.status.edit();
        (status.ended_at, status.reason, status.held) = (Some(now), reason, false);
        self.set_state(state, now);
        self.give_up_seat(Some(state));
        // A task that failed has missed its sla, but only once the time has come.
        self.records
            .alarms
            .extract(|(_, alarm), ()| state == RunState::Success || !matches!(alarm, Alarm::Sla(_)));
    }

    fn call_dag_back(&mut self, now: Time) {
        let (callbacks, status) = (self.graph().def.callbacks, self.status());
        let succeeded = status.state == RunState::Success;
        if if succeeded { callbacks.success } else { callbacks.failure } {
            let reason = status.reason.clone().unwrap_or_else(|| status.state.to_string());
            self.call_back(self.culprit(), Callback::Dag { succeeded, reason }, now);
        }
    }

    /// Leaves a tombstone. The engine purges the journal at [`Run::purge_at`].
    pub fn delete(&mut self, now: Time) {
        for place in self.unfinished() {
            self.conclude(place, TaskState::Skipped, Some("the run was deleted".to_owned()), now);
        }
        for turn in self.turns().map(|(turn, _)| turn).collect::<Vec<_>>() {
            self.revoke(turn);
        }
        self.give_up_seat(None);
        self.records.alarms.extract(|_, ()| true);
        self.records.status.edit().deleted_at.get_or_insert(now);
        self.set_state(RunState::Failed, now);
    }

    pub fn purge_at(&self) -> Option<Time> {
        let quiet = self.records.outbox.is_empty() && self.records.turns.is_empty();
        self.status().deleted_at.filter(|_| quiet).map(|at| at + KEEP_DELETED)
    }
}
