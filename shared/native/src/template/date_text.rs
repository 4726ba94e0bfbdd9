//! Dates as text: ISO 8601, `strftime`, `strptime` and pendulum's tokens.

use std::sync::LazyLock;

use chrono::{Datelike, NaiveTime, TimeDelta, TimeZone, Timelike};
use leeward_core::schedule::Zone;
use regex::Regex;

use super::dates::{self, DAY, HOUR, MINUTE, Moment, SECOND};
use super::fault::{Result, needs_python, wrong};
use super::format::{pattern, substitute};

fn fraction(micro: i64) -> String {
    if micro == 0 { String::new() } else { format!(".{micro:06}") }
}

pub fn clock(time: NaiveTime) -> String {
    format!("{}{}", time.format("%H:%M:%S"), fraction((time.nanosecond() / 1000).into()))
}

pub fn delta(delta: TimeDelta) -> String {
    let micros = dates::micros(delta);
    let (days, rest) = (micros.div_euclid(DAY), micros.rem_euclid(DAY));
    let days = match days {
        0 => String::new(),
        1 | -1 => format!("{days} day, "),
        _ => format!("{days} days, "),
    };
    format!(
        "{days}{}:{:02}:{:02}{}",
        rest / HOUR,
        rest / MINUTE % 60,
        rest / SECOND % 60,
        fraction(rest % SECOND)
    )
}

impl Moment {
    fn offset(&self) -> String {
        self.zone.map(|(_, offset)| offset.to_string()).unwrap_or_default()
    }

    pub fn isoformat(&self, separator: &str) -> String {
        format!("{}{separator}{}{}", self.local.date(), clock(self.local.time()), self.offset())
    }

    /// One of Airflow's forms, such as `ds` or `ts_nodash`.
    pub fn stamp(&self, form: &str) -> String {
        match form {
            "ds" => self.local.date().to_string(),
            "ds_nodash" => self.local.format("%Y%m%d").to_string(),
            "ts" => self.isoformat("T"),
            "ts_nodash" => self.local.format("%Y%m%dT%H%M%S").to_string(),
            _ => self.isoformat("T").replace(['-', ':'], ""),
        }
    }

