//! Jinja2's filters on single values, and Airflow's.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::arithmetic::{apply, negate, order};
use super::fault::{Fault, Result, needs_python, wrong};
use super::json::Style;
use super::value::{Arguments, Shape, Value, flag, given, int_or};
use super::{format, methods};
use crate::suggest;

/// Those of Jinja2's filters that are left to it.
const PYTHON_ONLY: &str = "attr center filesizeformat forceescape groupby pprint random slice striptags urlize wordcount wordwrap xmlattr";
const NATIVE: &str = "abs batch capitalize count d default dictsort ds ds_nodash e escape first float format indent \
    int items join last length list lower map max min reject rejectattr replace reverse round safe select selectattr \
    sort string sum title tojson trim truncate ts ts_nodash ts_nodash_with_tz unique upper urlencode";

/// The complaint, if neither Jinja2 nor Airflow has such a filter.
pub fn unknown(name: &str) -> Option<String> {
    let all = || NATIVE.split_whitespace().chain(PYTHON_ONLY.split_whitespace());
    all()
        .all(|known| known != name)
        .then(|| format!("there is no filter '{name}'{}", suggest::hint(name, all())))
}

pub fn apply_filter(name: &str, value: Value, arguments: Arguments) -> Result<Value> {
    let like_input = |result: Value| match (&value, result) {
        (Value::Markup(_), Value::Text(text)) => Value::Markup(text),
        (_, result) => result,
    };
    Ok(match name {
        "default" | "d" => {
            let [default, boolean] = arguments.bind(["default_value", "boolean"])?;
            let absent = matches!(value, Value::Undefined(_) | Value::Omitted)
                || (flag(boolean)? && !value.truth()?);
            if absent { default.unwrap_or("".into()) } else { value }
        }
        "upper" | "lower" | "capitalize" => like_input(methods::of_text(&value.print()?, name, arguments)?),
        "trim" => like_input(methods::of_text(&value.print()?, "strip", arguments)?),
        "replace" => {
            let [old, new, count] = arguments.bind(["old", "new", "count"])?;
            let Some((old, new)) = old.zip(new) else { wrong!("replace needs the old text and the new") };
            let positional = vec![Value::Text(old.print()?), Value::Text(new.print()?), count.into()];
            methods::of_text(&value.print()?, name, Arguments { positional, ..Default::default() })?
        }
        "format" if !matches!(value, Value::Markup(_)) => {
            let values = match (arguments.positional.is_empty(), arguments.named.is_empty()) {
                (_, true) => Value::of(Shape::Tuple, arguments.positional)?,
                (true, _) => {
                    Value::dict(arguments.named.into_iter().map(|(key, item)| Ok(((*key).into(), item))))?
                }
                _ => wrong!("format takes positional or named values, not both"),
            };
            format::percent(&value.print()?, &values)?.into()
        }
        "indent" => like_input(indent(value.text()?, arguments)?),
        "truncate" if !matches!(value, Value::Markup(_)) => match value.defined()? {
            Value::Text(text) => truncate(text, arguments)?,
            other => needs_python!("truncate of {}", other.type_name()),
        },
        "int" | "float" => number(name, &value, arguments)?,
        "round" => round(&value, arguments)?,
        "tojson" => {
            let [indent] = arguments.bind(["indent"])?;
            let indent = given(indent).map(|width| width.int::<u8>().map(usize::from)).transpose()?;
            Value::Markup(
                Style { indent, sort_keys: true, html_safe: true, payload: false }.dump(&value)?.into(),
            )
        }
        _ => without_arguments(name, &value, arguments)?,
    })
}

fn without_arguments(name: &str, value: &Value, arguments: Arguments) -> Result<Value> {
    let result = match (name, value) {
        ("length" | "count", _) => value.length()?.into(),
        ("string" | "escape" | "e", Value::Markup(_)) => value.clone(),
        ("string", _) => Value::Text(value.print()?),
        ("safe", _) => Value::Markup(value.print()?),
        ("escape" | "e", _) => {
            let entities = [("&", "&amp;"), ("<", "&lt;"), (">", "&gt;"), ("'", "&#39;"), ("\"", "&#34;")];
            let text = value.print()?.to_string();
            Value::Markup(
                entities.iter().fold(text, |text, (sign, entity)| text.replace(sign, entity)).into(),
            )
        }
        ("title", _) => methods::capitalize(&value.print()?, |letter| {
            methods::is_space(letter) || "-({[<".contains(letter)
        })?,
        ("abs", Value::Float(number)) => number.abs().into(),
        ("abs", Value::Int(_)) if order(value, &0.into())?.is_lt() => negate(value)?,
        ("abs", _) => Value::Int(value.int()?),
        ("urlencode", _) => urlencode(value)?,
        ("ds" | "ds_nodash" | "ts" | "ts_nodash" | "ts_nodash_with_tz", _) => match value {
            Value::None => Value::None,
            Value::Moment(moment) => moment.stamp(name).into(),
            Value::Date(date) if name.starts_with("ds") => {
                super::dates::Moment::of_date(*date).stamp(name).into()
            }
            other => other.refuse("a date")?,
        },
        _ => {
            return Err(unknown(name)
                .map_or_else(|| Fault::NeedsPython(format!("the filter '{name}' here")), Fault::Wrong));
        }
    };
    arguments.bind([])?;
    Ok(result)
}

