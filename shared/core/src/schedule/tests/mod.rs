mod recorded;

use proptest::prelude::*;
use proptest::sample::select;

use super::*;

const NEW_YORK: Zone = Zone::Named(chrono_tz::Tz::America__New_York);
const LORD_HOWE: Zone = Zone::Named(chrono_tz::Tz::Australia__Lord_Howe);
const FLAVORS: [Flavor; 2] = [Flavor::V2, Flavor::V3];

fn at(text: &str) -> Time {
    text.parse().unwrap()
}

fn starting(schedule: Schedule, start_date: &str) -> Timetable {
    Timetable { schedule, start_date: Some(at(start_date)), ..Timetable::default() }
}

fn cron(text: &str, flavor: Flavor, zone: Zone) -> Schedule {
    Schedule::from_text(text, flavor, zone).unwrap()
}

fn every(seconds: i64, flavor: Flavor) -> Schedule {
    Schedule::from_delta(Span::seconds(seconds).into(), flavor)
}

/// The wall times of the first ticks from `from`.
fn walls(text: &str, zone: Zone, from: &str, count: usize) -> Vec<String> {
    let timetable = starting(cron(text, Flavor::V3, zone), from);
    let slots = timetable.between(Flavor::V3, at(from), Time::MAX_UTC).take(count);
    slots.map(|slot| zone.to_wall(slot.run_after).format("%a %H:%M").to_string()).collect()
}

fn schedules(flavor: Flavor, zone: Zone) -> Vec<Schedule> {
    let crons = ["30 2 * * *", "30 1 * * *", "*/15 2 * * *", "10,50 1-3 * * *", "*/20 * * * *", "0 * * * 1"];
    let trigger = |crons: &[&str], interval, run_immediately| Schedule::CronTrigger {
        crons: crons.iter().map(|&cron| cron.into()).collect(),
        timezone: zone,
        interval,
        run_immediately,
    };
    let month = Delta { months: 1, seconds: Span::ZERO };
    let dates =
        (0..40).map(|index| at("2024-03-01T00:00:00Z") + Span::seconds(index * index * 20_000)).collect();
    let others = [
        every(600, flavor),
        every(25_200, flavor),
        Schedule::from_delta(month, flavor),
        trigger(&["10 1 * * *", "40 2 * * *"], Span::seconds(86_400).into(), RunImmediately::No),
        trigger(&["@daily"], month, RunImmediately::Within(Span::ZERO)),
        Schedule::Events { dates, restrict_to_events: false, description: None },
        Schedule::Once,
    ];
    crons.iter().map(|text| cron(text, flavor, zone)).chain(others).collect()
}

#[test]
fn the_run_slept_for_is_still_given_on_waking_late() {
    let starts = [
        (NEW_YORK, "2024-03-08T12:00:00Z"),
        (NEW_YORK, "2024-03-10T04:00:00Z"),
        (NEW_YORK, "2024-11-03T03:00:00Z"),
        (LORD_HOWE, "2024-10-05T13:00:00Z"),
    ];
    for (flavor, (zone, start)) in FLAVORS.into_iter().flat_map(|flavor| starts.map(|start| (flavor, start)))
    {
        for schedule in schedules(flavor, zone) {
            for start_date in [None, Some(at(start) + Span::seconds(1000)), Some(at("2020-01-01T00:00:00Z"))]
            {
                let timetable = Timetable { schedule: schedule.clone(), start_date, ..Timetable::default() };
                let (mut last, mut now) = (None, at(start));
                for _ in 0..8 {
                    let Some(slot) = timetable.next(flavor, last, now) else { break };
                    if slot.run_after > now {
                        now = slot.run_after + Span::seconds(150);
                        assert_eq!(timetable.next(flavor, last, now), Some(slot), "{timetable:?} {last:?}");
                    }
                    last = Some(slot);
                }
            }
        }
    }
}

#[test]
fn without_catchup_a_run_gives_way_to_the_next_one_due() {
    let timetable = starting(cron("* * * * *", Flavor::V3, Zone::default()), "2024-01-01T00:00:00Z");
    let last = Slot::at(at("2024-01-01T00:05:00Z"));
    let next = timetable.next(Flavor::V3, Some(last), at("2024-01-01T00:07:10Z"));
    assert_eq!(next, Some(Slot::at(at("2024-01-01T00:07:00Z"))));
}

#[test]
fn an_hourly_schedule_keeps_its_minute_and_its_days_across_a_clock_change() {
    assert_eq!(
        walls("15 * * * *", LORD_HOWE, "2024-10-05T14:00:00Z", 3),
        ["Sun 01:15", "Sun 03:15", "Sun 04:15"]
    );
    assert_eq!(
        walls("45 * * * *", LORD_HOWE, "2024-04-06T14:00:00Z", 3),
        ["Sun 01:45", "Sun 01:45", "Sun 02:45"]
    );
    for saturday in ["2024-03-09T12:00:00Z", "2024-11-02T12:00:00Z"] {
        assert_eq!(walls("0 * * * 1-5", NEW_YORK, saturday, 2), ["Mon 00:00", "Mon 01:00"]);
    }
}

