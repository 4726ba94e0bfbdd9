//! Python's `%` and `str.format`. minijinja formats each value; this chooses it and turns it into what
//! Python would format.

use std::sync::LazyLock;

use minijinja::formatting::{FormatStyle, format};
use regex::{Captures, Regex};

use super::fault::{Result, needs_python, wrong};
use super::value::{Arguments, Shape, Value, check_length};

pub fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a valid pattern")
}

/// Like `Regex::replace_all`, but it can fail, and stops at the limit of a template's size.
pub fn substitute(
    text: &str,
    fields: &Regex,
    mut replacement: impl FnMut(&Captures) -> Result<String>,
) -> Result<String> {
    let (mut out, mut done) = (String::new(), 0);
    for field in fields.captures_iter(text) {
        let whole = field.get_match();
        out.push_str(&text[done..whole.start()]);
        out.push_str(&replacement(&field)?);
        done = whole.end();
        check_length(out.len())?;
    }
    Ok(out + &text[done..])
}

fn one(style: FormatStyle, field: &str, value: minijinja::Value) -> Result<String> {
    for digits in field.split(|letter: char| !letter.is_ascii_digit()).filter(|digits| !digits.is_empty()) {
        check_length(digits.parse().unwrap_or(usize::MAX))?;
    }
    // minijinja pads by bytes, and Python by characters.
    if field.contains(|letter: char| letter.is_ascii_digit())
        && value.as_str().is_some_and(|text| !text.is_ascii())
    {
        needs_python!("a width for text that is not ASCII");
    }
    format(style, field, &[value]).or_else(|_| needs_python!("the format {field:?} here"))
}

fn finite(number: f64) -> Result<f64> {
    if number.is_finite() { Ok(number) } else { needs_python!("formatting {number}") }
}

pub fn percent(text: &str, values: &Value) -> Result<String> {
    static FIELD: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?s)%(?:\(([^()]*)\))?([-+ 0]*[0-9]*(?:\.[0-9]{1,2})?)(.?)"));
    let mut queue = match values {
        Value::Sequence(Shape::Tuple, inner) => inner.items.clone().into_iter(),
        single => vec![single.clone()].into_iter(),
    };
    let out = substitute(text, &FIELD, |field| {
        if &field[0] == "%%" {
            return Ok("%".into());
        }
        let value = match (field.get(1), values) {
            (Some(key), Value::Dict(inner)) => {
                inner.items.get(&super::value::Key::from(key.as_str())).cloned()
            }
            (Some(_), other) => return other.refuse("a dict"),
            (None, _) => queue.next(),
        };
        let Some(value) = value else { wrong!("there is no value for {} in {text:?}", &field[0]) };
        let (options, kind) = (&field[2], &field[3]);
        let (kind, value) = match (kind, &value) {
            ("s", _) => ("s", (*value.print()?).into()),
            ("r", _) => ("s", value.repr()?.into()),
            ("d" | "i" | "x" | "X" | "o", _) if options.contains('.') => {
                needs_python!("the format {}", &field[0])
            }
            ("d" | "i", Value::Float(number)) if number.abs() < 1e18 => ("d", (*number as i64).into()),
            ("d" | "i" | "x" | "X" | "o", _) => (kind, value.int::<i128>()?.into()),
            ("f" | "e", _) => (kind, finite(value.float()?)?.into()),
            _ => needs_python!("the format {}", &field[0]),
        };
        one(FormatStyle::Printf, &format!("%{options}{kind}"), value)
    })?;
    if queue.next().is_some() && !matches!(values, Value::Dict(_) | Value::Sequence(Shape::List, _)) {
        wrong!("there are more values than {text:?} has places for");
    }
    Ok(out)
}

pub fn braces(text: &str, arguments: &Arguments) -> Result<String> {
    static FIELD: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"\{\{|\}\}|\{([A-Za-z0-9_]*)(![rs])?(?::([^{}]*))?\}|[{}]"));
    static OPTIONS: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"^(?:(?:[ -~]?[<>^])?[-+]?(?:[1-9][0-9]*)?,?|[-+]?0[0-9]+)(?:\.[0-9]{1,2})?([dsfx]?)$")
    });
    let mut next = 0;
    substitute(text, &FIELD, |field| {
        let name = match (&field[0], field.get(1)) {
            (brace @ ("{{" | "}}"), _) => return Ok(brace[1..].into()),
            (_, Some(name)) => name.as_str(),
            _ => needs_python!("the format {text:?}"),
        };
        let position = if name.is_empty() { Some(next) } else { name.parse().ok() };
        next += usize::from(name.is_empty());
        let value = position.map_or_else(|| arguments.named.get(name), |at| arguments.positional.get(at));
        let Some(value) = value else { wrong!("there is no value for {} in {text:?}", &field[0]) };
        let value = match field.get(2).map(|conversion| conversion.as_str()) {
            Some("!r") => value.repr()?.into(),
            Some(_) => Value::Text(value.print()?),
            None => value.clone(),
        };
        let options = field.get(3).map_or("", |options| options.as_str());
        let kind = OPTIONS.captures(options).and_then(|found| found.get(1)).map(|kind| kind.as_str());
        let value = match (kind, &value) {
            _ if options.is_empty() => return Ok(value.print()?.to_string()),
            (_, Value::Moment(moment)) if options.contains('%') => return moment.strftime(options),
            (Some("" | "s"), Value::Text(text)) if !options.starts_with('0') => (**text).into(),
            (Some("" | "d" | "x"), Value::Int(number)) if !options.contains('.') => (*number).into(),
            (Some("f"), Value::Int(_) | Value::Float(_)) => finite(value.float()?)?.into(),
            _ => needs_python!("the format {} for {}", &field[0], value.type_name()),
        };
        one(FormatStyle::StrFormat, &format!("{{:{options}}}"), value)
    })
}