fn indent(text: &str, arguments: Arguments) -> Result<Value> {
    let [width, first, blank] = arguments.bind(["width", "first", "blank"])?;
    let margin = match width {
        Some(Value::Text(margin)) => margin,
        width => apply("*", &" ".into(), &width.unwrap_or(4.into()))?.print()?,
    };
    let (first, blank) = (flag(first)?, flag(blank)?);
    let lines = methods::lines(&format!("{text}\n")).into_iter().enumerate().map(|(at, line)| {
        let indented = if at == 0 { first } else { blank || !line.is_empty() };
        Ok(if indented { format!("{margin}{line}") } else { line })
    });
    methods::join("\n", lines)
}

fn truncate(text: &str, arguments: Arguments) -> Result<Value> {
    let [length, anywhere, end, leeway] = arguments.bind(["length", "killwords", "end", "leeway"])?;
    let (length, leeway) = (int_or::<usize>(length, 255)?, int_or::<usize>(given(leeway), 5)?);
    let end = match end.unwrap_or("...".into()) {
        Value::Text(end) => end,
        other => needs_python!("{} as the end of a truncated text", other.type_name()),
    };
    let Some(kept) = length.checked_sub(end.chars().count()) else {
        wrong!("truncate needs a length that holds its end")
    };
    if text.chars().nth(length.saturating_add(leeway)).is_none() {
        return Ok(text.into());
    }
    let start: String = text.chars().take(kept).collect();
    let words = start.rsplit_once(' ').map_or(&*start, |(words, _)| words);
    Ok(format!("{}{end}", if flag(anywhere)? { &start } else { words }).into())
}

fn number(name: &str, value: &Value, arguments: Arguments) -> Result<Value> {
    let [default] = arguments.bind(["default"])?;
    let parsed = match value.defined()? {
        Value::Text(text) if text.is_ascii() && !text.contains('_') => {
            match text.trim_matches(methods::is_space) {
                digits if digits.len() > 38 => needs_python!("so long a number"),
                digits => digits.parse().map(Value::Int).or_else(|_| digits.parse().map(Value::Float)).ok(),
            }
        }
        Value::Text(text) if text.contains(char::is_numeric) => needs_python!("reading {text:?} as a number"),
        other if other.is_plain() => other.as_float().map(|_| other.clone()),
        other => needs_python!("{name} of {}", other.type_name()),
    };
    Ok(match (name, parsed) {
        ("int", None) => default.unwrap_or(0.into()),
        (_, None) => default.unwrap_or(0.0.into()),
        ("int", Some(Value::Float(number))) if number.abs() < 1e38 => Value::Int(number as i128),
        ("int", Some(Value::Float(number))) => needs_python!("int of {number}"),
        ("int", Some(whole)) => Value::Int(whole.int()?),
        (_, Some(number)) => number.float()?.into(),
    })
}

fn round(value: &Value, arguments: Arguments) -> Result<Value> {
    let [precision, method] = arguments.bind(["precision", "method"])?;
    let precision = int_or::<u8>(precision, 0)?;
    let (number, scale) = (value.float()?, 10f64.powi(precision.into()));
    if precision > 15 || !number.is_finite() || number.abs() * scale > 9e15 {
        needs_python!("rounding {number} to {precision} places");
    }
    Ok(match (method.as_ref().map_or(Ok("common"), Value::text)?, value.as_int()) {
        ("common", Some(whole)) => Value::Int(whole),
        // Formatting rounds the exact value, with ties to even, as Python does.
        ("common", None) => format!("{number:.*}", precision.into()).parse::<f64>().ok().into(),
        // Adding zero drops the sign of a zero, which Python loses by going through an integer.
        ("ceil", _) => ((number * scale).ceil() / scale + 0.0).into(),
        ("floor", _) => ((number * scale).floor() / scale + 0.0).into(),
        _ => wrong!("the method of round must be common, ceil or floor"),
    })
}

fn urlencode(value: &Value) -> Result<Value> {
    const IN_QUERY: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'.').remove(b'-').remove(b'~');
    const IN_PATH: &AsciiSet = &IN_QUERY.remove(b'/');
    let part = |value: &Value| -> Result<String> {
        Ok(utf8_percent_encode(&value.print()?, IN_QUERY).to_string().replace("%20", "+"))
    };
    match value {
        Value::Dict(inner) => {
            let pairs = inner.items.iter();
            methods::join(
                "&",
                pairs.map(|(key, item)| Ok(format!("{}={}", part(&key.clone().into())?, part(item)?))),
            )
        }
        Value::Sequence(..) => needs_python!("urlencode of a list"),
        other => Ok(utf8_percent_encode(&other.print()?, IN_PATH).to_string().into()),
    }
}