#[test]
fn a_tick_moved_by_a_gap_is_backfilled_and_ends_a_whole_period() {
    assert_eq!(
        walls("30 2 * * *", NEW_YORK, "2024-03-09T07:30:00Z", 3),
        ["Sat 02:30", "Sun 03:30", "Mon 02:30"]
    );
    assert_eq!(walls("30 2 * * *", NEW_YORK, "2024-03-10T07:30:00Z", 1), ["Sun 03:30"]);
    assert_eq!(walls("30 1 * * *", NEW_YORK, "2024-11-03T05:45:00Z", 1), ["Sun 01:30"]);
    let timetable = starting(cron("30 2 * * *", Flavor::V2, NEW_YORK), "2024-01-01T00:00:00Z");
    let (start, end) = (at("2024-03-09T07:30:00Z"), at("2024-03-10T07:30:00Z"));
    assert_eq!(timetable.manual_interval(Flavor::V2, at("2024-03-10T12:00:00Z")), Interval { start, end });
    assert_eq!((timetable.previous(end), timetable.following(start)), (Some(start), Some(end)));
}

#[test]
fn a_random_field_keeps_one_value_within_its_range() {
    let ticks = walls("R(10-19) 4 * * *", Zone::default(), "2024-01-01T00:00:00Z", 8);
    assert!(ticks[0].starts_with("Mon 04:1"), "{ticks:?}");
    assert!(ticks.iter().all(|tick| tick[4..] == ticks[0][4..]), "{ticks:?}");
}

#[test]
fn decades_of_missed_seconds_are_skipped_in_one_step() {
    let now = at("2024-01-01T00:00:00Z");
    for flavor in FLAVORS {
        for schedule in [every(1, flavor), cron("* * * * * *", flavor, NEW_YORK)] {
            let next = starting(schedule, "1971-01-01T00:00:00Z").next(flavor, None, now);
            assert_eq!(next.unwrap().run_after, now);
        }
    }
}

#[test]
fn the_ends_of_time_cause_no_panic() {
    let huge = Delta { months: i32::MAX, seconds: f64::MAX.into() };
    for flavor in FLAVORS {
        let extra = [Schedule::from_delta(huge, flavor), Schedule::Continuous];
        for schedule in schedules(flavor, NEW_YORK).into_iter().chain(extra) {
            for (time, catchup) in [(Time::MIN_UTC, true), (Time::MIN_UTC, false), (Time::MAX_UTC, false)] {
                let timetable = Timetable {
                    schedule: schedule.clone(),
                    start_date: Some(time),
                    catchup,
                    ..Timetable::default()
                };
                let next = timetable.next(flavor, Some(Slot::at(time)), at("2024-01-01T00:00:00Z"));
                assert!(next.is_none_or(|slot| slot.run_after > time));
                let manual = timetable.manual_interval(flavor, time);
                assert!(manual.start <= manual.end);
            }
        }
    }
}

#[test]
fn an_error_names_the_field_and_the_cause() {
    assert_eq!(
        Schedule::from_text("0 24 * * *", Flavor::V3, NEW_YORK).unwrap_err().0,
        r#"the schedule "0 24 * * *" is not a valid cron expression: in the hour field, "24" is not a value from 0 to 23"#
    );
    assert!("Mars/Olympus".parse::<Zone>().unwrap_err().0.contains("Mars/Olympus"));
    assert_eq!("+05:30".parse(), Ok(Zone::Fixed(19_800)));
}

#[test]
fn schedules_are_described_in_words() {
    let describe = |schedule| Timetable { schedule, ..Timetable::default() }.description().unwrap();
    assert_eq!(describe(every(3600, Flavor::V3)), "Every hour");
    assert_eq!(describe(every(90, Flavor::V3)), "Every 1 minute 30 seconds");
    assert_eq!(describe(cron("0 0 30 2 *", Flavor::V3, NEW_YORK)), "Never: there is no such date");
    let crons = ["@daily", "*/5 * * * *", "30 9 * * mon-fri"];
    assert_eq!(
        crons.map(|text| describe(cron(text, Flavor::V3, NEW_YORK))),
        ["At 00:00", "Every 5 minutes", "At 09:30, on Monday, Tuesday, Wednesday, Thursday, and Friday"]
    );
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, ..ProptestConfig::default() })]

    /// `last` is any run at all, since a DAG's schedule can be edited.
    #[test]
    fn runs_move_strictly_forward(
        flavor in select(&FLAVORS[..]),
        schedule in select([schedules(Flavor::V2, NEW_YORK), schedules(Flavor::V3, NEW_YORK), vec![Schedule::Continuous]].concat()),
        around in select(&["2024-03-10T07:00:00Z", "2024-11-03T06:00:00Z", "2024-03-30T00:00:00Z"][..]),
        (start, length, clock) in (-200..200_i64, 0..200_i64, -200..200_i64),
        catchup: bool,
    ) {
        let time = |steps: i64| at(around) + Span::seconds(steps * 600);
        let timetable = Timetable { catchup, ..starting(schedule, "2024-01-01T00:00:00Z") };
        let mut last = Slot::covering(time(start), time(start + length));
        for _ in 0..4 {
            let Some(slot) = timetable.next(flavor, Some(last), time(clock)) else { break };
            prop_assert!(slot.interval.start > last.interval.start && slot.run_after > last.run_after, "{slot:?}");
            last = slot;
        }
    }

    #[test]
    fn any_text_is_refused_or_has_ordered_ticks(fields in prop::collection::vec("[-*/,#?lwré0-9]{1,3}|\\*|\\*", 5..8)) {
        if let Ok(schedule) = Schedule::from_text(&fields.join(" "), Flavor::V3, NEW_YORK) {
            let (timetable, now) = (starting(schedule, "2024-01-01T00:00:00Z"), at("2024-06-01T00:00:00Z"));
            prop_assert!(timetable.following(now).is_none_or(|tick| tick > now));
            prop_assert!(timetable.previous(now).is_none_or(|tick| tick < now));
        }
    }
}
