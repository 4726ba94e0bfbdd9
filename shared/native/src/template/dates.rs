//! Python's and pendulum's dates, and their arithmetic.

use chrono::{Datelike, FixedOffset, NaiveDate, NaiveDateTime, NaiveTime, Offset, TimeDelta, Timelike};
use leeward_core::schedule::Zone;
use leeward_core::time::Time;

use super::fault::{Fault, Result, needs_python, wrong};
use super::value::{Arguments, Value, int_or};

#[derive(Clone, Copy)]
pub struct Moment {
    pub local: NaiveDateTime,
    /// `None` for a naive one.
    pub zone: Option<(Zone, FixedOffset)>,
    /// Whether it has pendulum's methods, or only those of `datetime`.
    pub pendulum: bool,
}

/// dateutil's `relativedelta`.
pub struct Relative {
    pub months: i64,
    pub delta: TimeDelta,
    /// The year, month, day, hour, minute, second and microsecond to set.
    pub fields: [Option<u32>; 7],
}

pub const FIELDS: [&str; 7] = ["year", "month", "day", "hour", "minute", "second", "microsecond"];

fn out_of_range() -> Fault {
    Fault::Wrong("the date is not valid, or is out of range".into())
}

pub fn compose([year, month, day, hour, minute, second, micro]: [u32; 7]) -> Result<NaiveDateTime> {
    let date = NaiveDate::from_ymd_opt(year.cast_signed(), month, day).filter(|_| micro < 1_000_000);
    within_range(date.and_then(|date| date.and_hms_micro_opt(hour, minute, second, micro)))
}

fn within_range(local: Option<NaiveDateTime>) -> Result<NaiveDateTime> {
    match local.filter(|local| (1..=9999).contains(&local.year())).ok_or_else(out_of_range)? {
        // How such a year is padded depends on Python's C library.
        local if local.year() < 1000 => needs_python!("a year before 1000"),
        local => Ok(local),
    }
}

pub fn fields(local: NaiveDateTime) -> [u32; 7] {
    let micro = local.nanosecond() / 1000;
    [
        local.year().cast_unsigned(),
        local.month(),
        local.day(),
        local.hour(),
        local.minute(),
        local.second(),
        micro,
    ]
}

pub fn delta(amounts: impl IntoIterator<Item = (Option<Value>, i64)>) -> Result<TimeDelta> {
    let mut micros = 0i128;
    for (amount, unit) in amounts {
        micros += match amount {
            Some(Value::Float(amount)) if (amount * unit as f64).fract() == 0.0 && amount.abs() < 1e9 => {
                (amount * unit as f64) as i128
            }
            Some(Value::Float(amount)) => needs_python!("a length of time of {amount} units"),
            amount => i128::from(int_or::<i64>(amount, 0)?) * i128::from(unit),
        };
    }
    i64::try_from(micros).map(TimeDelta::microseconds).map_err(|_| out_of_range())
}

pub const SECOND: i64 = 1_000_000;
pub const MINUTE: i64 = 60 * SECOND;
pub const HOUR: i64 = 60 * MINUTE;
pub const DAY: i64 = 24 * HOUR;

pub fn micros(delta: TimeDelta) -> i64 {
    delta.num_microseconds().unwrap_or(i64::MAX)
}

/// A day that the month lacks becomes its last.
fn add_months(mut fields: [u32; 7], months: i64) -> Result<NaiveDateTime> {
    let total = i64::from(fields[0]) * 12 + i64::from(fields[1]) - 1 + months;
    let day = std::mem::replace(&mut fields[2], 1);
    fields[0] = u32::try_from(total.div_euclid(12)).map_err(|_| out_of_range())?;
    fields[1] = total.rem_euclid(12) as u32 + 1;
    fields[2] = day.min(compose(fields)?.date().num_days_in_month().into());
    compose(fields)
}

pub fn zone(value: &Value) -> Result<Zone> {
    match value {
        Value::Zone(zone) => Ok(*zone),
        other => other
            .text()?
            .parse()
            .map(Zone::Named)
            .or_else(|_| needs_python!("the time zone {}", other.repr()?)),
    }
}

