//! Time zones: from instants to wall time and back, across gaps and folds.

use std::fmt;
use std::str::FromStr;

use chrono::{FixedOffset, NaiveDateTime, Offset, TimeDelta, TimeZone, Utc};
use chrono_tz::Tz;
use serde::{Deserialize, Serialize};

use super::ScheduleError;
use crate::time::Time;

/// An IANA name such as `"Europe/Paris"`, or seconds east of UTC.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Zone {
    Named(Tz),
    Fixed(i32),
}

impl Default for Zone {
    fn default() -> Self {
        Self::Named(Tz::UTC)
    }
}

impl Zone {
    pub fn offset_at(self, time: Time) -> FixedOffset {
        match self {
            Self::Named(zone) => zone.offset_from_utc_datetime(&time.naive_utc()).fix(),
            Self::Fixed(seconds) => FixedOffset::east_opt(seconds).unwrap_or(Utc.fix()),
        }
    }

    /// What the clocks of this zone show at `time`.
    pub fn to_wall(self, time: Time) -> NaiveDateTime {
        time.naive_utc().checked_add_offset(self.offset_at(time)).unwrap_or(time.naive_utc())
    }

    /// The instant that Airflow takes a wall time to mean. One that the clocks skip moves on by the
    /// length of the gap, and one that they show twice is the second pass.
    pub fn resolve(self, wall: NaiveDateTime) -> Time {
        self.passes(wall).last().unwrap_or_else(|| {
            let day_before = wall.checked_sub_signed(TimeDelta::days(1)).unwrap_or(wall);
            wall.checked_sub_offset(self.offset_at(day_before.and_utc())).unwrap_or(wall).and_utc()
        })
    }

    /// The instants at which the clocks show `wall`, in order: none in a gap, and two in a fold.
    pub fn passes(self, wall: NaiveDateTime) -> impl Iterator<Item = Time> {
        let found = match self {
            Self::Named(zone) => zone.from_local_datetime(&wall).map(|time| time.to_utc()),
            Self::Fixed(_) => {
                self.offset_at(wall.and_utc()).from_local_datetime(&wall).map(|time| time.to_utc())
            }
        };
        let (first, second) = (found.earliest(), found.latest());
        first.into_iter().chain(second.filter(|_| second != first))
    }

    pub(super) fn check(self) -> Result<(), ScheduleError> {
        match self {
            Self::Fixed(seconds) if FixedOffset::east_opt(seconds).is_none() => {
                Err(ScheduleError(format!("a time zone must be within a day of UTC, not {seconds} seconds")))
            }
            _ => Ok(()),
        }
    }
}

impl FromStr for Zone {
    type Err = ScheduleError;

    fn from_str(text: &str) -> Result<Self, ScheduleError> {
        let named = chrono_tz::TZ_VARIANTS.iter().find(|zone| zone.name().eq_ignore_ascii_case(text));
        let fixed = || text.parse().ok().map(|offset: FixedOffset| Self::Fixed(offset.local_minus_utc()));
        named.map(|&zone| Self::Named(zone)).or_else(fixed).ok_or_else(|| {
            ScheduleError(format!("{text:?} is not a time zone: give a name like Europe/Paris, or +05:30"))
        })
    }
}

impl fmt::Display for Zone {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Named(zone) => formatter.write_str(zone.name()),
            Self::Fixed(_) => self.offset_at(Time::UNIX_EPOCH).fmt(formatter),
        }
    }
}
