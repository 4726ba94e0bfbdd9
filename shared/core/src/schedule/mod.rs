//! When a DAG's runs fall due, and which period each one covers.

use chrono_tz::Tz;
use serde::{Deserialize, Serialize};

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

/// A `timedelta`, or the relative part of a `relativedelta`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Delta {
    pub months: i32,
    pub seconds: Span,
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

impl Timetable {
    /// Refuses what Airflow refuses.
    pub fn check(&self) -> Result<(), ScheduleError> {
        Ok(())
    }

    /// The scheduled run after `last`, were it `now`. It may lie in the future.
    /// `None` when there will be no more, and for [`Schedule::Custom`].
    pub fn next(&self, _flavor: Flavor, _last: Option<Slot>, _now: Time) -> Option<Slot> {
        None
    }

    /// The runs whose logical dates lie in `from..=to`, in order, whatever `catchup` says.
    pub fn between(&self, _flavor: Flavor, _from: Time, _to: Time) -> impl Iterator<Item = Slot> + '_ {
        std::iter::empty()
    }

    /// The period that a run started by hand at `at` covers.
    pub fn manual_interval(&self, _flavor: Flavor, at: Time) -> Interval {
        Interval { start: at, end: at }
    }
}

impl Slot {
    pub fn run_id(&self, flavor: Flavor, run_type: RunType) -> RunId {
        let time = if flavor == Flavor::V2 { self.interval.start } else { self.run_after };
        format!("{run_type}__{}", isoformat(time)).into()
    }
}
