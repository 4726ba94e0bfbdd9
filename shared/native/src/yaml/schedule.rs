//! A DAG's `schedule`.

use leeward_core::model::{AssetCondition, Flavor};
use leeward_core::schedule::{Delta, RunImmediately, Schedule, Zone};
use leeward_core::time::Span;

use super::document::{Node, Result};
use super::{Source, assets, event_bridge};
use crate::{suggest, times};

#[derive(Default)]
pub struct Trigger {
    pub schedule: Schedule,
    pub assets: Option<AssetCondition>,
    /// Airflow 2 and 3 read it differently.
    pub depends_on_version: bool,
}

pub fn read(node: &Node, flavor: Flavor, zone: Zone, source: &Source) -> Result<Trigger> {
    let by_version = |schedule: Schedule| Trigger {
        depends_on_version: !matches!(schedule, Schedule::Once | Schedule::Continuous),
        schedule,
        assets: None,
    };
    if let Ok(text) = node.text().map(str::trim) {
        let translated = event_bridge::translate(text).transpose().or_else(|cause| node.at.refuse(cause))?;
        let text = translated.as_deref().unwrap_or(text);
        let period =
            times::span(text).filter(|_| text.parse::<f64>().is_err() && text.split_whitespace().count() < 5);
        return match period {
            _ if text.eq_ignore_ascii_case("none") => Ok(Trigger::default()),
            Some(period) => Ok(by_version(Schedule::from_delta(period.into(), flavor))),
            None if text.contains("://") => {
                Ok(Trigger { assets: Some(assets::condition(node, source)?), ..Trigger::default() })
            }
            None => Schedule::from_text(text, flavor, zone).map(by_version).or_else(|error| {
                let presets = [
                    "@once",
                    "@continuous",
                    "@hourly",
                    "@daily",
                    "@weekly",
                    "@monthly",
                    "@quarterly",
                    "@yearly",
                ];
                node.at.refuse(format!("{error}{}", suggest::hint(text, presets)))
            }),
        };
    }
    // dag-factory once wrote a timetable as its class under `callable`, with its arguments under `params`.
    if let Some(class) = node.get("callable") {
        let class = class.text()?.rsplit('.').next().unwrap_or_default();
        return Ok(Trigger {
            schedule: timetable(class, node.get("params").unwrap_or(node), zone)?,
            ..Trigger::default()
        });
    }
    match node.class() {
        Some("timedelta" | "duration" | "relativedelta") => {
            Ok(by_version(Schedule::from_delta(delta(node)?, flavor)))
        }
        None if node.span().is_ok() => Ok(by_version(Schedule::from_delta(delta(node)?, flavor))),
        Some(class) if class.ends_with("Timetable") => {
            Ok(Trigger { schedule: timetable(class, node, zone)?, ..Trigger::default() })
        }
        _ if node.is_off() => Ok(Trigger::default()),
        _ => {
            let timed = node.get("timetable").map(|timed| read(timed, flavor, zone, source)).transpose()?;
            Ok(Trigger { assets: Some(assets::condition(node, source)?), ..timed.unwrap_or_default() })
        }
    }
}

fn delta(node: &Node) -> Result<Delta> {
    if node.class() != Some("relativedelta") {
        return Ok(node.span()?.into());
    }
    if let Some(fixed) =
        ["year", "month", "day", "weekday", "hour", "minute", "second"].iter().find_map(|it| node.get(it))
    {
        return fixed
            .at
            .refuse("a relativedelta that sets a time, as `hour` does, cannot be a schedule: use cron");
    }
    let amounts = node.arguments(["years", "months", "weeks", "days", "hours", "minutes", "seconds"])?;
    let amount = |at: usize| amounts[at].map_or(Ok(0), Node::number::<u16>).map(i32::from);
    let units = [604_800, 86_400, 3600, 60, 1].into_iter().zip(2..);
    let seconds = units.map(|(unit, at)| Ok(unit * i64::from(amount(at)?))).sum::<Result<i64>>()?;
    Ok(Delta { months: 12 * amount(0)? + amount(1)?, seconds: Span::seconds(seconds) })
}

fn timetable(class: &str, node: &Node, own_zone: Zone) -> Result<Schedule> {
    let zone = |given: Option<&Node>| given.map_or(Ok(own_zone), Node::zone);
    let optional_delta = |given: Option<&Node>| given.map_or(Ok(Delta::default()), delta);
    let needed = |given: Option<&Node>| {
        given.cloned().ok_or_else(|| node.at.problem(format!("{class} needs its first argument")))
    };
    let trigger = |crons: Vec<&str>| {
        let run_immediately = match node.get("run_immediately").map(|given| (given, given.flag())) {
            None | Some((_, Ok(false))) => RunImmediately::No,
            Some((_, Ok(true))) => RunImmediately::Yes,
            Some((given, _)) => RunImmediately::Within(given.span()?),
        };
        let (timezone, interval) = (zone(node.get("timezone"))?, optional_delta(node.get("interval"))?);
        Ok(Schedule::CronTrigger {
            crons: crons.into_iter().map(String::from).collect(),
            timezone,
            interval,
            run_immediately,
        })
    };
    match class {
        "CronTriggerTimetable" => {
            trigger(needed(node.arguments(["cron", "timezone", "interval", "run_immediately"])?[0])?.texts()?)
        }
        "MultipleCronTriggerTimetable" => {
            trigger(node.positional().iter().map(Node::text).collect::<Result<_>>()?)
        }
        "CronDataIntervalTimetable" => {
            let [cron, timezone] = node.arguments(["cron", "timezone"])?;
            Ok(Schedule::CronInterval { cron: needed(cron)?.text()?.into(), timezone: zone(timezone)? })
        }
        "DeltaDataIntervalTimetable" => {
            Ok(Schedule::DeltaInterval { delta: delta(&needed(node.arguments(["delta"])?[0])?)? })
        }
        "DeltaTriggerTimetable" => {
            let [period, interval] = node.arguments(["delta", "interval"])?;
            Ok(Schedule::DeltaTrigger {
                delta: delta(&needed(period)?)?,
                interval: optional_delta(interval)?,
            })
        }
        "EventsTimetable" => {
            let [dates, restrict, _, description] =
                node.arguments(["event_dates", "restrict_to_events", "presorted", "description"])?;
            let mut dates = needed(dates)?
                .one_or_many()
                .iter()
                .map(|date| date.time(own_zone))
                .collect::<Result<Vec<_>>>()?;
            dates.sort();
            let description = description.map(|text| text.text().map(String::from)).transpose()?;
            Ok(Schedule::Events {
                dates,
                restrict_to_events: restrict.map_or(Ok(false), Node::flag)?,
                description,
            })
        }
        _ => node.at.refuse(format!(
            "{class} is not one of Airflow's timetables; a DAG with its own must be in Python"
        )),
    }
}