impl Moment {
    pub fn naive(local: NaiveDateTime) -> Self {
        Self { local, zone: None, pendulum: false }
    }

    pub fn of_date(date: NaiveDate) -> Self {
        Self::naive(date.and_time(NaiveTime::MIN))
    }

    pub fn utc(time: Time, pendulum: bool) -> Self {
        Self { local: time.naive_utc(), zone: Some((Zone::default(), time.offset().fix())), pendulum }
    }

    pub fn universal(&self) -> NaiveDateTime {
        self.zone.map_or(self.local, |(_, offset)| self.local - offset)
    }

    fn at(self, universal: NaiveDateTime, zone: Zone) -> Result<Self> {
        let offset = zone.offset_at(universal.and_utc());
        Ok(Self { local: within_range(Some(universal + offset))?, zone: Some((zone, offset)), ..self })
    }

    /// The same zone at another time on its clocks. With `forward`, a change of the clocks is resolved as
    /// pendulum's `add` does; otherwise that depends on a hidden flag, and is left to Python.
    fn on_clock(self, local: NaiveDateTime, forward: bool) -> Result<Self> {
        let Some((zone, _)) = self.zone else { return Ok(Self { local, ..self }) };
        if !forward && zone.passes(local).count() != 1 {
            needs_python!("a time at which the clocks change");
        }
        self.at(zone.resolve(local).naive_utc(), zone)
    }

    fn shift(self, delta: TimeDelta) -> Result<Self> {
        match self.zone {
            Some((zone, _)) if self.pendulum => {
                self.at(within_range(self.universal().checked_add_signed(delta))?, zone)
            }
            _ => self.on_clock(within_range(self.local.checked_add_signed(delta))?, false),
        }
    }

    fn shift_relative(self, relative: &Relative, sign: i32) -> Result<Self> {
        let mut fields = fields(self.local);
        for (field, new) in fields.iter_mut().zip(relative.fields) {
            *field = new.unwrap_or(*field);
        }
        self.on_clock(add_months(fields, relative.months * i64::from(sign))?, false)?
            .shift(relative.delta * sign)
    }

    pub fn since(&self, earlier: &Self) -> Result<TimeDelta> {
        match (self.zone, earlier.zone) {
            (Some(_), None) | (None, Some(_)) => {
                wrong!("a date with a time zone cannot be compared to one without")
            }
            // Within one zone Python goes by the clocks, and pendulum only sometimes.
            (Some((one, offset)), Some((other, before))) if one == other && offset != before => {
                needs_python!("comparing times across a change of the clocks")
            }
            _ => Ok(self.universal() - earlier.universal()),
        }
    }

    fn add(self, arguments: Arguments, sign: i32) -> Result<Self> {
        let [years, months, weeks, days, hours, minutes, seconds, micro] = arguments.bind([
            "years",
            "months",
            "weeks",
            "days",
            "hours",
            "minutes",
            "seconds",
            "microseconds",
        ])?;
        let by_calendar = [&years, &months, &weeks, &days]
            .into_iter()
            .flatten()
            .any(|amount| amount.as_float() != Some(0.0));
        let months =
            (i64::from(int_or(years, 0i32)?) * 12 + i64::from(int_or(months, 0i32)?)) * i64::from(sign);
        let amounts =
            [(weeks, 7 * DAY), (days, DAY), (hours, HOUR), (minutes, MINUTE), (seconds, SECOND), (micro, 1)];
        let delta = delta(amounts)? * sign;
        if !by_calendar {
            return self.shift(delta);
        }
        self.on_clock(within_range(add_months(fields(self.local), months)?.checked_add_signed(delta))?, true)
    }