    pub fn zone_name(&self) -> Result<&'static str> {
        match self.zone {
            Some((Zone::Named(zone), _)) => Ok(zone.name()),
            _ => needs_python!("the name of a fixed offset"),
        }
    }

    pub fn repr(&self) -> Result<String> {
        if !self.pendulum {
            needs_python!("printing a plain datetime inside another value");
        }
        let fields = dates::fields(self.local);
        let shown: Vec<_> = fields[..if fields[6] == 0 { 6 } else { 7 }].iter().map(u32::to_string).collect();
        Ok(format!("DateTime({}, tzinfo=Timezone('{}'))", shown.join(", "), self.zone_name()?))
    }

    pub fn strftime(&self, format: &str) -> Result<String> {
        static DIRECTIVE: LazyLock<Regex> = LazyLock::new(|| pattern("(?s)%(-?)(.?)"));
        substitute(format, &DIRECTIVE, |found| {
            let same_in_chrono =
                if found[1].is_empty() { "aAbBcCdDeFGhHIjklmMnpRStTuUVwWxXyY%" } else { "deHIjmMSy" };
            Ok(match (&found[0], self.zone) {
                ("%f", _) => self.local.format("%6f").to_string(),
                ("%z", _) | ("%Z", None) => self.offset().replace(':', ""),
                ("%Z", Some((Zone::Named(zone), _))) => {
                    zone.offset_from_utc_datetime(&self.universal()).to_string()
                }
                (directive, _) if !found[2].is_empty() && same_in_chrono.contains(&found[2]) => {
                    self.local.format(directive).to_string()
                }
                (directive, _) => needs_python!("{directive} in strftime"),
            })
        })
    }

    pub fn format(&self, format: &str) -> Result<String> {
        static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r"\[([^\[]*)\]|\\(.)|DDDo|[MDdQe]o|M{1,4}|D{1,4}|E{1,4}|[wWgGkLe]|Y{4}|YY?|d{1,4}|hh?|HH?|mm?|ss?|S{1,9}|zz?|ZZ?|[QaAxX]",
            )
        });
        substitute(format, &TOKEN, |found| match found.get(1).or(found.get(2)) {
            Some(literal) if !literal.is_empty() => Ok(literal.as_str().into()),
            _ => self.token(&found[0]),
        })
    }

    fn token(&self, token: &str) -> Result<String> {
        let timestamp = self.universal().and_utc();
        let directive = match token {
            "YYYY" | "Y" => "%Y",
            "YY" => "%y",
            "MMMM" => "%B",
            "MMM" => "%b",
            "MM" => "%m",
            "M" => "%-m",
            "DDDD" => "%j",
            "DDD" => "%-j",
            "DD" => "%d",
            "D" => "%-d",
            "dddd" => "%A",
            "ddd" => "%a",
            "d" => "%w",
            "E" => "%u",
            "HH" => "%H",
            "H" => "%-H",
            "hh" => "%I",
            "h" => "%-I",
            "mm" => "%M",
            "m" => "%-M",
            "ss" => "%S",
            "s" => "%-S",
            "A" => "%p",
            "ZZ" => "%z",
            "zz" => "%Z",
            "Z" => return Ok(self.offset()),
            "z" => return Ok(self.zone_name()?.into()),
            "Q" => return Ok(self.local.date().quarter().to_string()),
            "X" => return Ok(timestamp.timestamp().to_string()),
            "x" => return Ok(timestamp.timestamp_millis().to_string()),
            "Do" => return Ok(ordinal(self.local.day())),
            _ if token.starts_with('S') && token.len() <= 6 => {
                return Ok(self.strftime("%f")?[..token.len()].into());
            }
            _ => needs_python!("{token} in a date's format"),
        };
        self.strftime(directive)
    }

    pub fn strptime(text: &str, format: &str) -> Result<Self> {
        static PART: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?s)%.?|\s+|."));
        // Each field is as lenient as in Python, which decides where one ends in a form such as `%Y%m%d`.
        let expression = substitute(format, &PART, |part| {
            Ok(match &part[0] {
                "%Y" => "(?<year>[0-9]{4})".into(),
                "%y" => "(?<short_year>[0-9]{2})".into(),
                "%m" => "(?<month>1[0-2]|0?[1-9])".into(),
                "%d" => "(?<day>3[01]|[12][0-9]|[0 ]?[1-9])".into(),
                "%H" => "(?<hour>2[0-3]|[01]?[0-9])".into(),
                "%M" => "(?<minute>[0-5]?[0-9])".into(),
                "%S" => "(?<second>6[01]|[0-5]?[0-9])".into(),
                "%f" => "(?<microsecond>[0-9]{1,6})".into(),
                directive if directive.starts_with('%') => needs_python!("{directive} in strptime"),
                space if space.trim().is_empty() => r"\s+".into(),
                literal => regex::escape(literal),
            })
        })?;
        let Ok(expression) = Regex::new(&format!("(?i)^{expression}")) else {
            wrong!("{format:?} repeats a field")
        };
        let Some(found) = expression.captures(text).filter(|found| found[0].len() == text.len()) else {
            wrong!("{text:?} does not have the form {format:?}");
        };
        let number = |name| found.name(name).and_then(|digits| digits.as_str().trim().parse::<u32>().ok());
        let mut fields = [
            number("short_year").map_or(1900, |year| year + if year < 69 { 2000 } else { 1900 }),
            1,
            1,
            0,
            0,
            0,
            0,
        ];
        for (field, name) in fields.iter_mut().zip(dates::FIELDS) {
            *field = number(name).unwrap_or(*field);
        }
        fields[6] *= found.name("microsecond").map_or(1, |digits| 10u32.pow(6 - digits.len() as u32));
        dates::compose(fields).map(Self::naive)
    }
}

fn ordinal(day: u32) -> String {
    let suffix = match day {
        1 | 21 | 31 => "st",
        2 | 22 => "nd",
        3 | 23 => "rd",
        _ => "th",
    };
    format!("{day}{suffix}")
}
