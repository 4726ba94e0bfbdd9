//! Makes a run for each time that the timetable gives.

use super::{Dag, Reprocess};
use crate::machine::{Chore, Lane, Letter};
use crate::schedule::{LATENESS, Schedule, Slot};
use crate::state::RunType;
use crate::time::{Span, Time};

/// How soon a custom timetable that failed is asked again.
const RETRY_PLAN: Span = Span::seconds(300);

impl Dag {
    /// Forgets the plan, after a change that may alter it.
    pub(super) fn replan(&mut self) {
        let asked = |letter: &Letter| matches!(letter, Letter::Chore(Chore::Plan { .. }));
        self.outbox.withdraw(asked);
        let cursor = self.cursor.edit();
        (cursor.planned_at, cursor.error) = (None, None);
        self.outbox.post_once(Chore::Summarize);
    }

    /// Goes on after a run that was made elsewhere, as when history is imported.
    pub fn advance_to(&mut self, slot: Slot) {
        if self.cursor.last.is_none_or(|last| last.run_after < slot.run_after) {
            let cursor = self.cursor.edit();
            (cursor.last, cursor.next) = (Some(slot), None);
            self.replan();
        }
    }

    pub(super) fn planned(&mut self, next: Result<Option<Slot>, String>, now: Time) {
        let last = self.cursor.last;
        let next = next.and_then(|next| match (last, next) {
            (Some(last), Some(next)) if next.interval.start <= last.interval.start => {
                Err("it gave a run that is no later than the one before".to_owned())
            }
            _ => Ok(next),
        });
        if let Err(error) = &next
            && self.cursor.error.as_ref() != Some(error)
        {
            self.alert("timetable_failed", error.clone());
        }
        let cursor = self.cursor.edit();
        (cursor.next, cursor.error, cursor.planned_at) =
            (next.clone().unwrap_or_default(), next.err(), Some(now));
        self.outbox.post_once(Chore::Summarize);
    }

    fn is_scheduling(&self) -> bool {
        self.is_active() && self.card.schedule_withheld.is_none()
    }

    pub(super) fn follow_timetable(&mut self, now: Time) {
        if !self.standing.listed {
            return;
        }
        let mut room = if self.is_scheduling() { self.room_to_create(Lane::Normal) } else { 0 };
        while let Some(slot) = self.plan(room > 0, now).filter(|slot| room > 0 && slot.run_after <= now) {
            let run = self.run_for(slot, RunType::Scheduled, "timetable", now);
            self.create(run, Reprocess::None);
            room -= 1;
            let cursor = self.cursor.edit();
            (cursor.last, cursor.next, cursor.planned_at) = (Some(slot), None, None);
        }
    }

    /// The next run, worked out again if the plan is missing, or is about to be used and may be old.
    fn plan(&mut self, may_create: bool, now: Time) -> Option<Slot> {
        let (last, old, planned_at) = (self.cursor.last, self.cursor.next, self.cursor.planned_at);
        let due = old.filter(|slot| may_create && slot.run_after <= now);
        if matches!(self.card.timetable.schedule, Schedule::Custom { .. }) {
            let outdated = |at: Time| {
                let failed = self.cursor.error.is_some() && at + RETRY_PLAN <= now;
                failed || due.is_some_and(|slot| slot.run_after.max(at) + LATENESS < now)
            };
            if planned_at.is_some_and(|at| !outdated(at)) {
                return old;
            }
            if !self.is_planning() {
                self.outbox.post(Letter::Chore(Chore::Plan { last }));
            }
            return None;
        }
        if planned_at.is_some() && due.is_none() {
            return old;
        }
        let fresh = self.card.timetable.next(self.card.airflow, last, now);
        let slept_for = |slot: &Slot| {
            planned_at.is_some_and(|at| at < slot.run_after) && now <= slot.run_after + LATENESS
        };
        let next = fresh.filter(|slot| slot.run_after <= now).or(due.filter(slept_for)).or(fresh);
        let cursor = self.cursor.edit();
        (cursor.next, cursor.planned_at) = (next, Some(now));
        self.outbox.post_once(Chore::Summarize);
        next
    }

    fn is_planning(&self) -> bool {
        self.outbox.pending().any(|letter| matches!(letter, Letter::Chore(Chore::Plan { .. })))
    }

    /// With no room, it is a run's end that moves the schedule on, and not the clock.
    pub(super) fn next_scheduled(&self) -> Option<Time> {
        let planned_at = self.cursor.planned_at.filter(|_| self.is_scheduling() && !self.is_planning())?;
        if self.cursor.error.is_some() {
            return Some(planned_at + RETRY_PLAN);
        }
        let at = self.cursor.next?.run_after;
        (self.room_to_create(Lane::Normal) > 0).then_some(at)
    }
}
