//! The DAG machine: the schedule's cursor, pause, admission of runs, backfills and asset events.

mod admission;
mod assets;
mod backfill;
mod card;
mod scheduling;
mod why;

use serde::{Deserialize, Serialize};

pub use self::backfill::{Backfill, Reprocess};
pub use self::card::{Card, DagSummary};
use crate::ids::{BackfillId, CodeId, DefinitionId, RunKey, Ticket, digest};
use crate::machine::{Cell, Chore, DagNews, Lane, Ledger, Letter, Machine, Outbox, Seat, Watcher, tracked};
use crate::schedule::Slot;
use crate::state::RunType;
use crate::time::Time;
use crate::turn::{AssetEvent, Release, RunInfo};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Standing {
    /// False before the DAG is first loaded, and after it is deleted.
    pub listed: bool,
    pub release: Release,
    pub loaded_at: Time,
    pub versioned_at: Time,
    pub paused: bool,
    /// No file gives it any more. It keeps its history, and starts nothing.
    pub stale: bool,
    pub failures_in_a_row: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Cursor {
    pub last: Option<Slot>,
    /// What follows `last`, as worked out at `planned_at`.
    pub next: Option<Slot>,
    pub planned_at: Option<Time>,
    /// Why a custom timetable could not say.
    pub error: Option<String>,
    /// Asset events up to this time are too old to tell from repeats.
    pub events_forgotten: Option<Time>,
    pub last_asset_run: Option<Time>,
}

tracked! {
    pub struct Dag / DagPatch {
        card: Cell<Card>,
        standing: Cell<Standing>,
        cursor: Cell<Cursor>,
        waiting: Ledger<Seat, ()>,
        seated: Ledger<Seat, ()>,
        backfills: Ledger<BackfillId, Backfill>,
        /// The runs of each unfinished backfill, in the order that they are made.
        backfill_slots: Ledger<BackfillId, Vec<Slot>>,
        /// Asset events that have not started a run yet.
        events: Ledger<(Time, u64), AssetEvent>,
        events_seen: Ledger<(Time, u64), ()>,
        /// Of runs that do not exist yet.
        watchers: Ledger<(RunKey, Ticket), Watcher>,
        outbox: Outbox,
    }
}

impl Dag {
    /// `None` for a DAG that was never loaded, or was deleted.
    pub fn summary(&self) -> Option<DagSummary> {
        self.standing.listed.then(|| DagSummary {
            card: self.card.clone(),
            release: self.standing.release.clone(),
            loaded_at: self.standing.loaded_at,
            versioned_at: self.standing.versioned_at,
            paused: self.standing.paused,
            stale: self.standing.stale,
            last: self.cursor.last,
            next: self.cursor.next.filter(|_| self.card.schedule_withheld.is_none()),
        })
    }

    pub fn is_listed(&self) -> bool {
        self.standing.listed
    }

    /// Takes what the DAG's file now says.
    pub fn load(&mut self, card: Card, definition: DefinitionId, code: CodeId, now: Time) {
        let standing = self.standing.edit();
        if !standing.listed {
            (standing.listed, standing.paused) = (true, card.paused_at_creation);
        }
        if card.fingerprint != self.card.fingerprint {
            standing.release.version += 1;
            standing.versioned_at = now;
        }
        (standing.release.definition, standing.release.code) = (definition, code);
        (standing.loaded_at, standing.stale) = (now, false);
        *self.card.edit() = card;
        self.replan();
    }

    pub fn go_stale(&mut self) {
        self.standing.edit().stale = true;
        self.outbox.post_once(Chore::Summarize);
    }

    pub fn set_paused(&mut self, paused: bool) {
        if self.standing.paused == paused {
            return;
        }
        let standing = self.standing.edit();
        (standing.paused, standing.failures_in_a_row) = (paused, 0);
        self.replan();
        for seat in self.seated.keys().filter(|seat| seat.lane == Lane::Normal).cloned().collect::<Vec<_>>() {
            self.announce(seat);
        }
    }

    /// Forgets the DAG's past. One that still has its file begins again, paused.
    pub fn forget(&mut self) {
        self.backfills.extract(|_, backfill| backfill.completed_at.is_some());
        self.events.extract(|_, _| true);
        self.set_paused(true);
        self.cursor.edit().last = None;
        self.standing.edit().listed = !self.standing.stale;
        self.replan();
    }

    fn is_active(&self) -> bool {
        self.standing.listed && !self.standing.stale && !self.standing.paused
    }

    /// A run with everything but its dates and its id.
    fn new_run(&mut self, run_type: RunType, triggered_by: &str, now: Time) -> RunInfo {
        let (dag_id, serial) = (self.card.dag_id.clone(), self.outbox.next_serial().to_string());
        RunInfo {
            key: format!("{:014x}{:014x}", digest(&[&dag_id, &serial]), digest(&[&serial, &dag_id, ""]))
                .into(),
            dag_id,
            run_type,
            release: self.standing.release.clone(),
            run_after: now,
            queued_at: now,
            triggered_by: triggered_by.to_owned(),
            ..RunInfo::default()
        }
    }

    fn run_for(&mut self, slot: Slot, run_type: RunType, triggered_by: &str, now: Time) -> RunInfo {
        RunInfo {
            run_id: slot.run_id(self.card.airflow, run_type),
            logical_date: Some(slot.interval.start),
            interval: Some(slot.interval),
            run_after: slot.run_after,
            ..self.new_run(run_type, triggered_by, now)
        }
    }

    fn create(&mut self, run: RunInfo, reprocess: Reprocess) {
        self.outbox.post(Letter::Chore(Chore::Create { run: Box::new(run), reprocess }));
    }

    fn alert(&mut self, event: &str, detail: String) {
        self.outbox.post(Letter::Chore(Chore::Alert { event: event.to_owned(), detail }));
    }
}

impl Machine for Dag {
    type News = DagNews;

    fn receive(&mut self, news: DagNews, now: Time) {
        match news {
            DagNews::Admit { seat, run_id, logical_date } => {
                self.forward_watchers(&seat.run, &run_id, logical_date);
                self.enqueue(seat);
            }
            DagNews::Leave { seat, outcome } => self.leave(&seat, outcome),
            DagNews::Awaited { seat, by } => self.ask_to_give_way(&by, seat, now),
            DagNews::GaveWay { seat, to, next } => self.hand_over(&seat, to, next, now),
            DagNews::Created { letter, seat, failed_in } if self.outbox.is_pending(letter) => {
                if let Some(backfill) = failed_in.and_then(|id| self.backfills.edit(&id)) {
                    backfill.failed += 1;
                }
                self.outbox.acknowledge(letter);
                seat.into_iter().for_each(|seat| self.enqueue(seat));
            }
            DagNews::Planned { letter, next } if self.outbox.is_pending(letter) => {
                self.outbox.acknowledge(letter);
                self.planned(next, now);
            }
            DagNews::Created { .. } | DagNews::Planned { .. } => {}
            DagNews::Watched(watcher) => {
                self.watchers.extract(|_, watcher| watcher.expires.is_some_and(|at| at < now));
                self.watchers.insert((watcher.run.clone(), watcher.ticket), *watcher);
            }
            DagNews::Updated(event) => self.updated(*event, now),
        }
    }

    fn settle(&mut self, now: Time) {
        self.admit(now);
        self.follow_assets(now);
        self.follow_timetable(now);
        self.follow_backfills(now);
    }

    fn outbox(&mut self) -> &mut Outbox {
        &mut self.outbox
    }

    fn deadline(&self) -> Option<Time> {
        self.next_scheduled().into_iter().chain(self.next_admission()).min()
    }

    fn is_owed(&self) -> bool {
        !self.outbox.is_empty()
    }
}
