//! Query parameters.

use serde_json::{Value, json};

use super::Instant;
use crate::error::{ApiError, Result};

#[derive(Default)]
pub struct QueryString(pub Vec<(String, String)>);

impl QueryString {
    pub fn parse(text: &str) -> Self {
        Self(url::form_urlencoded::parse(text.as_bytes()).into_owned().collect())
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.iter().any(|(key, _)| key == name)
    }

    /// Removes a parameter and gives its values. Clients write an unset option as an empty value.
    pub fn take<T: FromQuery>(&mut self, name: &str) -> Result<T> {
        let values = self.0.extract_if(.., |(key, _)| key == name).map(|(_, value)| value);
        let values: Vec<_> = values.filter(|value| !value.is_empty()).collect();
        T::from_values(&values).map_err(|message| ApiError::invalid("query", name, message))
    }

    pub fn rename(&mut self, from: &str, to: &str) {
        self.0.iter_mut().filter(|(key, _)| key == from).for_each(|(key, _)| *key = to.to_owned());
    }
}

pub trait FromQuery: Sized {
    const REQUIRED: bool = true;

    fn from_values(values: &[String]) -> Result<Self, String>;
    fn schema() -> Value;
}

macro_rules! scalars {
    ($($type:ty, $schema:tt, $expected:literal, $parse:expr;)*) => {$(
        impl FromQuery for $type {
            fn from_values(values: &[String]) -> Result<Self, String> {
                let parse: fn(&str) -> Option<Self> = $parse;
                match values {
                    [] => Err("This parameter is required.".to_owned()),
                    [text] => parse(text).ok_or_else(|| concat!("Expected ", $expected, ".").to_owned()),
                    _ => Err("This parameter takes one value.".to_owned()),
                }
            }

            fn schema() -> Value {
                json!($schema)
            }
        }
    )*};
}

scalars! {
    String, {"type": "string"}, "text", |text| Some(text.to_owned());
    i32, {"type": "integer", "format": "int32"}, "a whole number", |text| text.parse().ok();
    i64, {"type": "integer", "format": "int64"}, "a whole number", |text| text.parse().ok();
    u32, {"type": "integer", "format": "int32", "minimum": 0}, "a whole number, 0 or more", |text| text.parse().ok();
    f64, {"type": "number"}, "a number", |text| text.parse().ok().filter(|number: &f64| number.is_finite());
    bool, {"type": "boolean"}, "true or false", parse_bool;
    Instant, {"type": "string", "format": "date-time"}, "a time such as 2025-01-31T09:00:00Z", parse_time;
}

fn parse_bool(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "1" | "yes" | "on" => Some(true),
        "false" | "0" | "no" | "off" => Some(false),
        _ => None,
    }
}

/// The `+` of an offset arrives as a space if the caller did not encode it.
fn parse_time(text: &str) -> Option<Instant> {
    text.parse()
        .ok()
        .or_else(|| text.rsplit_once(' ').and_then(|(time, zone)| format!("{time}+{zone}").parse().ok()))
}

impl<T: FromQuery> FromQuery for Option<T> {
    const REQUIRED: bool = false;

    fn from_values(values: &[String]) -> Result<Self, String> {
        (!values.is_empty()).then(|| T::from_values(values)).transpose()
    }

    fn schema() -> Value {
        T::schema()
    }
}

impl<T: FromQuery> FromQuery for Vec<T> {
    const REQUIRED: bool = false;

    fn from_values(values: &[String]) -> Result<Self, String> {
        values.chunks(1).map(T::from_values).collect()
    }

    fn schema() -> Value {
        json!({"type": "array", "items": T::schema()})
    }
}

/// Declares a struct that is read from the query, one parameter for each field.
macro_rules! query {
    ($(#[$doc:meta])* $visibility:vis struct $name:ident { $($field:ident: $type:ty),* $(,)? }) => {
        $(#[$doc])*
        $visibility struct $name { $(pub $field: $type),* }

        impl $crate::http::Input for $name {
            fn read(raw: &mut $crate::http::Raw) -> $crate::error::Result<Self> {
                Ok(Self { $($field: raw.query.take(stringify!($field))?),* })
            }

            fn describe(operation: &mut $crate::http::Operation) {
                $(operation.parameter::<$type>(stringify!($field));)*
            }
        }
    };
}
pub(crate) use query;
