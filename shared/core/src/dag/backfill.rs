//! Runs for a range of past dates, made a few at a time.

use serde::{Deserialize, Serialize};

use super::Dag;
use crate::ids::{BackfillId, DagId};
use crate::json::Json;
use crate::machine::{Lane, Letter, Refusal, RunNews};
use crate::schedule::Slot;
use crate::state::{RunState, RunType};
use crate::time::Time;
use crate::turn::RunInfo;

/// What a backfill does about a date that already has a run.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, strum::Display, strum::EnumString,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Reprocess {
    #[default]
    None,
    Failed,
    Completed,
}

impl Reprocess {
    pub fn covers(self, existing: RunState) -> bool {
        match self {
            Self::None => false,
            Self::Failed => existing == RunState::Failed,
            Self::Completed => existing.is_finished(),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Backfill {
    pub id: BackfillId,
    pub dag_id: DagId,
    pub from: Time,
    pub to: Time,
    pub reverse: bool,
    pub reprocess: Reprocess,
    pub max_active_runs: u32,
    pub conf: Option<Json>,
    pub user: Option<String>,
    pub created_at: Time,
    pub completed_at: Option<Time>,
    pub paused: bool,
    pub cancelled: bool,
    /// Of the dates in its range: all, those reached so far, those whose runs are over, and those that failed.
    pub total: u32,
    pub reached: u32,
    pub done: u32,
    pub failed: u32,
}

impl Dag {
    pub fn backfills(&self) -> impl Iterator<Item = &Backfill> {
        self.backfills.values()
    }

    pub fn backfill(&self, id: BackfillId) -> Result<&Backfill, Refusal> {
        self.backfills.get(&id).ok_or_else(|| Refusal::NotFound(format!("there is no backfill {id}")))
    }

    /// `slots` are in the order that their runs should start.
    pub fn start_backfill(&mut self, backfill: Backfill, slots: Vec<Slot>) -> Result<(), Refusal> {
        if let Some(other) = self.backfill_slots.keys().next() {
            return Err(Refusal::Conflict(format!(
                "DAG '{}' already has backfill {other} in progress: cancel it, or wait for its end",
                self.card.dag_id
            )));
        }
        self.backfills.insert(backfill.id, Backfill { total: slots.len() as u32, ..backfill.clone() });
        self.backfill_slots.insert(backfill.id, slots);
        Ok(())
    }

    pub fn pause_backfill(&mut self, id: BackfillId, paused: bool) -> Result<(), Refusal> {
        self.check_unfinished(id)?;
        self.backfills.edit_or_default(id).paused = paused;
        Ok(())
    }

    /// Runs that have begun go on. Queued ones fail, and no more are made.
    pub fn cancel_backfill(&mut self, id: BackfillId, now: Time) -> Result<(), Refusal> {
        self.check_unfinished(id)?;
        self.stop_backfill(id, now);
        Ok(())
    }

    fn check_unfinished(&self, id: BackfillId) -> Result<(), Refusal> {
        match self.backfill(id)?.completed_at {
            Some(_) => Err(Refusal::Conflict(format!("backfill {id} has already ended"))),
            None => Ok(()),
        }
    }

    pub fn stop_backfills(&mut self, now: Time) {
        for id in self.backfill_slots.keys().copied().collect::<Vec<_>>() {
            self.stop_backfill(id, now);
        }
    }

    fn stop_backfill(&mut self, id: BackfillId, now: Time) {
        if self.backfill_slots.remove(&id).is_none() {
            return;
        }
        let backfill = self.backfills.edit_or_default(id);
        (backfill.cancelled, backfill.paused, backfill.completed_at) = (true, false, Some(now));
        for (seat, ()) in self.waiting.extract(|seat, ()| seat.lane == Lane::Backfill(id)) {
            self.outbox.post(Letter::Run(seat.run.clone(), RunNews::TurnedAway { seat }));
        }
    }

    pub(super) fn follow_backfills(&mut self, now: Time) {
        for id in self.backfill_slots.keys().copied().collect::<Vec<_>>() {
            let (lane, before) = (Lane::Backfill(id), self.backfills[&id].clone());
            let room = if before.paused { 0 } else { self.room_to_create(lane) };
            let slots = self.backfill_slots[&id].iter().skip(before.reached as usize).take(room);
            let slots: Vec<_> = slots.copied().collect();
            let reached = before.reached + slots.len() as u32;
            for slot in slots {
                let run = self.run_for(slot, RunType::Backfill, "backfill", now);
                let (conf, user) = (before.conf.clone(), before.user.clone());
                self.create(RunInfo { backfill: Some(id), conf, user, ..run }, before.reprocess);
            }
            let open = self.seated_under(lane) + self.waiting_in(lane).count() + self.being_created(lane);
            let done = reached.saturating_sub(open as u32).max(before.done);
            let completed_at = (done == before.total).then_some(now);
            if completed_at.is_some() {
                self.backfill_slots.remove(&id);
            }
            let after = Backfill { reached, done, completed_at, ..before };
            if after != self.backfills[&id] {
                self.backfills.insert(id, after);
            }
        }
    }
}
