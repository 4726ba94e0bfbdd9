//! Which run of a recurring schedule comes next, with catchup and without.

use std::iter::successors;

use chrono::TimeDelta;

use super::cron::Cron;
use super::ticks::Ticks;
use super::{Delta, INSTANT, Interval, RunImmediately, Schedule, ScheduleError, Slot, Zone};
use crate::model::Flavor;
use crate::time::{Span, Time};

/// How late a scheduler may wake and still start the run it slept for, where Airflow's rule, applied
/// at that moment, would drop the run or move it.
pub const LATENESS: Span = Span::seconds(180);

pub(super) struct Recurrence {
    pub ticks: Ticks,
    shape: Shape,
}

enum Shape {
    /// A run covers the time from one tick to the next.
    Period,
    /// A run starts at a tick, and covers the `interval` before it.
    Trigger { interval: Delta, run_immediately: RunImmediately },
    /// A run starts at a tick. If `restricted`, a manual run takes the date of one.
    Event { restricted: bool },
}

impl Recurrence {
    /// `None` for a schedule that does not recur by the clock.
    pub fn of(schedule: &Schedule) -> Result<Option<Self>, ScheduleError> {
        let (ticks, shape) = match schedule {
            Schedule::Never | Schedule::Once | Schedule::Continuous | Schedule::Custom { .. } => {
                return Ok(None);
            }
            Schedule::CronInterval { cron, timezone } => {
                (cron_ticks(std::slice::from_ref(cron), *timezone)?, Shape::Period)
            }
            Schedule::CronTrigger { crons, timezone, interval, run_immediately } => {
                (cron_ticks(crons, *timezone)?, trigger(*interval, *run_immediately)?)
            }
            Schedule::DeltaInterval { delta } => (delta_ticks(*delta)?, Shape::Period),
            Schedule::DeltaTrigger { delta, interval } => {
                (delta_ticks(*delta)?, trigger(*interval, RunImmediately::Yes)?)
            }
            Schedule::Events { dates, restrict_to_events, .. } => {
                let mut dates = dates.clone();
                dates.sort_unstable();
                (Ticks::Dates(dates), Shape::Event { restricted: *restrict_to_events })
            }
        };
        Ok(Some(Self { ticks, shape }))
    }

    /// The time of a run that start and end dates are compared with.
    pub fn tick_of(&self, slot: Slot) -> Time {
        match self.shape {
            Shape::Period => slot.interval.start,
            _ => slot.run_after,
        }
    }

    pub fn first_from(&self, from: Time) -> Option<Slot> {
        self.slot(self.ticks.at_or_after(from)?, None)
    }

    /// The next run when none is skipped.
    pub fn in_turn(&self, start_date: Option<Time>, last: Option<Slot>) -> Option<Slot> {
        self.slot(self.tick_in_turn(start_date, last)?, last)
    }

    /// The next run when those that were missed are skipped.
    pub fn latest(
        &self,
        flavor: Flavor,
        start_date: Option<Time>,
        last: Option<Slot>,
        now: Time,
    ) -> Option<Slot> {
        if start_date.is_none() && last.is_none() {
            return self.slot(self.tick_to_begin_with(flavor, now)?, None);
        }
        let tick = self.tick_in_turn(start_date, last)?;
        let planned = self.slot(tick, last)?;
        // Once under way, a cron run keeps its time however late it is. A delta starts afresh.
        let patient = last.is_some() && matches!(self.ticks, Ticks::Cron(_));
        let on_time = patient || Span::between(planned.run_after, now) <= LATENESS;
        if on_time && self.ticks.after(planned.run_after).is_none_or(|following| following > now) {
            return Some(planned);
        }
        self.slot(tick.max(self.tick_to_skip_to(flavor, start_date, last, now)?), last)
    }

    pub fn manual_interval(&self, at: Time) -> Option<Interval> {
        let slot = match self.shape {
            Shape::Period => {
                let end = self.ticks.at_or_before(at)?;
                Slot::covering(self.ticks.before(end)?, end)
            }
            Shape::Event { restricted: true } => {
                Slot::at(self.ticks.at_or_before(at).or(self.ticks.after(at))?)
            }
            _ => self.slot(at, None)?,
        };
        Some(slot.interval)
    }

