//! The kinds of value that requests and replies share.

use std::str::FromStr;

use chrono::{DateTime, Datelike, FixedOffset, NaiveDate, NaiveDateTime, NaiveTime, SubsecRound, Timelike};
use leeward_core::json::Json;
use leeward_core::time::Time;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};
use utoipa::ToSchema;

/// An RFC 3339 time. One that is sent with no zone is in UTC.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize, ToSchema)]
#[schema(value_type = String, format = DateTime)]
pub struct Instant(pub Time);

impl From<Time> for Instant {
    fn from(time: Time) -> Self {
        Self(time)
    }
}

impl FromStr for Instant {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let zoned = text.parse::<DateTime<FixedOffset>>().map(|time| time.to_utc());
        let naive = || text.replacen(' ', "T", 1).parse::<NaiveDateTime>();
        let midnight = || text.parse::<NaiveDate>().map(|date| date.and_time(NaiveTime::MIN));
        let time = zoned.or_else(|_| naive().or_else(|_| midnight()).map(|time| time.and_utc()));
        // Python has neither other years nor leap seconds.
        time.ok()
            .filter(|time| (1..=9999).contains(&time.year()) && time.nanosecond() < 1_000_000_000)
            .map(|time| Self(time.trunc_subsecs(6)))
            .ok_or_else(|| "Expected a time such as 2025-01-31T09:00:00Z.".to_owned())
    }
}

impl<'de> Deserialize<'de> for Instant {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(D::Error::custom)
    }
}

/// Any JSON value, kept digit for digit.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[schema(value_type = Value)]
pub struct Any(pub Json);

/// A JSON object, kept digit for digit.
#[derive(Clone, Debug, Serialize, ToSchema)]
#[schema(value_type = std::collections::HashMap<String, serde_json::Value>)]
pub struct Object(pub Json);

impl Default for Object {
    fn default() -> Self {
        Self(Json::empty_object())
    }
}

impl From<Option<Json>> for Object {
    fn from(json: Option<Json>) -> Self {
        json.filter(|json| json.text().starts_with('{')).map(Self).unwrap_or_default()
    }
}

impl<'de> Deserialize<'de> for Object {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = Json::deserialize(deserializer)?;
        if json.text().starts_with('{') {
            Ok(Self(json))
        } else {
            Err(D::Error::custom("Expected an object."))
        }
    }
}

/// Airflow numbers rows that we know by name. This number is stable, and small enough for JavaScript.
pub fn number_for(name: &str) -> u64 {
    (digest(name) >> 76) as u64
}

/// Likewise where Airflow has a UUID. It is of version 8, the one for custom hashes.
pub fn uuid_for(name: &str) -> String {
    let hex = format!("{:032x}", digest(name));
    format!("{}-{}-8{}-8{}-{}", &hex[..8], &hex[8..12], &hex[13..16], &hex[17..20], &hex[20..])
}

fn digest(name: &str) -> u128 {
    let mut bytes = [0; 16];
    blake3::Hasher::new().update(name.as_bytes()).finalize_xof().fill(&mut bytes);
    u128::from_be_bytes(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_times_as_clients_write_them() {
        let forms = [
            "2025-01-31",
            "2025-01-31 00:00:00",
            "2025-01-31T01:00:00+01:00",
            "2025-01-31T00:00:00.000000+0000",
        ];
        for text in forms {
            assert_eq!(
                text.parse::<Instant>().unwrap().0.to_rfc3339(),
                "2025-01-31T00:00:00+00:00",
                "{text}"
            );
        }
        for text in ["", "yesterday", "2025-02-30", "0001-01-01T00:00:00+01:00", "2016-12-31T23:59:60Z"] {
            assert!(text.parse::<Instant>().is_err(), "{text}");
        }
    }
}