    fn bound(self, unit: &str, end: bool) -> Result<Self> {
        let mut fields = fields(self.local);
        let Some(kept) =
            FIELDS[..6].iter().position(|&name| name == if unit == "week" { "day" } else { unit })
        else {
            needs_python!("the start or end of a {unit}");
        };
        fields[kept + 1..].copy_from_slice(
            &if end { [0, 12, 31, 23, 59, 59, 999_999] } else { [0, 1, 1, 0, 0, 0, 0] }[kept + 1..],
        );
        let weekday = i64::from(self.local.weekday().num_days_from_monday());
        let days = if unit == "week" { i64::from(end) * 6 - weekday } else { 0 };
        self.on_clock(add_months(fields, 0)? + TimeDelta::days(days), false)
    }

    fn method(self, name: &str, arguments: Arguments) -> Result<Value> {
        Ok(match (name, self.pendulum) {
            ("strftime", _) => self.strftime(arguments.exactly(["format"])?[0].text()?)?.into(),
            ("isoformat", _) => {
                let [separator] = arguments.bind(["sep"])?;
                self.isoformat(separator.as_ref().map_or(Ok("T"), Value::text)?).into()
            }
            ("replace", _) | ("set", true) => {
                let mut fields = fields(self.local);
                for (field, new) in fields.iter_mut().zip(arguments.bind(FIELDS)?) {
                    *field = int_or(new, *field)?;
                }
                self.on_clock(compose(fields)?, false)?.into()
            }
            ("in_timezone" | "in_tz", true) => {
                self.at(self.universal(), zone(&arguments.exactly(["tz"])?[0])?)?.into()
            }
            ("astimezone", _) if self.zone.is_some() => match arguments.exactly(["tz"])? {
                [Value::Zone(zone)] => self.at(self.universal(), zone)?.into(),
                [other] => other.refuse("a time zone")?,
            },
            ("format", true) => self.format(arguments.exactly(["fmt"])?[0].text()?)?.into(),
            ("add", true) => self.add(arguments, 1)?.into(),
            ("subtract", true) => self.add(arguments, -1)?.into(),
            ("start_of" | "end_of", true) => {
                self.bound(arguments.exactly(["unit"])?[0].text()?, name == "end_of")?.into()
            }
            ("add" | "subtract" | "format" | "in_timezone" | "in_tz" | "start_of" | "end_of", false) => {
                wrong!("this is a plain datetime, which lacks pendulum's {name}()")
            }
            _ => self.reading(name).and_then(|value| arguments.bind([]).map(|[]| value))?,
        })
    }

    fn reading(self, name: &str) -> Result<Value> {
        let weekday = self.local.weekday();
        Ok(match (name, self.pendulum) {
            ("date", _) => Value::Date(self.local.date()),
            ("time", _) => Value::Clock(self.local.time()),
            ("weekday", _) => weekday.num_days_from_monday().into(),
            ("isoweekday", _) => weekday.number_from_monday().into(),
            ("timestamp", _) if self.zone.is_some() => {
                (self.universal().and_utc().timestamp_micros() as f64 / 1e6).into()
            }
            ("to_date_string", true) => self.strftime("%Y-%m-%d")?.into(),
            ("to_time_string", true) => self.strftime("%H:%M:%S")?.into(),
            ("to_datetime_string", true) => self.strftime("%Y-%m-%d %H:%M:%S")?.into(),
            ("to_atom_string" | "to_w3c_string", true) => self.format("YYYY-MM-DDTHH:mm:ssZ")?.into(),
            ("to_iso8601_string", true) if self.zone_name()? == "UTC" => {
                self.isoformat("T").replace("+00:00", "Z").into()
            }
            ("to_iso8601_string" | "to_rfc3339_string", true) => self.isoformat("T").into(),
            ("is_leap_year", true) => self.local.date().leap_year().into(),
            _ => needs_python!("datetime.{name}()"),
        })
    }

