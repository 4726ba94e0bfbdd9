//! Airflow's kinds of filter, as tests on one value of a row.

use std::borrow::Cow;
use std::cmp::Ordering;

use leeward_core::time::Time;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{FromQuery, Instant, QueryString};
use crate::error::{ApiError, Result};

/// One value of a row. Nulls sort last.
#[derive(Clone, Debug, PartialEq, PartialOrd, Serialize, Deserialize)]
pub enum Cell<'row> {
    Bool(bool),
    Number(f64),
    Time(Time),
    Text(Cow<'row, str>),
    /// Passes a filter if any of its values does.
    Many(Vec<Cell<'row>>),
    Null,
}

macro_rules! cells {
    ($($type:ty => |$value:ident| $cell:expr;)*) => {$(
        impl<'row> From<$type> for Cell<'row> {
            fn from($value: $type) -> Self {
                $cell
            }
        }
    )*};
}

cells! {
    bool => |value| Cell::Bool(value);
    f64 => |value| Cell::Number(value);
    i32 => |value| Cell::Number(value.into());
    u32 => |value| Cell::Number(value.into());
    i64 => |value| Cell::Number(value as f64);
    u64 => |value| Cell::Number(value as f64);
    Time => |value| Cell::Time(value);
    Instant => |value| Cell::Time(value.0);
    String => |value| Cell::Text(value.into());
    &'row str => |value| Cell::Text(value.into());
    &'row String => |value| Cell::Text(value.into());
}

impl<'row, T: Into<Cell<'row>>> From<Option<T>> for Cell<'row> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

impl<'row, T: Into<Cell<'row>>> FromIterator<T> for Cell<'row> {
    fn from_iter<I: IntoIterator<Item = T>>(values: I) -> Self {
        Self::Many(values.into_iter().map(Into::into).collect())
    }
}

impl Cell<'_> {
    pub fn compare(&self, other: &Cell<'_>) -> Ordering {
        self.partial_cmp(other).unwrap_or(Ordering::Equal)
    }

    pub fn text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }
}

#[derive(Clone, Copy)]
pub enum Kind {
    Text,
    /// Text that is one of these words, which are separated by spaces.
    OneOf(&'static str),
    Bool,
    Integer,
    Number,
    Time,
}

impl Kind {
    pub(super) fn schema(self) -> Value {
        match self {
            Self::Text => String::schema(),
            Self::OneOf(words) => json!({"type": "string", "enum": words.split(' ').collect::<Vec<_>>()}),
            Self::Bool => bool::schema(),
            Self::Integer => i64::schema(),
            Self::Number => f64::schema(),
            Self::Time => Instant::schema(),
        }
    }

    fn take(self, query: &mut QueryString, name: &str) -> Result<Vec<Cell<'static>>> {
        fn cells<T: FromQuery + Into<Cell<'static>>>(
            query: &mut QueryString,
            name: &str,
        ) -> Result<Vec<Cell<'static>>> {
            Ok(query.take::<Vec<T>>(name)?.into_iter().map(Into::into).collect())
        }
        match self {
            Self::Text => cells::<String>(query, name),
            Self::Bool => cells::<bool>(query, name),
            Self::Integer => cells::<i64>(query, name),
            Self::Number => cells::<f64>(query, name),
            Self::Time => cells::<Instant>(query, name),
            Self::OneOf(words) => {
                let cells = cells::<String>(query, name)?;
                if cells.iter().all(|cell| words.split(' ').any(|word| cell.text() == Some(word))) {
                    return Ok(cells);
                }
                Err(ApiError::invalid(
                    "query",
                    name,
                    format!("Expected one of: {}.", words.replace(' ', ", ")),
                ))
            }
        }
    }
}

