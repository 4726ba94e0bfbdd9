//! Why a DAG starts no run, or a run stays queued, in words.

use super::Dag;
use crate::machine::{Lane, Seat};
use crate::run::Why;
use crate::schedule::Schedule;
use crate::time::Time;

impl Dag {
    pub fn why(&self, now: Time) -> Why {
        if self.standing.stale {
            let reason = format!("{} no longer gives this DAG, or fails to load.", self.card.file);
            return Why::new("stale", reason, "Restoring or fixing the file.");
        }
        if self.standing.paused {
            return Why::paused();
        }
        if let Some(reason) = &self.card.schedule_withheld {
            return Why::new("airflow_version", reason, "Setting `airflow` in leeward.toml.");
        }
        if let Some(error) = &self.cursor.error {
            return Why::new("timetable", format!("Its timetable failed: {error}"), "Fixing the timetable.");
        }
        let updated = self.updated_assets();
        let assets = self.card.assets.as_ref();
        let assets_ready = assets.is_some_and(|condition| condition.holds(&|name| updated.contains(name)));
        if assets_ready || self.cursor.next.is_some_and(|slot| slot.run_after <= now) {
            return self.why_full(Lane::Normal);
        }
        if let Some(slot) = self.cursor.next {
            return Why::timed("not_due", "Its next run is not due yet.", slot.run_after);
        }
        if let Some(condition) = assets {
            let missing = condition.assets().into_iter().filter(|asset| !updated.contains(&asset.name));
            let names = missing.map(|asset| format!("'{}'", asset.name)).collect::<Vec<_>>().join(", ");
            return Why::new(
                "assets",
                format!("It waits for assets: {names}."),
                "An update of those assets.",
            );
        }
        match self.card.timetable.schedule {
            Schedule::Never => Why::new("no_schedule", "It has no schedule.", "Triggering it."),
            _ => Why::new(
                "schedule_ended",
                "Its schedule gives no more runs.",
                "A trigger, or a later end_date.",
            ),
        }
    }

    pub fn why_queued(&self, seat: &Seat, now: Time) -> Why {
        match seat.lane {
            Lane::Backfill(id) if !self.is_open(seat.lane) => {
                Why::new("backfill_paused", format!("Backfill {id} is paused."), "Unpausing the backfill.")
            }
            lane if !self.is_open(lane) => Why::paused(),
            _ if seat.run_after > now => Why::timed("not_due", "It is for a later time.", seat.run_after),
            lane => self.why_full(lane),
        }
    }

    fn why_full(&self, lane: Lane) -> Why {
        let limit = self.limit(lane);
        if self.seated_under(lane) < limit {
            return Why::new("starting", "It is about to start.", "The scheduler, if one is running.");
        }
        let owner = if matches!(lane, Lane::Backfill(_)) { "backfill" } else { "DAG" };
        let reason = format!("The {owner} is at its max_active_runs of {limit}.");
        Why::new("max_active_runs", reason, "The end of one of its running runs.")
    }
}