    fn slot(&self, tick: Time, last: Option<Slot>) -> Option<Slot> {
        Some(match self.shape {
            Shape::Period => {
                Slot::covering(tick, self.ticks.after(last.map_or(tick, |last| last.run_after.max(tick)))?)
            }
            Shape::Trigger { interval, .. } => Slot::covering(interval.before(tick)?, tick),
            Shape::Event { .. } => Slot::at(tick),
        })
    }

    fn tick_in_turn(&self, start_date: Option<Time>, last: Option<Slot>) -> Option<Time> {
        let Some(last) = last else { return self.ticks.first(start_date?) };
        // `last` may come from another schedule that the DAG had before. Its logical date is taken.
        let tick = match self.shape {
            Shape::Period => match self.ticks.current(last.interval.end) {
                Some(tick) if tick > last.interval.start => tick,
                _ => self.ticks.after(last.interval.start)?,
            },
            Shape::Trigger { interval, .. } => {
                let tick = self.ticks.after(last.run_after)?;
                if interval.before(tick)? > last.interval.start {
                    tick
                } else {
                    // Several days at the end of a month can have the same date a month before.
                    let from = self.ticks.after(interval.after(last.interval.start)?)?.max(tick);
                    successors(Some(from), |&tick| self.ticks.at_or_after(Delta::DAY.after(tick)?))
                        .find(|&tick| interval.before(tick) > Some(last.interval.start))?
                }
            }
            Shape::Event { .. } => self.ticks.after(last.run_after)?,
        };
        match start_date {
            Some(start_date) if start_date > tick => self.ticks.first(start_date),
            _ => Some(tick),
        }
    }

    fn tick_to_skip_to(
        &self,
        flavor: Flavor,
        start_date: Option<Time>,
        last: Option<Slot>,
        now: Time,
    ) -> Option<Time> {
        match (&self.shape, &self.ticks) {
            (Shape::Period, Ticks::Every(delta)) => delta.before(delta.floor(flavor, start_date, now)?),
            // Airflow passes over a period whose end a gap has moved. Only a first run is chosen so.
            (Shape::Period, ticks) if last.is_none() => ticks.before_on_wall(ticks.current(now)?),
            (Shape::Period, ticks) => ticks.before(ticks.current(now)?),
            (Shape::Trigger { .. }, ticks) => ticks.current(now),
            (Shape::Event { .. }, ticks) => ticks.at_or_after(now.checked_sub_signed(LATENESS.as_delta())?),
        }
    }

    /// The first tick of a DAG with no start date.
    fn tick_to_begin_with(&self, flavor: Flavor, now: Time) -> Option<Time> {
        let (Flavor::V3, Shape::Trigger { run_immediately, .. }, Ticks::Cron(crons)) =
            (flavor, &self.shape, &self.ticks)
        else {
            return self.tick_to_skip_to(flavor, None, None, now);
        };
        let recent = crons.iter().filter_map(|cron| {
            let past = cron.before(now.checked_add_signed(INSTANT)?)?;
            let allowed = match run_immediately {
                RunImmediately::Yes => TimeDelta::MAX,
                RunImmediately::Within(span) => LATENESS.max(*span).as_delta(),
                RunImmediately::No => {
                    ((cron.after(now).unwrap_or(now) - past) / 10).max(TimeDelta::minutes(5))
                }
            };
            (now - past <= allowed).then_some(past)
        });
        recent.max().or_else(|| self.ticks.at_or_after(now))
    }
}

fn cron_ticks(crons: &[String], zone: Zone) -> Result<Ticks, ScheduleError> {
    if crons.is_empty() {
        return Err(ScheduleError("the schedule needs at least one cron expression".into()));
    }
    crons.iter().map(|cron| Cron::parse(cron, zone)).collect::<Result<_, _>>().map(Ticks::Cron)
}

fn delta_ticks(delta: Delta) -> Result<Ticks, ScheduleError> {
    if !delta.is_positive() {
        return Err(ScheduleError(format!("the time between runs must be above zero, and it is {delta}")));
    }
    Ok(Ticks::Every(delta))
}

fn trigger(interval: Delta, run_immediately: RunImmediately) -> Result<Shape, ScheduleError> {
    if interval != Delta::default() && !interval.is_positive() {
        return Err(ScheduleError(format!("the interval of a run cannot be negative, and it is {interval}")));
    }
    Ok(Shape::Trigger { interval, run_immediately })
}
