//! Values from and to JSON, as Python's `json` module reads and writes it.

use std::fmt::Write;

use chrono::{Datelike, NaiveDate, NaiveDateTime};
use indexmap::IndexMap;
use leeward_core::json::Json;
use leeward_core::limits;
use serde_json::value::RawValue;

use super::dates::Moment;
use super::fault::{Fault, Result, needs_python, wrong};
use super::print;
use super::value::{Shape, Value, check_length};

/// An XCom writes what JSON cannot hold as an object of this key and `value`.
const TYPE_TAG: &str = "$type";

pub fn parse(text: &str) -> Result<Value> {
    convert(decode(text)?, 0, false)
}

pub fn read_xcom(json: &Json) -> Result<Value> {
    convert(decode(json.text())?, 0, true)
}

fn decode<'a, T: serde::Deserialize<'a>>(text: &'a str) -> Result<T> {
    serde_json::from_str(text).map_err(|error| Fault::Wrong(format!("not valid JSON: {error}")))
}

/// Goes by the raw text, since `serde_json::Value` would round a long integer.
fn convert(raw: &RawValue, depth: usize, tagged: bool) -> Result<Value> {
    let text = raw.get();
    if depth > limits::DOCUMENT_DEPTH {
        needs_python!("JSON nested more than {} deep", limits::DOCUMENT_DEPTH);
    }
    match text.as_bytes()[0] {
        b'n' => Ok(Value::None),
        b't' | b'f' => Ok((text == "true").into()),
        b'"' => Ok(decode::<String>(text)?.into()),
        b'[' => {
            let items = decode::<Vec<&RawValue>>(text)?.into_iter();
            Value::sequence(Shape::List, items.map(|item| convert(item, depth + 1, tagged)))
        }
        b'{' => {
            let entries: IndexMap<String, &RawValue> = decode(text)?;
            if let (true, 2, Some(kind), Some(value)) =
                (tagged, entries.len(), entries.get(TYPE_TAG), entries.get("value"))
                && let Some(value) = untag(kind, value, depth)?
            {
                return Ok(value);
            }
            Value::dict(
                entries
                    .iter()
                    .map(|(key, item)| Ok((key.as_str().into(), convert(item, depth + 1, tagged)?))),
            )
        }
        _ if text.contains(['.', 'e', 'E']) => Ok(Value::Float(decode(text)?)),
        _ => text.parse().map(Value::Int).or_else(|_| needs_python!("an integer of {} digits", text.len())),
    }
}

/// `None` for an object that only looks like one of Python's, as the JSON of .NET can.
fn untag(kind: &RawValue, stored: &RawValue, depth: usize) -> Result<Option<Value>> {
    let Some(kind) = decode::<String>(kind.get()).ok().filter(|kind| kind.starts_with(char::is_lowercase))
    else {
        return Ok(None);
    };
    let inner = || convert(stored, depth + 1, true);
    let known = match &*kind {
        "tuple" => Some(Value::of(Shape::Tuple, inner()?.items()?)?),
        "date" => decode::<NaiveDate>(stored.get()).ok().filter(|date| date.year() >= 1000).map(Value::Date),
        "datetime" | "pendulum.datetime" => moment(stored, kind != "datetime").map(Value::from),
        _ => None,
    };
    Ok(Some(known.unwrap_or_else(|| Value::Foreign(kind.into()))))
}

/// Only a plain one with no zone, or one in UTC.
fn moment(stored: &RawValue, pendulum: bool) -> Option<Moment> {
    let (wall, zone, _): (NaiveDateTime, serde_json::Value, u8) = decode(stored.get()).ok()?;
    match zone {
        _ if wall.year() < 1000 => None,
        serde_json::Value::Null if !pendulum => Some(Moment::naive(wall)),
        zone => (zone["value"] == "UTC").then(|| Moment::utc(wall.and_utc(), pendulum)),
    }
}

/// An XCom as an outside system should get it, with no trace of how Python's values are stored.
pub fn plain(xcom: &Json) -> Result<Json> {
    if !xcom.text().contains(TYPE_TAG) {
        return Ok(xcom.clone());
    }
    payload(&read_xcom(xcom)?)
}

pub fn payload(value: &Value) -> Result<Json> {
    let text = Style { payload: true, ..Style::default() }.dump(value)?;
    Json::parse(&text).map_err(|error| Fault::Wrong(error.to_string()))
}

#[derive(Default)]
pub struct Style {
    pub indent: Option<usize>,
    pub sort_keys: bool,
    /// Escapes what HTML gives a meaning to, as `tojson` does.
    pub html_safe: bool,
    /// For a payload: dates become text, every kind of sequence a list, and NaN an error.
    pub payload: bool,
}

impl Style {
    pub fn dump(&self, value: &Value) -> Result<String> {
        let mut out = String::new();
        self.write(value, 0, &mut out)?;
        Ok(out)
    }

    fn write(&self, value: &Value, depth: usize, out: &mut String) -> Result<()> {
        match value.defined()? {
            Value::None => out.push_str("null"),
            Value::Bool(truth) => out.push_str(&truth.to_string()),
            Value::Int(number) => out.push_str(&number.to_string()),
            Value::Float(number) if number.is_finite() => out.push_str(&print::float(*number)),
            Value::Float(number) if self.payload => wrong!("JSON cannot hold {number}"),
            Value::Text(text) | Value::Markup(text) => self.quote(text, out),
            Value::Sequence(shape, inner) if self.payload || matches!(shape, Shape::List | Shape::Tuple) => {
                self.members(['[', ']'], inner.items.iter().map(|item| (None, item)), depth, out)?;
            }
            Value::Dict(inner) => {
                let mut entries: Vec<_> = inner.items.iter().collect();
                if self.sort_keys {
                    entries.sort_by_key(|(key, _)| *key);
                }
                let members = entries.into_iter().map(|(key, item)| (Some(key.clone().into()), item));
                self.members(['{', '}'], members, depth, out)?;
            }
            Value::LazyNone if self.payload => out.push_str("null"),
            other if self.payload => self.quote(&other.print()?, out),
            other @ (Value::Moment(_) | Value::Date(_) | Value::Delta(_)) => {
                wrong!("JSON cannot hold a {}: turn it into text first", other.type_name())
            }
            other => needs_python!("turning {} into JSON", other.type_name()),
        }
        check_length(out.len())
    }

    fn members<'a>(
        &self,
        [open, close]: [char; 2],
        members: impl Iterator<Item = (Option<Value>, &'a Value)>,
        depth: usize,
        out: &mut String,
    ) -> Result<()> {
        let line = |depth: usize| self.indent.map(|width| format!("\n{}", " ".repeat(width * depth)));
        let mut empty = true;
        out.push(open);
        for (key, item) in members {
            out.push_str(if empty { "" } else { "," });
            out.push_str(line(depth + 1).as_deref().unwrap_or(if empty { "" } else { " " }));
            if let Some(key) = key {
                self.quote(&key.print()?, out);
                out.push_str(": ");
            }
            self.write(item, depth + 1, out)?;
            empty = false;
        }
        out.extend(line(depth).filter(|_| !empty));
        out.push(close);
        Ok(())
    }

    fn quote(&self, text: &str, out: &mut String) {
        for letter in serde_json::Value::from(text).to_string().chars() {
            if letter > '~' || (self.html_safe && "<>&'".contains(letter)) {
                for unit in letter.encode_utf16(&mut [0; 2]) {
                    let _ = write!(out, "\\u{unit:04x}");
                }
            } else {
                out.push(letter);
            }
        }
    }
}
