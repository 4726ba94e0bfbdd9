//! Tasks that wait with no process: for a time, a person, an outside call or another run.

use strum::IntoEnumIterator;

use super::index::Place;
use super::{InstanceKey, Past, Run, Tally, Waiting};
use crate::ids::{TaskIndex, Ticket, UNMAPPED};
use crate::json::Json;
use crate::machine::{Chore, Letter, Refusal, Watcher};
use crate::state::TaskState;
use crate::time::Time;
use crate::turn::{Cause, RunSelector, Until, Verdict, Wait, Watch};

impl Run {
    pub(super) fn wait(&mut self, place: Place, wait: Wait, now: Time) {
        let ticket = self.records.outbox.next_serial();
        if let Until::Seen(watch) = &wait.until {
            self.ask_about(place, ticket, watch.clone(), wait.timeout_at);
        }
        let early = self.at(place).answer.clone().filter(|_| wait.until == Until::Signal);
        self.edit(place, |instance| {
            let pokes = matches!(wait.until, Until::Poke(_));
            instance.state = if pokes { TaskState::UpForReschedule } else { TaskState::Deferred };
            if let Until::Approval(approval) = &wait.until {
                (instance.approval, instance.answer) = (Some(Box::new(approval.clone())), None);
            }
            instance.waits += 1;
            instance.waiting = Some(Box::new(Waiting { wait, since: now, ticket, cause: None }));
        });
        if let Some(payload) = early {
            self.end_wait(place, Cause::Answered(payload));
        }
    }

    fn ask_about(&mut self, place: Place, ticket: Ticket, watch: Watch, expires: Option<Time>) {
        let watcher =
            Watcher { run: self.info().key.clone(), ticket, instance: self.key(place), watch, expires };
        self.records.outbox.post(Letter::Chore(Chore::Watch(Box::new(watcher))));
    }

    fn end_wait(&mut self, place: Place, cause: Cause) {
        self.edit(place, |instance| {
            instance.state = TaskState::Scheduled;
            instance.waiting.iter_mut().for_each(|waiting| waiting.cause = Some(cause.clone()));
        });
    }

    fn open_wait(&self, place: Place) -> Option<&Waiting> {
        self.at(place).waiting.as_deref().filter(|waiting| waiting.cause.is_none())
    }

    pub(super) fn end_due_waits(&mut self, now: Time) {
        while let Some(&(due, place)) = self.index().timers.first().filter(|(due, _)| *due <= now) {
            match self.open_wait(place).map(|waiting| &waiting.wait) {
                None => self.edit(place, |instance| {
                    (instance.state, instance.retry_at) = (TaskState::Scheduled, None)
                }),
                Some(wait) if wait.timeout_at == Some(due) => self.end_wait(place, Cause::TimedOut),
                Some(Wait { until: Until::Trigger(_), timeout_at, .. }) => {
                    if timeout_at.is_some_and(|at| at <= now) {
                        self.end_wait(place, Cause::TimedOut);
                        continue;
                    }
                    self.edit(place, |instance| {
                        instance.waiting.iter_mut().for_each(|waiting| waiting.cause = Some(Cause::Due));
                    });
                    self.start(place, now);
                }
                Some(_) => self.end_wait(place, Cause::Due),
            }
        }
    }

    /// Delivers an outside callback. It is kept if the task has not begun to wait yet.
    pub fn signal(&mut self, key: &InstanceKey, payload: Json) -> Result<(), Refusal> {
        let place = self.live_place(key)?;
        let instance = self.at(place);
        if instance.answer.as_ref() == Some(&payload) {
            return Ok(());
        }
        if instance.answer.is_some() || instance.state.is_finished() {
            return Err(Refusal::Conflict(format!("task '{}' no longer waits for a callback", key.0)));
        }
        self.edit(place, |instance| instance.answer = Some(payload.clone()));
        if self.open_wait(place).is_some_and(|waiting| waiting.wait.until == Until::Signal) {
            self.end_wait(place, Cause::Answered(payload));
        }
        Ok(())
    }

    /// Delivers a person's answer, which the caller has checked against the question.
    pub fn answer_approval(&mut self, key: &InstanceKey, answer: Json) -> Result<(), Refusal> {
        let place = self.live_place(key)?;
        if !self.open_wait(place).is_some_and(|waiting| matches!(waiting.wait.until, Until::Approval(_))) {
            return Err(Refusal::Conflict(format!("task '{}' is not waiting for an answer", key.0)));
        }
        self.edit(place, |instance| instance.answer = Some(answer.clone()));
        self.end_wait(place, Cause::Answered(answer));
        Ok(())
    }

