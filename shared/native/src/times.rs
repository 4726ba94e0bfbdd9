//! Dates and lengths of time, as people write them.

use std::sync::LazyLock;

use chrono::{NaiveDate, NaiveTime};
use leeward_core::schedule::Zone;
use leeward_core::time::{Span, Time};
use regex::{Captures, Regex};

use crate::template::pattern;

fn number(found: &Captures, group: usize) -> f64 {
    found.get(group).and_then(|digits| digits.as_str().parse().ok()).unwrap_or(0.0)
}

/// A number of seconds, `1h 30m`, `5 minutes`, `1:30:00`, `1 day, 2:00:00` or `PT5M`.
pub fn span(text: &str) -> Option<Span> {
    static CLOCK: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^(?:([0-9]+) days?,? )?([0-9]+):([0-5][0-9]):([0-5][0-9](?:\.[0-9]+)?)$"));
    static ISO: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^P(?:([0-9]+)D)?(?:T(?:([0-9]+)H)?(?:([0-9]+)M)?(?:([0-9.]+)S)?)?$"));
    let text = text.trim();
    if let Ok(seconds) = text.parse::<f64>() {
        return seconds.is_finite().then(|| seconds.into());
    }
    if let Some(rest) = text.strip_prefix('-').filter(|rest| !rest.contains(['-', ','])) {
        return Some((-span(rest)?.as_seconds()).into());
    }
    if text.contains(':') || (text.starts_with('P') && text.len() > 2) {
        let found = CLOCK.captures(text).or_else(|| ISO.captures(text))?;
        let parts = [86_400.0, 3600.0, 60.0, 1.0].into_iter().zip(1..);
        return Some(parts.map(|(unit, group)| unit * number(&found, group)).sum::<f64>().into());
    }
    // Months and years have no fixed length, and `M` could be a month or a minute.
    let words = text.replace("Min", "min").replace("MIN", "min");
    let lower = words.to_lowercase().replace(',', " ").replace(" and ", " ");
    let vague = words.contains('M') || lower.contains("mo") || lower.replace("day", "").contains('y');
    humantime::parse_duration(&lower).ok().filter(|_| !vague).map(|length| length.as_secs_f64().into())
}

/// Year first, with or without a time and an offset. With no offset, it is on the clocks of `zone`.
pub fn instant(text: &str, zone: Zone) -> Option<Time> {
    static FORM: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?x)^([0-9]{4}) (?: [-/.]([0-9]{1,2})[-/.]([0-9]{1,2}) | ([0-9]{2})([0-9]{2}) )
            (?: [Tt\ ]+ ([0-9:.]+) \ * (?: (Z|z|UTC) | ([-+])([0-9]{1,2}):?([0-9]{2})? )? )?$",
        )
    });
    if let (10, Ok(date)) = (text.len(), text.parse::<NaiveDate>()) {
        return Some(zone.resolve(date.into()));
    }
    let found = FORM.captures(text.trim())?;
    let part = |group| number(&found, group) as u32;
    let date = NaiveDate::from_ymd_opt(part(1).cast_signed(), part(2) + part(4), part(3) + part(5))?;
    let time = found.get(6).map_or(Some(NaiveTime::MIN), |time| time_of_day(time.as_str()))?;
    let offset = (part(9) * 3600 + part(10) * 60).cast_signed();
    let zone = match found.get(7).or(found.get(8)).map(|sign| sign.as_str()) {
        None => zone,
        Some(_) if offset >= 86_400 => return None,
        Some(sign) => Zone::Fixed(if sign == "-" { -offset } else { offset }),
    };
    Some(zone.resolve(date.and_time(time)))
}

pub fn time_of_day(text: &str) -> Option<NaiveTime> {
    text.parse().ok().or_else(|| NaiveTime::parse_from_str(text, "%H%M%S").ok().filter(|_| text.len() == 6))
}
