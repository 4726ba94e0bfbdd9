//! The instants at which a cron expression fires in a zone. croner matches wall times, and knows
//! nothing of the zone.

use chrono::{NaiveDateTime, SubsecRound, TimeDelta};
use croner::Direction;
use croner::parser::CronParser;

use super::cron_field::{DAY, Field, HOUR, MINUTE, MONTH, SECOND, WEEKDAY, YEAR};
use super::{INSTANT, ScheduleError, Zone};
use crate::time::Time;

pub(super) struct Cron {
    /// A wall time matches if it matches any of these. An impossible date leaves none.
    patterns: Vec<croner::Cron>,
    /// Such a schedule follows the clock through a change: twice in a fold, and never in a gap.
    every_hour: bool,
    zone: Zone,
}

/// The expression that one of Airflow's presets stands for. Other text is returned as it is.
pub(super) fn expand_preset(text: &str) -> &str {
    match text {
        "@hourly" => "0 * * * *",
        "@daily" => "0 0 * * *",
        "@weekly" => "0 0 * * 0",
        "@monthly" => "0 0 1 * *",
        "@quarterly" => "0 0 1 */3 *",
        "@yearly" => "0 0 1 1 *",
        _ => text,
    }
}

impl Cron {
    pub fn parse(text: &str, zone: Zone) -> Result<Self, ScheduleError> {
        zone.check()?;
        Self::read(text, zone).map_err(|cause| {
            ScheduleError(format!("the schedule {text:?} is not a valid cron expression: {cause}"))
        })
    }

    fn read(text: &str, zone: Zone) -> Result<Self, String> {
        let lowercase = text.to_ascii_lowercase();
        let expression = expand_preset(match lowercase.as_str() {
            "@midnight" => "@daily",
            "@annually" => "@yearly",
            other => other,
        });
        let fields: Vec<&str> = expression.split_ascii_whitespace().collect();
        if !(5..=7).contains(&fields.len()) {
            return Err("give five fields (minute, hour, day of month, month, day of week), \
                        or a preset such as @daily"
                .into());
        }
        let seeds = blake3::hash(expression.as_bytes());
        let read = |field: Field, index: usize, absent: &str| {
            field
                .parse(fields.get(index).unwrap_or(&absent), seeds.as_bytes()[index].into())
                .map_err(|cause| format!("in the {} field, {cause}", field.name))
        };
        let (minutes, hours) = (MINUTE.write(&read(MINUTE, 0, "*")?), HOUR.write(&read(HOUR, 1, "*")?));
        let (days, months, weekdays) = (read(DAY, 2, "*")?, read(MONTH, 3, "*")?, read(WEEKDAY, 4, "*")?);
        let (seconds, years) = (SECOND.write(&read(SECOND, 5, "0")?), YEAR.write(&read(YEAR, 6, "*")?));

        let mut dates = vec![format!("{} {}", DAY.write(&days), MONTH.write(&months))];
        // In a month too short for its day, `W` counts from the last day, where croner skips the month.
        if matches!(days.nearest_weekday, Some(29 | 30)) && months.contains(2) {
            dates.push("LW 2".into());
        }
        let both_days_must_match = days.nearest_weekday.is_some() || !weekdays.positions.is_empty();
        let parser = CronParser::builder().dom_and_dow(both_days_must_match).build();
        let weekdays = WEEKDAY.write(&weekdays);
        let parse = |pattern: String| parser.parse(&pattern).map_err(|error| error.to_string());
        let mut patterns = Vec::new();
        for date in dates {
            // croner would seek an impossible date for thousands of years. Any 28 hold every calendar.
            let is_possible = date.starts_with('*')
                || parse(format!("0 0 0 {date} {weekdays} 1970-1997"))?
                    .find_next_occurrence(&Time::UNIX_EPOCH, true)
                    .is_ok();
            if is_possible {
                patterns.push(parse(format!("{seconds} {minutes} {hours} {date} {weekdays} {years}"))?);
            }
        }
        Ok(Self { patterns, every_hour: hours == "*", zone })
    }

    pub fn describe(&self) -> String {
        let Some(pattern) = self.patterns.first() else { return "Never: there is no such date".into() };
        pattern.describe().trim_end_matches('.').replacen("At every", "Every", 1)
    }

    /// The first tick strictly after `time`.
    pub fn after(&self, time: Time) -> Option<Time> {
        self.neighbour(time, Direction::Forward)
    }

    /// The first tick at or after `time`, even one whose wall time has passed but which a clock change
    /// has delayed.
    pub fn at_or_after(&self, time: Time) -> Option<Time> {
        let just_before = time.checked_sub_signed(INSTANT)?;
        let from = self.before(time).unwrap_or(just_before);
        self.after(from).filter(|&tick| tick >= time).or_else(|| self.after(just_before))
    }

    /// The last tick strictly before `time`.
    pub fn before(&self, time: Time) -> Option<Time> {
        if self.every_hour {
            return self.neighbour(time, Direction::Backward);
        }
        let walls = self.walls(self.zone.to_wall(time), Direction::Backward);
        walls.map(|wall| self.zone.resolve(wall)).find(|&tick| tick < time)
    }

    /// The tick whose wall time comes before that of `time`, which is how Airflow looks back. A tick
    /// that a clock change has delayed may itself be later than `time`.
    pub fn before_on_wall(&self, time: Time) -> Option<Time> {
        self.neighbour(time, Direction::Backward)
    }

    fn neighbour(&self, time: Time, direction: Direction) -> Option<Time> {
        if !self.every_hour {
            return self.walls(self.zone.to_wall(time), direction).next().map(|wall| self.zone.resolve(wall));
        }
        // The nearest tick may lie across a clock change, so look from both sides of one.
        let day = TimeDelta::days(if direction == Direction::Forward { 1 } else { -1 });
        let mut offsets = vec![self.zone.offset_at(time), self.zone.offset_at(time.checked_add_signed(day)?)];
        offsets.dedup();
        let walls = offsets.into_iter().filter_map(|offset| {
            let mut walls = self.walls(time.naive_utc().checked_add_offset(offset)?, direction);
            walls.find(|&wall| self.zone.passes(wall).next().is_some())
        });
        let ticks = walls.flat_map(|wall| self.zone.passes(wall));
        match direction {
            Direction::Forward => ticks.filter(|&tick| tick > time).min(),
            Direction::Backward => ticks.filter(|&tick| tick < time).max(),
        }
    }

    /// The matching wall times strictly beyond `from`, nearest first.
    fn walls(&self, from: NaiveDateTime, direction: Direction) -> impl Iterator<Item = NaiveDateTime> {
        let mut wall = from.and_utc();
        std::iter::from_fn(move || {
            let patterns = self.patterns.iter();
            wall = match direction {
                Direction::Forward => {
                    let from = wall.trunc_subsecs(0);
                    patterns.filter_map(|pattern| pattern.find_next_occurrence(&from, false).ok()).min()?
                }
                Direction::Backward => {
                    let from = wall.checked_sub_signed(INSTANT)?.trunc_subsecs(0);
                    patterns.filter_map(|pattern| pattern.find_previous_occurrence(&from, true).ok()).max()?
                }
            };
            Some(wall.naive_utc())
        })
    }
}
