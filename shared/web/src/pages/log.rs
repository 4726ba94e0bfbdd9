//! A part of a log that is small enough for a page: its end, some other stretch, or the lines that match a search.

use std::sync::LazyLock;

use leeward_core::ids::{MapIndex, RunKey};
use leeward_engine::Engine;
use leeward_engine::service::{LogCursor, LogIndex};
use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::text;
use crate::error::{ApiError, Result};

const PAGE_BYTES: usize = 48 * 1024;
const PAGE_LINES: usize = 800;
const MOST_MATCHES: usize = 200;
const SEARCH_BYTES: usize = 4 << 20;
/// How much of the log is shown before a match, and of a long line on either side of one.
const LEAD_BYTES: usize = 2000;
const AROUND_BYTES: usize = 200;

static ESCAPES: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\x1b\[[0-9;?]*[A-Za-z]|\r$").expect("a valid pattern"));
static OPENING: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?x) ^(?<stamp>\[?\d{4}-\d\d-\d\d[T\ ,][\d:.,+\ -]*Z?\]?)? (?:\ ?\{\S*\})? \ ?
        (?: (?<error>ERROR|CRITICAL|Traceback\ \() | (?<warning>WARNING) )?";
    Regex::new(pattern).expect("a valid pattern")
});

/// Offsets are in bytes. With none, the page shows the end of the log and follows it.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct LogChoice {
    from: Option<usize>,
    to: Option<usize>,
    /// Like `to`, but counted from the end.
    back: Option<usize>,
    /// A line to show in its surroundings.
    at: Option<usize>,
    search: String,
}

#[derive(Debug, Default, PartialEq, Serialize)]
struct Line {
    stamp: String,
    text: String,
    level: Option<&'static str>,
    offset: usize,
}

fn line(bytes: &[u8], offset: usize) -> Line {
    let text = String::from_utf8_lossy(bytes);
    let text = ESCAPES.replace_all(text.trim_end_matches('\n'), "");
    let opening = OPENING.captures(&text).expect("the pattern matches any text");
    let (stamp, rest) = text.split_at(opening.name("stamp").map_or(0, |stamp| stamp.end()));
    let level = ["error", "warning"].into_iter().find(|level| opening.name(level).is_some());
    Line { stamp: stamp.to_owned(), text: rest.to_owned(), level, offset }
}

/// Whole lines where there are any, and where they begin and end. `bytes` lie at `offset`, and are cut at the far end.
fn lines(bytes: &[u8], offset: usize, keep_end: bool, is_cut: bool) -> (Vec<Line>, usize, usize) {
    let mut parts: Vec<_> = bytes.split_inclusive(|&byte| byte == b'\n').collect();
    let kept = parts.len().saturating_sub(is_cut.into()).clamp(parts.len().min(1), PAGE_LINES);
    let dropped: Vec<_> = if keep_end { parts.drain(..parts.len() - kept).collect() } else { Vec::new() };
    let start = offset + dropped.iter().map(|part| part.len()).sum::<usize>();
    let (mut lines, mut end) = (Vec::new(), start);
    for part in &parts[..kept] {
        lines.push(line(part, end));
        end += part.len();
    }
    (lines, start, end)
}

