//! When a DAG's runs fall due, and which period each one covers.

mod cron;
mod cron_field;
mod delta;
mod describe;
mod recurrence;
#[cfg(test)]
mod tests;
mod ticks;
mod zone;

use std::iter::successors;

use serde::{Deserialize, Serialize};

pub use self::delta::Delta;
pub use self::recurrence::LATENESS;
use self::recurrence::Recurrence;
pub use self::zone::Zone;
use crate::ids::RunId;
use crate::model::Flavor;
use crate::state::RunType;
use crate::time::{Span, Time, isoformat};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Timetable {
    pub schedule: Schedule,
    /// The DAG's own zone.
    pub timezone: Zone,
    /// The earliest start date of the DAG's tasks.
    pub start_date: Option<Time>,
    pub end_date: Option<Time>,
    pub catchup: bool,
}

/// One variant for each of Airflow's timetable classes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Schedule {
    #[default]
    Never,
    Once,
    Continuous,
    /// A run covers the period between two ticks, and starts at its end. `cron` may be a preset.
    CronInterval {
        cron: String,
        timezone: Zone,
    },
    /// A run starts at each tick of any expression, and covers the `interval` before it.
    CronTrigger {
        crons: Vec<String>,
        timezone: Zone,
        interval: Delta,
        run_immediately: RunImmediately,
    },
    DeltaInterval {
        delta: Delta,
    },
    DeltaTrigger {
        delta: Delta,
        interval: Delta,
    },
    Events {
        dates: Vec<Time>,
        restrict_to_events: bool,
        description: Option<String>,
    },
    /// A timetable class of the user's own, which only Python can evaluate.
    Custom {
        summary: String,
    },
}

/// The argument of that name to Airflow's `CronTriggerTimetable`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RunImmediately {
    #[default]
    No,
    Yes,
    Within(Span),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Interval {
    pub start: Time,
    pub end: Time,
}

/// One run that a timetable asks for. Its logical date is the start of its interval.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Slot {
    pub interval: Interval,
    pub run_after: Time,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct ScheduleError(pub String);

/// The smallest step between two times that are stored.
const INSTANT: chrono::TimeDelta = chrono::TimeDelta::microseconds(1);

impl Schedule {
    /// What `schedule="..."` means: a cron expression or a preset.
    pub fn from_text(text: &str, flavor: Flavor, timezone: Zone) -> Result<Self, ScheduleError> {
        let schedule = match (text, flavor) {
            ("@once", _) => Self::Once,
            ("@continuous", _) => Self::Continuous,
            (_, Flavor::V2) => Self::CronInterval { cron: text.to_owned(), timezone },
            (_, Flavor::V3) => Self::CronTrigger {
                crons: vec![text.to_owned()],
                timezone,
                interval: Delta::default(),
                run_immediately: RunImmediately::No,
            },
        };
        Recurrence::of(&schedule)?;
        Ok(schedule)
    }

    /// What `schedule=timedelta(...)` means.
    pub fn from_delta(delta: Delta, flavor: Flavor) -> Self {
        match flavor {
            Flavor::V2 => Self::DeltaInterval { delta },
            Flavor::V3 => Self::DeltaTrigger { delta, interval: Delta::default() },
        }
    }
}

impl Timetable {
    /// Refuses what both Airflow 2 and Airflow 3 refuse.
    pub fn check(&self) -> Result<(), ScheduleError> {
        self.timezone.check()?;
        Recurrence::of(&self.schedule)?;
        if self.catchup && self.lacks_start_date() {
            return Err(ScheduleError("catchup needs a start_date to catch up from".into()));
        }
        Ok(())
    }

    /// Refuses what that version of Airflow refuses.
    pub fn check_for(&self, flavor: Flavor) -> Result<(), ScheduleError> {
        if flavor == Flavor::V2 && self.lacks_start_date() {
            return Err(ScheduleError("an Airflow 2 DAG with a schedule needs a start_date".into()));
        }
        self.check()
    }

