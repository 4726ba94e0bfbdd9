//! Lets runs start, within `max_active_runs` or their backfill's own limit.

use super::Dag;
use crate::ids::{RunId, RunKey};
use crate::machine::{Chore, Lane, Letter, RunNews, Seat, Watcher};
use crate::state::RunState;
use crate::time::Time;
use crate::turn::RunSelector;

fn same_limit(one: Lane, other: Lane) -> bool {
    one == other || !(matches!(one, Lane::Backfill(_)) || matches!(other, Lane::Backfill(_)))
}

impl Dag {
    pub(super) fn enqueue(&mut self, seat: Seat) {
        if !self.seated.contains_key(&seat) && !self.waiting.contains_key(&seat) {
            self.waiting.insert(seat, ());
        }
    }

    pub(super) fn leave(&mut self, seat: &Seat, outcome: Option<RunState>) {
        let known = self.waiting.remove(seat).or(self.seated.remove(seat)).is_some();
        let Some(outcome) = outcome.filter(|_| known) else { return };
        let failed = outcome == RunState::Failed;
        if let Lane::Backfill(id) = seat.lane {
            return self
                .backfills
                .edit(&id)
                .into_iter()
                .for_each(|backfill| backfill.failed += u32::from(failed));
        }
        let limit = self.card.max_consecutive_failed_runs;
        if limit > 0 {
            let count = &mut self.standing.edit().failures_in_a_row;
            *count = if failed { *count + 1 } else { 0 };
            if *count >= limit && !self.standing.paused {
                self.set_paused(true);
                self.alert("paused", format!("The DAG paused itself after {limit} failed runs in a row."));
            }
        }
    }

    pub(super) fn forward_watchers(&mut self, run: &RunKey, run_id: &RunId, logical_date: Option<Time>) {
        let is_for_it = |watcher: &Watcher| match &watcher.watch.run {
            RunSelector::Id(wanted) => wanted == run_id,
            RunSelector::LogicalDate(wanted) => Some(*wanted) == logical_date,
            RunSelector::Before(_) => false,
        };
        for (_, watcher) in self.watchers.extract(|_, watcher| is_for_it(watcher)) {
            self.outbox.post(Letter::Run(run.clone(), RunNews::Watched(Box::new(watcher))));
        }
    }

    pub(super) fn limit(&self, lane: Lane) -> usize {
        let limit = match lane {
            Lane::Backfill(id) => self.backfills.get(&id).map_or(1, |backfill| backfill.max_active_runs),
            Lane::DespitePause | Lane::Normal => self.card.max_active_runs,
        };
        limit as usize
    }

    pub(super) fn seated_under(&self, lane: Lane) -> usize {
        self.seated.keys().filter(|seat| same_limit(seat.lane, lane)).count()
    }

    pub(super) fn waiting_in(&self, lane: Lane) -> impl Iterator<Item = &Seat> {
        let first = Seat { lane, run_after: Time::MIN_UTC, run: RunKey::default(), ticket: 0 };
        self.waiting.range(first..).map(|(seat, ())| seat).take_while(move |seat| seat.lane == lane)
    }

    pub(super) fn being_created(&self, lane: Lane) -> usize {
        let counts = |letter: &&Letter| match letter {
            Letter::Chore(Chore::Create { run, .. }) => {
                run.backfill.map_or(Lane::Normal, Lane::Backfill) == lane
            }
            _ => false,
        };
        self.outbox.pending().filter(counts).count()
    }

    /// How many more runs may be made, once those that wait have been admitted.
    pub(super) fn room_to_create(&self, lane: Lane) -> usize {
        self.limit(lane).saturating_sub(self.seated_under(lane) + self.being_created(lane))
    }

    pub(super) fn is_open(&self, lane: Lane) -> bool {
        match lane {
            Lane::DespitePause => true,
            Lane::Normal => !self.standing.paused,
            Lane::Backfill(id) => self.backfills.get(&id).is_none_or(|backfill| !backfill.paused),
        }
    }

    fn has_room(&self, lane: Lane) -> bool {
        self.is_open(lane) && self.seated_under(lane) < self.limit(lane)
    }

    /// The first waiting run of each lane that has room.
    fn admissible(&self) -> Vec<Seat> {
        let after = |seat: &Seat| {
            let last = Seat { lane: seat.lane, run_after: Time::MAX_UTC, run: RunKey::default(), ticket: 0 };
            self.waiting.range(last..).next().map(|(seat, ())| seat)
        };
        let heads = std::iter::successors(self.waiting.keys().next(), |seat| after(seat));
        heads.filter(|seat| self.has_room(seat.lane)).cloned().collect()
    }

    pub(super) fn admit(&mut self, now: Time) {
        while let Some(seat) = self.admissible().into_iter().find(|seat| seat.run_after <= now) {
            self.let_in(seat);
        }
    }

    fn let_in(&mut self, seat: Seat) {
        self.waiting.remove(&seat);
        if matches!(seat.lane, Lane::Backfill(id) if self.backfills.get(&id).is_some_and(|it| it.cancelled)) {
            self.outbox.post(Letter::Run(seat.run.clone(), RunNews::TurnedAway { seat }));
        } else {
            self.seated.insert(seat.clone(), ());
            self.announce(seat);
        }
    }

    pub(super) fn ask_to_give_way(&mut self, run: &RunKey, to: Seat, now: Time) {
        // This news may have overtaken the request for the seat.
        self.enqueue(to.clone());
        self.admit(now);
        if !self.waiting.contains_key(&to) {
            return;
        }
        let in_the_way = |seat: &&Seat| seat.run == *run && same_limit(seat.lane, to.lane);
        for seat in self.seated.keys().filter(in_the_way).cloned().collect::<Vec<_>>() {
            self.outbox.post(Letter::Run(run.clone(), RunNews::GiveWay { seat, to: to.clone() }));
        }
    }

    /// The room goes to the run that it was made for, whoever else is in line.
    pub(super) fn hand_over(&mut self, seat: &Seat, to: Seat, next: Seat, now: Time) {
        self.leave(seat, None);
        self.enqueue(next);
        if self.waiting.contains_key(&to) && self.has_room(to.lane) && to.run_after <= now {
            self.let_in(to);
        }
    }

    pub(super) fn next_admission(&self) -> Option<Time> {
        self.admissible().iter().map(|seat| seat.run_after).min()
    }

    pub(super) fn announce(&mut self, seat: Seat) {
        let (serial, held) = (self.outbox.next_serial(), seat.lane == Lane::Normal && self.standing.paused);
        self.outbox.post(Letter::Run(seat.run.clone(), RunNews::Admitted { seat, serial, held }));
    }

    /// How many runs are going, and how many are queued.
    pub fn active_runs(&self) -> (usize, usize) {
        (self.seated.len(), self.waiting.len())
    }
}
