//! Gives a node the type that PyYAML would, except that `10:30`, `007` and a key such as `on` stay text.

use leeward_core::json::Json;
use leeward_core::schedule::Zone;
use leeward_core::time::Span;
use serde_json::{Value, json};

use super::document::{Content, Entries, Entry, Node, Result};
use super::values::{POSITIONAL, TYPE};
use crate::times;

impl Node {
    /// With `objects`, what JSON lacks, such as a date or a key that is a number, is described for Python to build.
    pub fn value(&self, objects: bool) -> Result<Value> {
        Ok(match &*self.content {
            _ if self.is_null() => Value::Null,
            Content::Scalar { text, plain: false } => text.as_str().into(),
            Content::Scalar { text, .. } => self.typed(text, objects)?,
            Content::Import(name) => json!({ "__import__": name }),
            Content::List(items) => {
                let items = items.iter().map(|item| item.value(objects)).collect::<Result<_>>()?;
                if objects && self.is_tuple { built_in("tuple", items) } else { items }
            }
            Content::Map(entries) => map(entries, objects)?,
        })
    }

    pub fn json(&self, objects: bool) -> Result<Json> {
        self.value(objects).map(|value| Json::of(&value))
    }

    /// A map's keys and values, as Python's `items()` gives them.
    pub fn pairs(&self, objects: bool) -> Result<Vec<Json>> {
        let pairs = pairs(self.map()?, objects)?.into_iter().map(|pair| json!(pair));
        Ok(pairs.map(|pair| Json::of(&if objects { built_in("tuple", pair) } else { pair })).collect())
    }

    fn typed(&self, text: &str, objects: bool) -> Result<Value> {
        // Its type is known only once the environment's value is put in.
        if objects && text.starts_with('$') {
            return Ok(json!({ "__variable__": text }));
        }
        if !text.starts_with(|letter: char| letter.is_ascii_digit() || "+-.".contains(letter)) {
            return Ok(self.flag().map_or_else(|_| text.into(), Value::Bool));
        }
        let number = text.replace('_', "");
        let (sign, digits) = number.split_at(usize::from(number.starts_with(['+', '-'])));
        if let Some((radix, digits)) = whole_number(digits) {
            let signed = format!("{sign}{digits}");
            return (i64::from_str_radix(&signed, radix).map(Value::from))
                .or_else(|_| u64::from_str_radix(&signed, radix).map(Value::from))
                .or_else(|_| self.at.refuse("this number is too large to keep exactly: put it in quotes"));
        }
        let has_exponent = digits.contains(['e', 'E']);
        let is_float = if has_exponent { digits.contains(['+', '-']) } else { digits.contains('.') };
        Ok(match number.parse::<f64>() {
            Ok(float) if is_float && float.is_finite() => float.into(),
            _ if !objects => text.into(),
            _ if [".inf", ".nan"].contains(&&*digits.to_lowercase()) => {
                built_in("float", text.replace('.', "").into())
            }
            _ if text.get(4..5) == Some("-") && times::instant(text, Zone::default()).is_some() => {
                json!({ "__date__": text })
            }
            _ => text.into(),
        })
    }
}

/// Its base, and its digits without the mark of that base.
fn whole_number(text: &str) -> Option<(u32, &str)> {
    let (radix, digits) = match text.split_at_checked(2) {
        Some(("0x", digits)) => (16, digits),
        Some(("0b", digits)) => (2, digits),
        Some(_) if text.starts_with('0') => return None,
        _ => (10, text),
    };
    (!digits.is_empty() && digits.chars().all(|digit| digit.is_digit(radix))).then_some((radix, digits))
}

fn pairs(entries: &Entries, objects: bool) -> Result<Vec<(Value, Value)>> {
    let pairs = entries.iter().map(|(text, entry)| {
        let key = if objects { key(text, entry)? } else { Value::from(&**text) };
        Ok((key, entry.value.value(objects)?))
    });
    pairs.collect()
}

fn map(entries: &Entries, objects: bool) -> Result<Value> {
    let pairs = pairs(entries, objects)?;
    if !pairs.iter().all(|(key, _)| key.is_string()) {
        return Ok(built_in("dict", json!(pairs)));
    }
    Ok(entries.keys().zip(pairs).map(|(key, (_, value))| (key.to_string(), value)).collect())
}

fn key(text: &str, entry: &Entry) -> Result<Value> {
    let is_word = text.starts_with('$') || ["on", "off", "yes", "no"].contains(&&*text.to_lowercase());
    let written = Content::Scalar { text: text.into(), plain: entry.key_is_plain && !is_word };
    Node::new(entry.key_at.clone(), written).value(true)
}

pub fn timedelta(span: Span) -> Json {
    Json::of(&json!({ TYPE: "datetime.timedelta", "seconds": span }))
}

fn built_in(class: &str, argument: Value) -> Value {
    json!({ TYPE: format!("builtins.{class}"), POSITIONAL: Value::Array(vec![argument]) })
}
