//! Every answer recorded from Airflow 2.11 and 3.3.

use std::path::Path;

use serde_json::{Value, from_value, json};

use crate::model::Flavor;
use crate::schedule::{Delta, RunImmediately, Schedule, ScheduleError, Slot, Timetable, Zone};
use crate::state::RunType;
use crate::time::{Span, Time, isoformat};

#[test]
fn the_conformance_table_passes() {
    check_table("schedules.jsonl");
}

#[test]
fn rare_syntax_manual_intervals_and_backfills_match_airflow() {
    check_table("schedules_rare.jsonl");
}

fn check_table(name: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/conformance").join(name);
    let table = std::fs::read_to_string(path).unwrap();
    let rows: Vec<Value> = table.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let failures: Vec<String> =
        rows.iter().filter_map(|row| Some(format!("{} {}", row["id"], check_row(row).err()?))).collect();
    assert!(!rows.is_empty());
    assert!(
        failures.is_empty(),
        "{} of {} rows differ:\n{}",
        failures.len(),
        rows.len(),
        failures.join("\n")
    );
}

fn check_row(row: &Value) -> Result<(), String> {
    let flavor = if row["airflow"] == 2 { Flavor::V2 } else { Flavor::V3 };
    let timetable = match (timetable(row, flavor), row.get("error")) {
        (Ok(timetable), None) => timetable,
        (Err(_), Some(_)) => return Ok(()),
        (Ok(_), Some(_)) => return Err("error: accepted".into()),
        (Err(error), None) => return Err(format!("error: {error}")),
    };
    let compare = |key: &str, got: Value| match row.get(key) {
        Some(wanted) if *wanted != got => Err(format!("{key}: wanted {wanted}, got {got}")),
        _ => Ok(()),
    };
    let mut now = time(&row["now"]).unwrap();
    let manual = timetable.manual_interval(flavor, now);
    let (mut runs, mut last) = (Vec::new(), None);
    while runs.len() < 6 {
        if row["clock_jump"]["after_runs"] == runs.len() {
            now = time(&row["clock_jump"]["now"]).unwrap();
        }
        last = timetable.next(flavor, last, now);
        let Some(slot) = last else { break };
        runs.push(run(slot, flavor));
    }
    compare("timetable", timetable.schedule.class_name().into())?;
    compare("summary", timetable.summary().into())?;
    compare("runs", runs.into())?;
    compare("manual", json!([isoformat(manual.start), isoformat(manual.end)]))?;
    let (Some(from), Some(to)) = (time(&row["range"][0]), time(&row["range"][1])) else { return Ok(()) };
    compare(
        "backfill",
        timetable.between(flavor, from, to).take(6).map(|slot| isoformat(slot.interval.start)).collect(),
    )
}

fn run(slot: Slot, flavor: Flavor) -> Value {
    json!({
        "logical_date": isoformat(slot.interval.start),
        "data_interval_start": isoformat(slot.interval.start),
        "data_interval_end": isoformat(slot.interval.end),
        "run_after": isoformat(slot.run_after),
        "run_id": slot.run_id(flavor, RunType::Scheduled),
    })
}

fn timetable(row: &Value, flavor: Flavor) -> Result<Timetable, ScheduleError> {
    let timezone = zone(&row["timezone"]);
    let timetable = Timetable {
        schedule: schedule(&row["schedule"], flavor, timezone)?,
        timezone,
        start_date: time(&row["start_date"]),
        end_date: time(&row["end_date"]),
        catchup: row["catchup"].as_bool().unwrap_or(flavor == Flavor::V2),
    };
    timetable.check_for(flavor).map(|()| timetable)
}

fn schedule(spec: &Value, flavor: Flavor, timezone: Zone) -> Result<Schedule, ScheduleError> {
    if let Some(text) = spec.as_str() {
        return Schedule::from_text(text, flavor, timezone);
    }
    let delta = |key: &str| from_value::<Option<Delta>>(spec[key].clone()).unwrap().unwrap_or_default();
    Ok(match spec["timetable"].as_str() {
        None if spec.is_null() || (spec["unset"] == true && flavor == Flavor::V3) => Schedule::Never,
        None if spec["unset"] == true => Schedule::from_delta(Span::seconds(86_400).into(), flavor),
        None => Schedule::from_delta(from_value(spec.clone()).unwrap(), flavor),
        Some("CronDataIntervalTimetable") => Schedule::CronInterval {
            cron: from_value(spec["cron"].clone()).unwrap(),
            timezone: zone(&spec["timezone"]),
        },
        Some("CronTriggerTimetable" | "MultipleCronTriggerTimetable") => Schedule::CronTrigger {
            crons: from_value(spec.get("crons").cloned().unwrap_or(json!([spec["cron"]]))).unwrap(),
            timezone: zone(&spec["timezone"]),
            interval: delta("interval"),
            run_immediately: match spec["run_immediately"] {
                Value::Bool(true) => RunImmediately::Yes,
                Value::Object(_) => RunImmediately::Within(delta("run_immediately").seconds),
                _ => RunImmediately::No,
            },
        },
        Some("DeltaDataIntervalTimetable") => Schedule::DeltaInterval { delta: delta("delta") },
        Some("DeltaTriggerTimetable") => {
            Schedule::DeltaTrigger { delta: delta("delta"), interval: delta("interval") }
        }
        Some("EventsTimetable") => Schedule::Events {
            dates: from_value(spec["event_dates"].clone()).unwrap(),
            restrict_to_events: spec["restrict_to_events"] == true,
            description: None,
        },
        Some(other) => panic!("the table has an unknown timetable, {other}"),
    })
}

fn time(value: &Value) -> Option<Time> {
    value.as_str().map(super::at)
}

fn zone(value: &Value) -> Zone {
    value.as_str().unwrap().parse().unwrap()
}