/// What callers can do with a field called `name`.
#[derive(Clone, Copy)]
pub enum Use {
    /// `order_by=name`, or `-name` to descend.
    Sort,
    /// `name=a`, which may be repeated to mean any of them.
    Is(Kind),
    IsNot(Kind),
    /// `name_pattern`, as SQL's `ILIKE` anywhere in the text, and `name_prefix_pattern`.
    Pattern,
    /// `name=a`, matched as `name_pattern` is.
    Search,
    /// `name=a`, found letter for letter anywhere in the text.
    Contains,
    /// `name_gte`, `name_gt`, `name_lte` and `name_lt`.
    Range(Kind),
    Before,
    After,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Test {
    Is,
    IsNot,
    Like,
    Prefix,
    Contains,
    Above { or_equal: bool },
    Below { or_equal: bool },
}

impl Use {
    /// The suffix, test and kind of each parameter.
    pub(super) fn parameters(self) -> Vec<(&'static str, Test, Kind)> {
        match self {
            Self::Sort => Vec::new(),
            Self::Is(kind) => vec![("", Test::Is, kind)],
            Self::IsNot(kind) => vec![("", Test::IsNot, kind)],
            Self::Pattern => {
                vec![("_pattern", Test::Like, Kind::Text), ("_prefix_pattern", Test::Prefix, Kind::Text)]
            }
            Self::Search => vec![("", Test::Like, Kind::Text)],
            Self::Contains => vec![("", Test::Contains, Kind::Text)],
            Self::Range(kind) => vec![
                ("_gte", Test::Above { or_equal: true }, kind),
                ("_gt", Test::Above { or_equal: false }, kind),
                ("_lte", Test::Below { or_equal: true }, kind),
                ("_lt", Test::Below { or_equal: false }, kind),
            ],
            Self::Before => vec![("", Test::Below { or_equal: false }, Kind::Time)],
            Self::After => vec![("", Test::Above { or_equal: false }, Kind::Time)],
        }
    }
}

/// A test with the values that a caller gave it.
pub(super) struct Filter {
    pub test: Test,
    pub values: Vec<Cell<'static>>,
    like: Option<regex::Regex>,
}

impl Filter {
    pub fn take(query: &mut QueryString, name: &str, test: Test, kind: Kind) -> Result<Option<Self>> {
        let values = kind.take(query, name)?;
        if values.is_empty() {
            return Ok(None);
        }
        let like = (test == Test::Like).then(|| like(&values)).transpose();
        let like = like.map_err(|_| ApiError::invalid("query", name, "The pattern is too long."))?;
        Ok(Some(Self { test, values, like }))
    }

    pub fn passes(&self, cell: &Cell<'_>) -> bool {
        let mut values = self.values.iter();
        match (self.test, cell) {
            (Test::IsNot, _) => !values.any(|value| value == cell),
            (_, Cell::Null) => false,
            (_, Cell::Many(cells)) => cells.iter().any(|cell| self.passes(cell)),
            (Test::Is, _) => values.any(|value| value == cell),
            (Test::Above { or_equal }, _) => values.all(|value| cell > value || (or_equal && cell == value)),
            (Test::Below { or_equal }, _) => values.all(|value| cell < value || (or_equal && cell == value)),
            (Test::Like, Cell::Text(text)) => self.like.as_ref().is_some_and(|like| like.is_match(text)),
            (Test::Prefix, Cell::Text(text)) => {
                alternatives(&self.values).any(|prefix| text.starts_with(prefix))
            }
            (Test::Contains, Cell::Text(text)) => {
                values.filter_map(Cell::text).any(|part| text.contains(part))
            }
            _ => false,
        }
    }
}

/// `|` separates alternatives, and `~` matches everything.
fn alternatives<'a>(patterns: &'a [Cell<'static>]) -> impl Iterator<Item = &'a str> {
    let parts = patterns.iter().filter_map(Cell::text).flat_map(|pattern| pattern.split('|'));
    parts.map(str::trim).filter(|part| !part.is_empty()).map(|part| if part == "~" { "" } else { part })
}

fn like(patterns: &[Cell<'static>]) -> Result<regex::Regex, regex::Error> {
    let translate = |pattern| regex::escape(pattern).replace('%', ".*").replace('_', ".");
    regex::Regex::new(&format!(
        "(?is){}",
        alternatives(patterns).map(translate).collect::<Vec<_>>().join("|")
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn passing(test: Test, query: &str) -> Vec<&'static str> {
        let filter = Filter::take(&mut QueryString::parse(query), "q", test, Kind::Text).unwrap().unwrap();
        ["etl_Daily", "etl.hourly", "report"]
            .into_iter()
            .filter(|name| filter.passes(&(*name).into()))
            .collect()
    }

    #[test]
    fn patterns_follow_sql() {
        assert_eq!(passing(Test::Like, "q=DAILY"), ["etl_Daily"]);
        assert_eq!(passing(Test::Like, "q=l_h%25y|port"), ["etl.hourly", "report"]);
        assert_eq!(passing(Test::Like, "q=etl."), ["etl.hourly"]);
        assert_eq!(passing(Test::Like, "q=~").len(), 3);
        assert_eq!(passing(Test::Prefix, "q=etl_|Rep"), ["etl_Daily"]);
    }
}
