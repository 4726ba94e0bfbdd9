//! The methods of Python's text, lists and dicts.

use super::arithmetic::equal;
use super::fault::{Result, needs_python, wrong};
use super::format;
use super::value::{Arguments, Entries, Shape, Value, check_length, given, int_or};

const OF_TEXT: &str = "capitalize casefold center count encode endswith expandtabs find format format_map index \
    isalnum isalpha isascii isdecimal isdigit isidentifier islower isnumeric isprintable isspace istitle isupper \
    join ljust lower lstrip maketrans partition removeprefix removesuffix replace rfind rindex rjust rpartition \
    rsplit rstrip split splitlines startswith strip swapcase title translate upper zfill";
const OF_LIST: &str = "append clear copy count extend index insert pop remove reverse sort";
const OF_DICT: &str = "clear copy fromkeys get items keys pop popitem setdefault update values";
const OF_NUMBER: &str = "as_integer_ratio bit_count bit_length conjugate denominator from_bytes fromhex hex imag \
    is_integer numerator real to_bytes";

/// Whether Python has an attribute of this name on a plain value, which then hides a dict's key.
pub fn exists(value: &Value, name: &str) -> bool {
    let names = match value {
        Value::Text(_) => OF_TEXT,
        Value::Sequence(..) => OF_LIST,
        Value::Dict(_) => OF_DICT,
        Value::None => "",
        _ => OF_NUMBER,
    };
    names.split_whitespace().any(|known| known == name)
}

pub fn call(value: &Value, name: &str, arguments: Arguments) -> Result<Value> {
    match (value, name) {
        (Value::Text(text), _) => of_text(text, name, arguments),
        (Value::Dict(inner), _) => of_dict(&inner.items, name, arguments),
        (Value::Sequence(..), "index" | "count") => {
            let [wanted] = arguments.exactly(["value"])?;
            let matches =
                value.items()?.iter().map(|item| equal(item, &wanted)).collect::<Result<Vec<_>>>()?;
            match matches.iter().position(|&same| same) {
                _ if name == "count" => Ok(matches.iter().filter(|&&same| same).count().into()),
                Some(at) => Ok(at.into()),
                None => wrong!("the list does not have that item"),
            }
        }
        _ => needs_python!("{}.{name}()", value.type_name()),
    }
}

pub fn pairs(entries: &Entries, shape: Shape) -> Result<Value> {
    let pair = |(key, value): (&super::value::Key, &Value)| {
        Value::of(Shape::Tuple, [key.clone().into(), value.clone()])
    };
    Value::sequence(shape, entries.iter().map(pair))
}

fn of_dict(entries: &Entries, name: &str, arguments: Arguments) -> Result<Value> {
    if name == "get" && arguments.named.is_empty() {
        let [key, default] = arguments.bind(["key", "default"])?;
        return Ok(entries.get(&Value::from(key).key()?).cloned().or(default).into());
    }
    match (name, arguments.bind([])?) {
        ("items", _) => pairs(entries, Shape::View),
        ("keys", _) => Value::of(Shape::View, entries.keys().cloned()),
        ("values", _) => Value::of(Shape::View, entries.values().cloned()),
        _ => needs_python!("dict.{name}()"),
    }
}

pub fn is_space(letter: char) -> bool {
    letter.is_whitespace() || ('\x1c'..='\x1f').contains(&letter)
}

pub fn join(separator: &str, parts: impl Iterator<Item = Result<impl AsRef<str>>>) -> Result<Value> {
    let mut out = String::new();
    for (at, part) in parts.enumerate() {
        out.push_str(if at > 0 { separator } else { "" });
        out.push_str(part?.as_ref());
        check_length(out.len())?;
    }
    Ok(out.into())
}

pub fn lines(text: &str) -> Vec<String> {
    let breaks = ['\n', '\r', '\x0b', '\x0c', '\x1c', '\x1d', '\x1e', '\u{85}', '\u{2028}', '\u{2029}'];
    text.replace("\r\n", "\n").split_terminator(breaks).map(String::from).collect()
}