    /// The scheduled run after `last`, were it `now`. It may lie in the future.
    /// `None` when there will be no more, and for [`Schedule::Custom`].
    ///
    /// Asking again up to [`LATENESS`] after a run fell due gives the same run, unless `catchup` is
    /// off and the run after it has fallen due too. A continuous run always ends at `now`.
    pub fn next(&self, flavor: Flavor, last: Option<Slot>, now: Time) -> Option<Slot> {
        let slot = match self.schedule {
            Schedule::Once if last.is_some() => return None,
            Schedule::Once => Slot::at(self.first_moment(flavor, now)?),
            Schedule::Continuous => {
                let first = self.first_moment(flavor, now)?;
                let Some(last) = last else {
                    return self.within_end_date(Slot::covering(first, first.max(now)));
                };
                // Two runs may share neither a logical date nor a `run_after`: run ids are made of them.
                let start = last.interval.end.max(last.interval.start.checked_add_signed(INSTANT)?);
                Slot::covering(start, now.max(start).max(last.run_after.checked_add_signed(INSTANT)?))
            }
            _ => {
                let recurrence = self.recurrence()?;
                let slot = if self.catchup {
                    recurrence.in_turn(self.start_date, last)
                } else {
                    recurrence.latest(flavor, self.start_date, last, now)
                };
                return slot.filter(|&slot| self.end_date.is_none_or(|end| recurrence.tick_of(slot) <= end));
            }
        };
        self.within_end_date(slot)
    }

    /// The runs whose logical dates lie in `from..=to`, in order, whatever `catchup` says.
    /// As in Airflow, a trigger schedule with an `interval` is selected by `run_after` instead,
    /// a delta counts from `from`, and `@once` gives one run at `from`.
    pub fn between(&self, _flavor: Flavor, from: Time, to: Time) -> impl Iterator<Item = Slot> + '_ {
        let once = (self.schedule == Schedule::Once && from <= to).then(|| Slot::at(from));
        let recurring = self.recurrence().into_iter().flat_map(move |recurrence| {
            let within = move |recurrence: &Recurrence, slot: Option<Slot>| {
                slot.filter(|&slot| recurrence.tick_of(slot) <= to)
            };
            let first = within(&recurrence, recurrence.first_from(from));
            successors(first, move |&last| within(&recurrence, recurrence.in_turn(None, Some(last))))
        });
        once.into_iter().chain(recurring)
    }

    /// The period that a run started by hand at `at` covers.
    pub fn manual_interval(&self, _flavor: Flavor, at: Time) -> Interval {
        self.recurrence()
            .and_then(|recurrence| recurrence.manual_interval(at))
            .unwrap_or(Slot::at(at).interval)
    }

    /// The schedule's last time before `logical_date`, whatever the start date: `prev_ds`.
    pub fn previous(&self, logical_date: Time) -> Option<Time> {
        self.recurrence()?.ticks.before(logical_date)
    }

    /// The schedule's first time after `logical_date`, whatever the end date: `next_ds`.
    pub fn following(&self, logical_date: Time) -> Option<Time> {
        self.recurrence()?.ticks.after(logical_date)
    }

    /// A schedule that [`Self::check`] refuses never falls due.
    fn recurrence(&self) -> Option<Recurrence> {
        Recurrence::of(&self.schedule).ok().flatten()
    }

    fn lacks_start_date(&self) -> bool {
        self.start_date.is_none() && !matches!(self.schedule, Schedule::Never | Schedule::Custom { .. })
    }

    fn first_moment(&self, flavor: Flavor, now: Time) -> Option<Time> {
        self.start_date.or((flavor == Flavor::V3).then_some(now))
    }

    fn within_end_date(&self, slot: Slot) -> Option<Slot> {
        self.end_date.is_none_or(|end| slot.run_after <= end).then_some(slot)
    }
}

impl Slot {
    fn at(time: Time) -> Self {
        Self::covering(time, time)
    }

    fn covering(start: Time, end: Time) -> Self {
        Self { interval: Interval { start, end }, run_after: end }
    }

    pub fn run_id(&self, flavor: Flavor, run_type: RunType) -> RunId {
        let time = if flavor == Flavor::V2 { self.interval.start } else { self.run_after };
        format!("{run_type}__{}", isoformat(time)).into()
    }
}
