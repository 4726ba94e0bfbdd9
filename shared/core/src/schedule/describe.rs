//! Schedules in words, for the API, the pages and the command line.

use std::fmt;

use super::cron::expand_preset;
use super::ticks::Ticks;
use super::{Delta, Schedule, Timetable};
use crate::time::isoformat;

impl Schedule {
    /// The name of Airflow's class for this schedule.
    pub fn class_name(&self) -> &'static str {
        match self {
            Self::Never => "NullTimetable",
            Self::Once => "OnceTimetable",
            Self::Continuous => "ContinuousTimetable",
            Self::CronInterval { .. } => "CronDataIntervalTimetable",
            Self::CronTrigger { crons, .. } if crons.len() > 1 => "MultipleCronTriggerTimetable",
            Self::CronTrigger { .. } => "CronTriggerTimetable",
            Self::DeltaInterval { .. } => "DeltaDataIntervalTimetable",
            Self::DeltaTrigger { .. } => "DeltaTriggerTimetable",
            Self::Events { .. } => "EventsTimetable",
            Self::Custom { .. } => "Timetable",
        }
    }
}

impl Timetable {
    /// The `timetable_summary` of Airflow's API.
    pub fn summary(&self) -> String {
        match &self.schedule {
            Schedule::Never => "None".into(),
            Schedule::Once => "@once".into(),
            Schedule::Continuous => "@continuous".into(),
            Schedule::CronInterval { cron, .. } => expand_preset(cron).into(),
            Schedule::CronTrigger { crons, .. } => {
                crons.iter().map(|cron| expand_preset(cron)).collect::<Vec<_>>().join(", ")
            }
            Schedule::DeltaInterval { delta } | Schedule::DeltaTrigger { delta, .. } => delta.to_string(),
            Schedule::Events { description: Some(summary), .. } | Schedule::Custom { summary } => {
                summary.clone()
            }
            Schedule::Events { dates, .. } => format!("{} events", dates.len()),
        }
    }

    /// The schedule in plain English. `None` for a custom timetable.
    pub fn description(&self) -> Option<String> {
        Some(match &self.schedule {
            Schedule::Never => "Only when triggered".into(),
            Schedule::Once => "Once".into(),
            Schedule::Continuous => "Again as soon as the last run ends".into(),
            Schedule::Events { description: Some(description), .. } => description.clone(),
            _ => match self.recurrence()?.ticks {
                Ticks::Cron(crons) => crons.iter().map(|cron| cron.describe()).collect::<Vec<_>>().join("; "),
                Ticks::Every(delta) => format!("Every {}", delta.in_words()),
                Ticks::Dates(dates) => match dates[..] {
                    [] => "On no date".into(),
                    [date] => format!("At {}", isoformat(date)),
                    [first, .., last] => {
                        format!("On {} dates from {} to {}", dates.len(), isoformat(first), isoformat(last))
                    }
                },
            },
        })
    }
}

const MICROS_PER_SECOND: i64 = 1_000_000;
const MICROS_PER_DAY: i64 = 86_400 * MICROS_PER_SECOND;

impl Delta {
    fn micros(self) -> i64 {
        self.seconds.as_delta().num_microseconds().unwrap_or_default()
    }

    /// The units that are not zero, largest first.
    fn parts(self) -> impl Iterator<Item = (i64, &'static str)> {
        let (months, seconds) = (i64::from(self.months), self.micros() / MICROS_PER_SECOND);
        let parts = [
            (months / 12, "year"),
            (months % 12, "month"),
            (seconds / 86_400, "day"),
            (seconds / 3600 % 24, "hour"),
            (seconds / 60 % 60, "minute"),
            (seconds % 60, "second"),
            (self.micros() % MICROS_PER_SECOND, "microsecond"),
        ];
        parts.into_iter().filter(|&(count, _)| count != 0)
    }

    fn in_words(self) -> String {
        match self.parts().collect::<Vec<_>>()[..] {
            [(1, unit)] => unit.into(),
            ref parts => {
                parts.iter().map(|&(count, unit)| counted(count, unit)).collect::<Vec<_>>().join(" ")
            }
        }
    }
}

/// As Python prints a `timedelta` or, if there are months, a `relativedelta`.
impl fmt::Display for Delta {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.months != 0 {
            let parts: Vec<_> = self.parts().map(|(count, unit)| format!("{unit}s={count:+}")).collect();
            return write!(formatter, "relativedelta({})", parts.join(", "));
        }
        let (days, rest) =
            (self.micros().div_euclid(MICROS_PER_DAY), self.micros().rem_euclid(MICROS_PER_DAY));
        if days != 0 {
            write!(formatter, "{}, ", counted(days, "day"))?;
        }
        let seconds = rest / MICROS_PER_SECOND;
        write!(formatter, "{}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)?;
        match rest % MICROS_PER_SECOND {
            0 => Ok(()),
            micros => write!(formatter, ".{micros:06}"),
        }
    }
}

fn counted(count: i64, unit: &str) -> String {
    format!("{count} {unit}{}", if count.abs() == 1 { "" } else { "s" })
}