pub fn of_text(text: &str, name: &str, arguments: Arguments) -> Result<Value> {
    Ok(match name {
        "format" => format::braces(text, &arguments)?.into(),
        "join" => join(text, arguments.exactly(["iterable"])?[0].items()?.iter().map(Value::text))?,
        "split" | "rsplit" => split(text, name == "rsplit", arguments)?,
        "strip" | "lstrip" | "rstrip" => {
            let [letters] = arguments.bind(["chars"])?.map(given);
            let letters = letters.as_ref().map(Value::text).transpose()?;
            let unwanted =
                |letter| letters.map_or_else(|| is_space(letter), |letters| letters.contains(letter));
            let text = if name == "rstrip" { text } else { text.trim_start_matches(unwanted) };
            if name == "lstrip" { text } else { text.trim_end_matches(unwanted) }.into()
        }
        "replace" => {
            let [old, new, count] = arguments.bind(["old", "new", "count"])?;
            let (old, new) = (Value::from(old), Value::from(new));
            let (old, new) = (old.text()?, new.text()?);
            let count = usize::try_from(int_or(given(count), -1i64)?).unwrap_or(usize::MAX);
            check_length(text.matches(old).take(count).count().saturating_mul(new.len()))?;
            text.replacen(old, new, count).into()
        }
        "startswith" | "endswith" => {
            let [affix] = arguments.exactly(["affix"])?;
            let affixes =
                if let Value::Sequence(Shape::Tuple, _) = affix { affix.items()? } else { vec![affix] };
            let has =
                |affix| if name == "endswith" { text.ends_with(affix) } else { text.starts_with(affix) };
            affixes.iter().map(Value::text).collect::<Result<Vec<_>>>()?.into_iter().any(has).into()
        }
        "find" | "rfind" | "count" | "removeprefix" | "removesuffix" => {
            let [part] = arguments.exactly(["part"])?;
            let part = part.text()?;
            let position =
                |found: Option<usize>| found.map_or((-1).into(), |at| text[..at].chars().count().into());
            match name {
                "find" => position(text.find(part)),
                "rfind" => position(text.rfind(part)),
                "count" => text.matches(part).count().into(),
                "removeprefix" => text.strip_prefix(part).unwrap_or(text).into(),
                _ => text.strip_suffix(part).unwrap_or(text).into(),
            }
        }
        "zfill" | "ljust" | "rjust" => pad(text, name, arguments)?.into(),
        _ => without_arguments(text, name, arguments)?,
    })
}

fn without_arguments(text: &str, name: &str, arguments: Arguments) -> Result<Value> {
    arguments.bind([])?;
    let all = |test: fn(&u8) -> bool| (!text.is_empty() && text.as_bytes().iter().all(test)).into();
    Ok(match name {
        "upper" => text.to_uppercase().into(),
        "lower" => text.to_lowercase().into(),
        "splitlines" => Value::of(Shape::List, lines(text))?,
        "capitalize" => capitalize(text, |_| false)?,
        "title" => capitalize(text, |letter| !letter.is_lowercase() && !letter.is_uppercase())?,
        // Rust's classes of characters are not Python's.
        _ if !text.is_ascii() => needs_python!("{name} on text that is not ASCII"),
        "isdigit" | "isnumeric" | "isdecimal" => all(u8::is_ascii_digit),
        "isalpha" => all(u8::is_ascii_alphabetic),
        "isalnum" => all(u8::is_ascii_alphanumeric),
        _ => needs_python!("str.{name}()"),
    })
}

pub fn capitalize(text: &str, ends_word: fn(char) -> bool) -> Result<Value> {
    let mut out = String::new();
    for (letter, is_first) in text.chars().zip(std::iter::once(true).chain(text.chars().map(ends_word))) {
        // Rust has no title case, which these have apart from their upper case. A small sigma depends on its place.
        let is_irregular = matches!(letter, 'Ǆ'..='ǌ' | 'Ǳ'..='ǳ' | 'ა'..='ჿ' | 'ᾀ'..='ῼ')
            || if is_first { letter.to_uppercase().len() > 1 } else { letter == 'Σ' };
        match (is_irregular, is_first) {
            (true, _) => needs_python!("capitalising a word with '{letter}'"),
            (_, true) => out.extend(letter.to_uppercase()),
            (_, false) => out.extend(letter.to_lowercase()),
        }
    }
    Ok(out.into())
}

fn split(text: &str, from_end: bool, arguments: Arguments) -> Result<Value> {
    let [separator, most] = arguments.bind(["sep", "maxsplit"])?;
    let count = usize::try_from(int_or(most, -1i64)?).map_or(usize::MAX, |splits| splits + 1);
    match given(separator).as_ref().map(Value::text).transpose()? {
        None if count == usize::MAX => {
            Value::of(Shape::List, text.split(is_space).filter(|word| !word.is_empty()))
        }
        None => needs_python!("maxsplit with no separator"),
        Some("") => wrong!("the separator cannot be empty"),
        Some(separator) if from_end => {
            Value::of(Shape::List, text.rsplitn(count, separator).collect::<Vec<_>>().into_iter().rev())
        }
        Some(separator) => Value::of(Shape::List, text.splitn(count, separator)),
    }
}

fn pad(text: &str, name: &str, arguments: Arguments) -> Result<String> {
    let [width, filler] = arguments.bind(["width", "fillchar"])?;
    let missing = (Value::from(width).int::<i64>()?.max(0) as usize).saturating_sub(text.chars().count());
    check_length(missing)?;
    let filler = filler.unwrap_or(if name == "zfill" { "0" } else { " " }.into());
    if filler.length()? != 1 {
        wrong!("the filler must be one character");
    }
    let at = match name {
        "ljust" => text.len(),
        "zfill" => usize::from(text.starts_with(['+', '-'])),
        _ => 0,
    };
    Ok([&text[..at], &filler.text()?.repeat(missing), &text[at..]].concat())
}
