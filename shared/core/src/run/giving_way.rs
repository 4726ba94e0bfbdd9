//! A run that waits for an earlier one, by `depends_on_past`, must not keep it from starting.
//!
//! The earlier run, while it is queued, tells the DAG who waits for it. If the DAG has no room, it asks that run to
//! give way. The run does so once it has nothing else to do, and is queued again.

use super::{Past, Run};
use crate::machine::{DagNews, Letter, Seat, Watcher};
use crate::state::{RunState, TaskState};
use crate::time::Time;
use crate::turn::RunSelector;

impl Run {
    /// What to tell the DAG, if the watcher cannot go on until this run has had its seat.
    pub(super) fn awaited_by(&self, watcher: &Watcher) -> Option<Letter> {
        let seat = self.status().seat.clone().filter(|_| self.status().state == RunState::Queued)?;
        let waits =
            matches!(watcher.watch.run, RunSelector::Before(_)) && self.verdict(&watcher.watch).is_none();
        waits.then(|| {
            Letter::Dag(self.info().dag_id.clone(), DagNews::Awaited { seat, by: watcher.run.clone() })
        })
    }

    pub(super) fn report_who_waits(&mut self) {
        let mut letters: Vec<_> =
            self.records.watchers.values().filter_map(|it| self.awaited_by(it)).collect();
        letters.dedup();
        letters.into_iter().for_each(|letter| self.records.outbox.post(letter));
    }

    pub(super) fn asked_to_give_way(&mut self, seat: &Seat, to: Seat) {
        if self.status().seat.as_ref() == Some(seat) {
            self.records.status.edit().in_the_way_of = Some(to);
        }
    }

    pub(super) fn give_way_if_idle(&mut self, now: Time) {
        let (Some(seat), Some(to)) = (&self.status().seat, &self.status().in_the_way_of) else { return };
        let tally = self.total_tally();
        if tally.unfinished() > tally.count(TaskState::None) || !self.records.turns.is_empty() {
            return;
        }
        let (seat, to) = (seat.clone(), to.clone());
        // Whatever else holds the other run back must hold this one too, or it would be in the way again at once.
        let next = Seat {
            lane: seat.lane.max(to.lane),
            run_after: seat.run_after.max(to.run_after),
            run: seat.run.clone(),
            ticket: self.records.outbox.next_serial(),
        };
        let status = self.records.status.edit();
        (status.seat, status.in_the_way_of, status.started_at) = (Some(next.clone()), None, None);
        self.set_state(RunState::Queued, now);
        let news = DagNews::GaveWay { seat, to, next };
        self.records.outbox.post(Letter::Dag(self.info().dag_id.clone(), news));
        // Asking anew, once admitted, shows whether it is still in the way.
        for task in 0..self.graph().len() {
            if matches!(self.record(task).past, Past::Asked(_)) {
                self.set_past(task, Past::Unasked);
            }
        }
        self.report_who_waits();
    }
}
