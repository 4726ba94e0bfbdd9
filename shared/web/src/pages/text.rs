//! Durations, JSON and Markdown, made fit to read.

use leeward_core::time::{Span, Time};
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use serde_json::value::RawValue;

/// A page shows no more of one value than this.
const LONGEST_VALUE: usize = 20_000;

/// How long something took or, if it is still going, has taken in whole seconds.
pub fn seconds(started_at: Option<Time>, ended_at: Option<Time>, now: Time) -> Option<f64> {
    let seconds = Span::between(started_at?, ended_at.unwrap_or(now)).as_seconds().max(0.0);
    Some(if ended_at.is_some() { seconds } else { seconds.floor() })
}

pub fn duration(seconds: f64) -> String {
    let whole = seconds.round() as u64;
    let pair = |large, large_unit, small, small_unit| match small {
        0 => format!("{large} {large_unit}"),
        _ => format!("{large} {large_unit} {small} {small_unit}"),
    };
    match seconds {
        ..=0.0 => "0 s".to_owned(),
        ..0.9995 => format!("{:.0} ms", (seconds * 1000.0).max(1.0)),
        ..9.95 => format!("{} s", (seconds * 10.0).round() / 10.0),
        ..59.5 => format!("{whole} s"),
        ..3599.5 => pair(whole / 60, "min", whole % 60, "s"),
        ..86_399.5 => pair(whole / 3600, "h", whole / 60 % 60, "min"),
        _ => pair(whole / 86_400, "d", whole / 3600 % 24, "h"),
    }
}

/// A state, or another name in snake case.
pub fn words(name: &str) -> String {
    if name == "none" { "no status".to_owned() } else { name.replace('_', " ") }
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Whether a user's link is safe to offer: not a script, nor a file.
pub fn is_web_address(link: &str) -> bool {
    url::Url::parse(link).is_ok_and(|link| matches!(link.scheme(), "http" | "https"))
}

pub fn shorten(text: &str, most: usize) -> String {
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// One member or item to a line, down to where the rest is short. Numbers keep every digit.
pub fn indented(json: &str) -> String {
    fn indent(json: &str, margin: &str) -> Option<String> {
        let inner = format!("{margin}  ");
        let nested = |value: &RawValue| indent(value.get(), &inner).unwrap_or_else(|| value.get().to_owned());
        let (open, close, lines): (_, _, Vec<_>) = match json.chars().next()? {
            _ if margin.len() > 12 || (json.len() < 60 && !margin.is_empty()) => return None,
            '[' if json.len() >= 60 => (
                '[',
                ']',
                serde_json::from_str::<Vec<&RawValue>>(json).ok()?.into_iter().map(nested).collect(),
            ),
            '{' => {
                let members: indexmap::IndexMap<String, &RawValue> = serde_json::from_str(json).ok()?;
                let line = |(key, value)| format!("{}: {}", serde_json::Value::String(key), nested(value));
                ('{', '}', members.into_iter().map(line).collect())
            }
            _ => return None,
        };
        (!lines.is_empty())
            .then(|| format!("{open}\n{inner}{}\n{margin}{close}", lines.join(&format!(",\n{inner}"))))
    }
    indent(json, "").unwrap_or_else(|| json.to_owned())
}

/// A string as its text, and anything else as JSON.
pub fn readable(json: &str) -> String {
    if json.len() > 4 * LONGEST_VALUE {
        return shorten(json, LONGEST_VALUE);
    }
    shorten(&serde_json::from_str(json).unwrap_or_else(|_| indented(json)), LONGEST_VALUE)
}

/// Sanitised HTML. An image becomes a link, since a page loads nothing from outside.
pub fn markdown(source: &str) -> String {
    let source = dedent(source);
    let events = Parser::new_ext(&source, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH);
    let events = events.map(|event| match event {
        Event::Start(Tag::Image { link_type, dest_url, title, id }) => {
            Event::Start(Tag::Link { link_type, dest_url, title, id })
        }
        Event::End(TagEnd::Image) => Event::End(TagEnd::Link),
        other => other,
    });
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, events);
    ammonia::Builder::default().rm_tags(["img"]).clean(&html).to_string()
}

/// A docstring's indentation would make all of it a block of code. Its first line may have none.
fn dedent(source: &str) -> String {
    let margin_of = |line: &str| line.len() - line.trim_start_matches([' ', '\t']).len();
    let margin = source.lines().skip(1).filter(|line| !line.trim().is_empty()).map(margin_of).min();
    let lines = source.lines().map(|line| &line[margin_of(line).min(margin.unwrap_or(usize::MAX))..]);
    lines.collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_round_into_the_next_unit() {
        let shown = [0.0, 0.0312, 0.9999, 2.26, 59.7, 125.0, 3599.9, 90_000.0].map(duration);
        assert_eq!(shown, ["0 s", "31 ms", "1 s", "2.3 s", "1 min", "2 min 5 s", "1 h", "1 d 1 h"]);
    }

    #[test]
    fn json_keeps_its_digits() {
        assert_eq!(
            indented(r#"{"id":123456789012345678901234,"a":[1.10]}"#),
            "{\n  \"id\": 123456789012345678901234,\n  \"a\": [1.10]\n}"
        );
        assert_eq!(readable(r#""two\nlines""#), "two\nlines");
        assert_eq!(readable("{}"), "{}");
    }

    #[test]
    fn markdown_is_dedented_and_keeps_only_text_and_links() {
        let html = markdown(
            "\n    # Title\n    ![plan](https://example.com/a.png) <b style='top:0' data-api='x'>b</b><script>1</script>",
        );
        let link = r#"<a href="https://example.com/a.png" rel="noopener noreferrer">plan</a>"#;
        assert_eq!(html, format!("<h1>Title</h1>\n<p>{link} <b>b</b></p>\n"));
    }
}