    fn attribute(self, name: &str) -> Result<Value> {
        if let Some(at) = FIELDS.iter().position(|&field| field == name) {
            return Ok(fields(self.local)[at].into());
        }
        let date = self.local.date();
        Ok(match (name, self.zone.filter(|_| self.pendulum)) {
            ("day_of_week", Some(_)) => date.weekday().num_days_from_monday().into(),
            ("day_of_year", Some(_)) => date.ordinal().into(),
            ("week_of_year", Some(_)) => date.iso_week().week().into(),
            ("days_in_month", Some(_)) => u32::from(date.num_days_in_month()).into(),
            ("quarter", Some(_)) => date.quarter().into(),
            ("int_timestamp", Some(_)) => self.universal().and_utc().timestamp().into(),
            ("timezone_name", Some(_)) => self.zone_name()?.into(),
            ("tz" | "timezone" | "tzinfo", Some((zone, _))) => Value::Zone(zone),
            ("offset", Some((_, offset))) => offset.local_minus_utc().into(),
            _ => needs_python!("datetime.{name}"),
        })
    }
}

/// `None` if the operator does not apply to these.
pub fn arithmetic(sign: &str, left: &Value, right: &Value) -> Result<Option<Value>> {
    use Value::{Date, Delta, Int};
    let direction = if sign == "-" { -1 } else { 1 };
    let scaled = |amount: Option<i64>| {
        amount.map(|micros| Delta(TimeDelta::microseconds(micros))).ok_or_else(out_of_range)
    };
    Ok(Some(match (sign, left, right) {
        ("+" | "-", Value::Moment(moment), Delta(delta)) | ("+", Delta(delta), Value::Moment(moment)) => {
            moment.shift(*delta * direction)?.into()
        }
        ("+" | "-", Value::Moment(moment), Value::Relative(relative)) => {
            moment.shift_relative(relative, direction)?.into()
        }
        ("+" | "-", Date(date), Delta(delta)) if micros(*delta) % DAY == 0 => {
            Date(Moment::of_date(*date).shift(*delta * direction)?.local.date())
        }
        ("-", Value::Moment(later), Value::Moment(earlier)) if later.pendulum || earlier.pendulum => {
            Value::Interval(later.since(earlier)?)
        }
        ("-", Value::Moment(later), Value::Moment(earlier)) => Delta(later.since(earlier)?),
        ("+" | "-", Delta(one), Delta(other)) => {
            scaled(micros(*one).checked_add(micros(*other * direction)))?
        }
        ("*", Delta(delta), times @ Int(_)) | ("*", times @ Int(_), Delta(delta)) => {
            scaled(micros(*delta).checked_mul(times.int()?))?
        }
        ("*" | "/" | "//", Delta(_), _) | ("*", _, Delta(_)) => needs_python!("'{sign}' on a timedelta"),
        _ => return Ok(None),
    }))
}

pub fn method(value: &Value, name: &str, arguments: Arguments) -> Result<Value> {
    match (value, name) {
        (Value::Moment(moment), _) => return moment.method(name, arguments),
        (Value::Date(date), "strftime" | "weekday" | "isoweekday") => {
            return Moment::of_date(*date).method(name, arguments);
        }
        _ => arguments.bind([])?,
    };
    Ok(match (value, name) {
        (Value::Date(_) | Value::Clock(_), "isoformat") => Value::Text(value.print()?),
        (Value::Delta(delta) | Value::Interval(delta), "total_seconds") => {
            (micros(*delta) as f64 / 1e6).into()
        }
        (Value::Interval(delta), "in_seconds") => delta.num_seconds().into(),
        (Value::Interval(delta), "in_minutes") => delta.num_minutes().into(),
        (Value::Interval(delta), "in_hours") => delta.num_hours().into(),
        _ => needs_python!("{}.{name}()", value.type_name()),
    })
}

pub fn attribute(value: &Value, name: &str) -> Result<Value> {
    Ok(match (value, name) {
        (Value::Moment(moment), _) => moment.attribute(name)?,
        (Value::Date(date), "year" | "month" | "day") => Moment::of_date(*date).attribute(name)?,
        (Value::Delta(delta), "days") => micros(*delta).div_euclid(DAY).into(),
        (Value::Delta(delta), "seconds") => (micros(*delta).rem_euclid(DAY) / SECOND).into(),
        (Value::Interval(delta), "days") => delta.num_days().into(),
        (Value::Zone(Zone::Named(zone)), "name") => zone.name().into(),
        _ => needs_python!("{}.{name}", value.type_name()),
    })
}
