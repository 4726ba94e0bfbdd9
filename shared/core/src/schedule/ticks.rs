//! The times that a recurring schedule names, before start dates, catchup and intervals apply.

use super::cron::Cron;
use super::{Delta, INSTANT};
use crate::time::Time;

pub(super) enum Ticks {
    /// The ticks of all the expressions together.
    Cron(Vec<Cron>),
    /// A delta has no times of its own: it counts from whichever it is given.
    Every(Delta),
    /// In order.
    Dates(Vec<Time>),
}

impl Ticks {
    pub fn after(&self, time: Time) -> Option<Time> {
        match self {
            Self::Cron(crons) => crons.iter().filter_map(|cron| cron.after(time)).min(),
            Self::Every(delta) => delta.after(time),
            Self::Dates(dates) => dates.get(dates.partition_point(|&date| date <= time)).copied(),
        }
    }

    pub fn before(&self, time: Time) -> Option<Time> {
        match self {
            Self::Cron(crons) => crons.iter().filter_map(|cron| cron.before(time)).max(),
            Self::Every(delta) => delta.before(time),
            Self::Dates(dates) => dates[..dates.partition_point(|&date| date < time)].last().copied(),
        }
    }

    pub fn at_or_after(&self, time: Time) -> Option<Time> {
        match self {
            Self::Every(_) => Some(time),
            Self::Cron(crons) => crons.iter().filter_map(|cron| cron.at_or_after(time)).min(),
            Self::Dates(_) => self.after(time.checked_sub_signed(INSTANT)?),
        }
    }

    pub fn at_or_before(&self, time: Time) -> Option<Time> {
        match self {
            Self::Every(_) => Some(time),
            _ => self.before(time.checked_add_signed(INSTANT)?),
        }
    }

    /// See [`Cron::before_on_wall`].
    pub fn before_on_wall(&self, time: Time) -> Option<Time> {
        let Self::Cron(crons) = self else { return self.before(time) };
        crons.iter().filter_map(|cron| cron.before_on_wall(time)).max()
    }

    /// The first tick of a schedule that starts at `start_date`. Airflow needs to find the tick before
    /// that one too, so an expression whose years all lie ahead has none.
    pub fn first(&self, start_date: Time) -> Option<Time> {
        let Self::Cron(crons) = self else { return self.at_or_after(start_date) };
        let first = |cron: &Cron| {
            let Some(next) = cron.after(start_date) else { return self.at_or_after(start_date) };
            Some(if cron.before_on_wall(next)? == start_date { start_date } else { next })
        };
        crons.iter().filter_map(first).min()
    }

    /// The tick that Airflow takes for the current one at `time`. It is [`Self::at_or_before`],
    /// except that a tick which a clock change has delayed counts from its time on the wall.
    pub fn current(&self, time: Time) -> Option<Time> {
        let Self::Cron(crons) = self else { return self.at_or_before(time) };
        let current = |cron: &Cron| {
            let Some(previous) = cron.before_on_wall(time) else { return self.at_or_before(time) };
            Some(if cron.after(previous) == Some(time) { time } else { previous })
        };
        crons.iter().filter_map(current).max()
    }
}