pub async fn view(
    engine: &Engine,
    run: &RunKey,
    task: Option<(&str, MapIndex)>,
    try_number: u32,
    choice: &LogChoice,
) -> Result<Value> {
    if choice.search.is_empty() && choice.from.or(choice.to).or(choice.back).or(choice.at).is_none() {
        // This is what a page polls, so it reads only the end.
        let page = engine.read_log(run, task, try_number, &LogCursor::End, PAGE_BYTES).await?;
        let offset = page.text.len().saturating_sub(PAGE_BYTES);
        let (lines, start, end) = lines(&page.text.as_bytes()[offset..], offset, true, offset > 0);
        let back = (start > 0 || page.previous.is_some()).then_some(end - start);
        return Ok(json!({"lines": lines, "back": back, "is_end": true}));
    }
    let log = engine.log_index(run, task, try_number).await?;
    if !choice.search.is_empty() {
        return search(&log, &choice.search, choice.from.unwrap_or(0)).await;
    }
    let (lines, start, end) = match choice.from.or(choice.at) {
        Some(at) => {
            let lead = if choice.from.is_some() { 0 } else { at.min(LEAD_BYTES) };
            let bytes = log.read(at - lead..at.saturating_add(PAGE_BYTES)).await?;
            let (before, after) = bytes.split_at(lead.min(bytes.len()));
            let (mut leading, start, _) = lines(before, at - lead, true, at > lead);
            let (following, _, end) = lines(after, at, false, at.saturating_add(PAGE_BYTES) < log.bytes());
            leading.extend(following);
            (leading, start, end)
        }
        None => {
            let to =
                choice.to.unwrap_or(log.bytes().saturating_sub(choice.back.unwrap_or(0))).min(log.bytes());
            let from = to.saturating_sub(PAGE_BYTES);
            lines(&log.read(from..to).await?, from, true, from > 0)
        }
    };
    let (earlier, later) = ((start > 0).then_some(start), (end < log.bytes()).then_some(end));
    Ok(json!({"lines": lines, "earlier": earlier, "later": later, "at": choice.at}))
}

async fn search(log: &LogIndex, wanted: &str, mut from: usize) -> Result<Value> {
    let pattern = regex::bytes::RegexBuilder::new(&regex::escape(wanted)).case_insensitive(true).build();
    let pattern = pattern.map_err(|_| ApiError::bad_request("The text to search for is too long."))?;
    let mut matches = Vec::new();
    while from < log.bytes() && matches.len() < MOST_MATCHES {
        let bytes = log.read(from..from + SEARCH_BYTES).await?;
        // The next stretch begins with the line that this one cuts.
        let whole =
            bytes.iter().rposition(|&byte| byte == b'\n').filter(|_| from + bytes.len() < log.bytes());
        let bytes = &bytes[..whole.map_or(bytes.len(), |newline| newline + 1)];
        let mut done = 0;
        while let Some(found) = pattern.find_at(bytes, done).filter(|_| matches.len() < MOST_MATCHES) {
            let is_newline = |&byte: &u8| byte == b'\n';
            let start = bytes[..found.start()].iter().rposition(is_newline).map_or(0, |newline| newline + 1);
            done = bytes[found.end()..]
                .iter()
                .position(is_newline)
                .map_or(bytes.len(), |end| found.end() + end + 1);
            let shown = |range| {
                ESCAPES
                    .replace_all(String::from_utf8_lossy(&bytes[range]).trim_end_matches('\n'), "")
                    .into_owned()
            };
            let first = start.max(found.start().saturating_sub(AROUND_BYTES));
            matches.push(json!({
                "offset": from + first,
                "before": shown(first..found.start()),
                "found": shown(found.range()),
                "after": text::shorten(&shown(found.end()..done), AROUND_BYTES),
            }));
        }
        from += if matches.len() < MOST_MATCHES { bytes.len() } else { done };
    }
    Ok(json!({"search": wanted, "matches": matches, "later": (from < log.bytes()).then_some(from)}))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts((lines, start, end): (Vec<Line>, usize, usize)) -> (Vec<String>, usize, usize) {
        (lines.into_iter().map(|line| line.text).collect(), start, end)
    }

    #[test]
    fn a_line_that_was_cut_is_left_for_the_next_page() {
        assert_eq!(texts(lines(b"ne\ntwo\n", 10, true, true)), (vec!["two".into()], 13, 17));
        assert_eq!(texts(lines(b"one\ntw", 10, false, true)), (vec!["one".into()], 10, 14));
        assert_eq!(texts(lines(b"endless", 10, false, true)), (vec!["endless".into()], 10, 17));
        assert_eq!(texts(lines(b"", 0, true, false)), (vec![], 0, 0));
    }

    #[test]
    fn a_level_counts_only_at_the_start_of_a_line() {
        let failure = line(b"[2026-01-02T03:04:05.678+00:00] ERROR - \x1b[31mno\x1b[0m\r\n", 0);
        assert_eq!((failure.level, &*failure.text), (Some("error"), " ERROR - no"));
        assert_eq!(line(b"[2026-01-02T03:04:05Z] INFO - 0 ERROR rows", 0).level, None);
    }
}
