//! Python's `str` and `repr`.

use std::fmt::Write;
use std::rc::Rc;
use std::sync::LazyLock;

use regex::Regex;

use super::date_text;
use super::fault::{Result, needs_python};
use super::value::{Shape, Value, check_length};

impl Value {
    pub fn print(&self) -> Result<Rc<str>> {
        Ok(match self.defined()? {
            Self::Text(text) | Self::Markup(text) => text.clone(),
            Self::Omitted => "".into(),
            Self::Member { class, value } => format!("{class}.{}", value.to_uppercase()).into(),
            Self::LazyNone => "None".into(),
            Self::Moment(moment) => moment.isoformat(" ").into(),
            Self::Date(date) => date.to_string().into(),
            Self::Clock(time) => date_text::clock(*time).into(),
            Self::Delta(delta) => date_text::delta(*delta).into(),
            other => other.repr()?.into(),
        })
    }

    pub fn repr(&self) -> Result<String> {
        let mut text = String::new();
        self.write_repr(&mut text)?;
        Ok(text)
    }

    fn write_repr(&self, out: &mut String) -> Result<()> {
        match self.defined()? {
            Self::None => out.push_str("None"),
            Self::Bool(truth) => out.push_str(if *truth { "True" } else { "False" }),
            Self::Int(number) => out.push_str(&number.to_string()),
            Self::Float(number) => out.push_str(&float(*number)),
            Self::Text(text) => quote(text, out),
            Self::Sequence(shape @ (Shape::List | Shape::Tuple), inner) => {
                out.push(if *shape == Shape::List { '[' } else { '(' });
                for (at, item) in inner.items.iter().enumerate() {
                    out.push_str(if at > 0 { ", " } else { "" });
                    item.write_repr(out)?;
                }
                out.push_str(match (shape, inner.items.len()) {
                    (Shape::List, _) => "]",
                    (_, 1) => ",)",
                    _ => ")",
                });
            }
            Self::Dict(inner) => {
                out.push('{');
                for (at, (key, item)) in inner.items.iter().enumerate() {
                    out.push_str(if at > 0 { ", " } else { "" });
                    Self::from(key.clone()).write_repr(out)?;
                    out.push_str(": ");
                    item.write_repr(out)?;
                }
                out.push('}');
            }
            Self::Moment(moment) => out.push_str(&moment.repr()?),
            other => needs_python!("printing {}", other.type_name()),
        }
        check_length(out.len())
    }
}

pub fn float(number: f64) -> String {
    if !number.is_finite() {
        return number.to_string().to_lowercase();
    }
    // Rust's `Debug` changes to an exponent at the same sizes as Python, but writes it with no sign or padding.
    let shortest = format!("{number:?}");
    match shortest.split_once('e').and_then(|(digits, power)| Some((digits, power.parse::<i32>().ok()?))) {
        Some((digits, power)) => format!("{digits}e{power:+03}"),
        None => shortest,
    }
}

fn quote(text: &str, out: &mut String) {
    static UNPRINTABLE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"[\p{C}\p{Z}]").expect("a valid pattern"));
    let mark = if text.contains('\'') && !text.contains('"') { '"' } else { '\'' };
    out.push(mark);
    for letter in text.chars() {
        let code = u32::from(letter);
        let _ = match letter {
            '\n' => out.write_str("\\n"),
            '\r' => out.write_str("\\r"),
            '\t' => out.write_str("\\t"),
            _ if letter == mark || letter == '\\' => write!(out, "\\{letter}"),
            ' '..='~' => out.write_char(letter),
            _ if !UNPRINTABLE.is_match(letter.encode_utf8(&mut [0; 4])) => out.write_char(letter),
            '\0'..='\u{ff}' => write!(out, "\\x{code:02x}"),
            '\u{100}'..='\u{ffff}' => write!(out, "\\u{code:04x}"),
            _ => write!(out, "\\U{code:08x}"),
        };
    }
    out.push(mark);
}