    /// Asks about the previous run the first time that `depends_on_past` stands in a task's way.
    pub(super) fn past_allows(&mut self, task: TaskIndex) -> bool {
        let graph = self.graph().clone();
        let def = graph.task(task);
        let Some(date) = self.info().logical_date.filter(|_| def.depends_on_past || def.wait_for_downstream)
        else {
            return true;
        };
        if self.record(task).past == Past::Unasked {
            let downstream = graph.downstream(task).iter().filter(|_| def.wait_for_downstream);
            let watch = Watch {
                dag_id: graph.def.dag_id.clone(),
                run: RunSelector::Before(date),
                tasks: [task]
                    .iter()
                    .chain(downstream)
                    .map(|&task| graph.task(task).task_id.clone())
                    .collect(),
                group: None,
                allowed: vec![TaskState::Success, TaskState::Skipped],
                failed: Vec::new(),
                skipped: Vec::new(),
            };
            let ticket = self.records.outbox.next_serial();
            self.ask_about((task, UNMAPPED), ticket, watch, None);
            self.set_past(task, Past::Asked(ticket));
        }
        self.record(task).past == Past::Met
    }

    pub(super) fn set_past(&mut self, task: TaskIndex, past: Past) {
        let task_id = self.graph().task(task).task_id.clone();
        self.records.tasks.edit_or_default(task_id).past = past;
    }

    pub(super) fn seen(&mut self, key: &InstanceKey, ticket: Ticket, verdict: Option<Verdict>) {
        let Some(place) = self.place(key) else { return };
        if self.record(place.0).past == Past::Asked(ticket) {
            self.set_past(place.0, if verdict.is_some() { Past::Met } else { Past::Unasked });
            self.stirred.insert((place.0, None));
        } else if let Some(waiting) = self.open_wait(place).filter(|waiting| waiting.ticket == ticket) {
            match (verdict, waiting.wait.clone()) {
                (Some(verdict), _) => self.end_wait(place, Cause::Seen(verdict)),
                (None, Wait { until: Until::Seen(watch), timeout_at, .. }) => {
                    self.ask_about(place, ticket, watch, timeout_at);
                }
                (None, _) => {}
            }
        }
    }

    /// False if this run has been deleted.
    pub(super) fn watched(&mut self, watcher: Watcher) -> bool {
        let alive = self.status().deleted_at.is_none();
        if alive {
            self.awaited_by(&watcher).into_iter().for_each(|letter| self.records.outbox.post(letter));
            self.records.watchers.insert((watcher.run.clone(), watcher.ticket), watcher);
        }
        alive
    }

    pub(super) fn answer_watchers(&mut self, now: Time) {
        let deleted = self.status().deleted_at.is_some();
        let answer = |(key, watcher): (&(_, _), &Watcher)| {
            let verdict = self.verdict(&watcher.watch).filter(|_| !deleted);
            let letter = (deleted || verdict.is_some()).then(|| watcher.answer(verdict));
            (letter.is_some() || watcher.expires.is_some_and(|at| at < now)).then(|| (key.clone(), letter))
        };
        for (key, letter) in self.records.watchers.iter().filter_map(answer).collect::<Vec<_>>() {
            self.records.watchers.remove(&key);
            letter.into_iter().for_each(|letter| self.records.outbox.post(letter));
        }
    }

    pub(super) fn verdict(&self, watch: &Watch) -> Option<Verdict> {
        let graph = self.graph();
        let mut tasks: Vec<_> = watch.tasks.iter().filter_map(|task| graph.index_of(task)).collect();
        let mut complete = tasks.len() == watch.tasks.len();
        if let Some(group) = &watch.group {
            let members = graph.members(group);
            complete &= !members.is_empty();
            tasks.extend(members);
        }
        let tally = if watch.tasks.is_empty() && watch.group.is_none() {
            Tally::of(self.status().state.into(), 1)
        } else {
            tasks.into_iter().map(|task| self.tally(task)).collect()
        };
        let any = |states: &[TaskState]| states.iter().any(|&state| tally.count(state) > 0);
        let others: Vec<_> = TaskState::iter().filter(|state| !watch.allowed.contains(state)).collect();
        if any(&watch.failed) {
            Some(Verdict::Failed)
        } else if any(&watch.skipped) {
            Some(Verdict::Skipped)
        } else {
            (!any(&others) && (complete || matches!(watch.run, RunSelector::Before(_))))
                .then_some(Verdict::Allowed)
        }
    }
}
