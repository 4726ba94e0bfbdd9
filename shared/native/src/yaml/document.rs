//! Reads YAML into a tree in which everything knows its place, within the limits of size and depth.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::rc::Rc;
use std::sync::LazyLock;

use indexmap::IndexMap;
use leeward_core::limits;
use regex::Regex;
use saphyr_parser::{Event, Marker, Parser, ScalarStyle, ScanError, StrInput, Tag};

use crate::template::pattern;

/// What a file may come to once its aliases and defaults are spelled out, in bytes.
pub const LARGEST_EXPANSION: usize = 16 * limits::DOCUMENT_BYTES;
/// What a node counts for, beside its text.
pub const NODE_BYTES: usize = 32;

/// Text that is copied from a page may have other spaces than YAML's, where they were meant to part two things.
static ODD_SPACE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?:^ *-?|:) *([\p{Zs}--\x20])|([\p{Zs}--\x20]) *(?:$|#)"));
const ODD_SPACE_PROBLEM: &str = "there is a no-break space here, or one like it, which YAML takes for a letter: \
    type an ordinary space, or put the text in quotes";

#[derive(Clone)]
pub struct Position {
    pub file: Rc<str>,
    pub line: u32,
    pub column: u32,
}

pub struct Problem {
    pub at: Position,
    pub message: String,
}

pub type Result<T> = std::result::Result<T, Problem>;

impl Position {
    pub fn problem(&self, message: impl Into<String>) -> Problem {
        Problem { at: self.clone(), message: message.into() }
    }

    pub fn refuse<T>(&self, message: impl Into<String>) -> Result<T> {
        Err(self.problem(message))
    }
}

#[derive(Clone)]
pub struct Node {
    pub at: Position,
    pub content: Rc<Content>,
    /// With every alias spelled out.
    pub bytes: usize,
    depth: usize,
    /// It or something in it has an anchor.
    pub anchored: bool,
    /// It is a list with the tag `!!python/tuple`.
    pub is_tuple: bool,
}

pub enum Content {
    /// Only a `plain` one, with no quotes, can be a number, a date, true, false or null.
    Scalar {
        text: String,
        plain: bool,
    },
    /// `!!python/name:module.attribute`.
    Import(String),
    List(Vec<Node>),
    Map(Entries),
}

pub type Entries = IndexMap<Rc<str>, Entry>;

#[derive(Clone)]
pub struct Entry {
    pub key_at: Position,
    /// It was written with no quotes, and so may be a number.
    pub key_is_plain: bool,
    pub value: Node,
}

impl Entry {
    pub fn new(key_at: Position, value: Node) -> Self {
        Self { key_at, key_is_plain: false, value }
    }
}

impl Node {
    pub fn new(at: Position, content: Content) -> Self {
        let mut node = Self {
            at,
            content: Rc::new(content),
            bytes: NODE_BYTES,
            depth: 0,
            anchored: false,
            is_tuple: false,
        };
        let content = node.content.clone();
        let mut include = |key: &str, child: &Node| {
            node.bytes = node.bytes.saturating_add(child.bytes).saturating_add(key.len());
            node.depth = node.depth.max(child.depth + 1);
            node.anchored |= child.anchored;
        };
        match &*content {
            Content::Scalar { text, .. } | Content::Import(text) => node.bytes += text.len(),
            Content::List(items) => items.iter().for_each(|item| include("", item)),
            Content::Map(entries) => entries.iter().for_each(|(key, entry)| include(key, &entry.value)),
        }
        node
    }
}

/// Between brackets PyYAML takes any indentation, and the standard does not. The parser has to find each such
/// line, since one in a block of text must stay as it is.
pub fn parse(file: &Rc<str>, text: &str) -> Result<Vec<Node>> {
    let (mut text, mut reread) = (Cow::from(text), 0);
    loop {
        let endings = ["invalid indentation", "invalid indentation in flow construct"];
        let problem = match parse_strictly(file, &text) {
            Err(problem) if endings.iter().any(|ending| problem.message.ends_with(ending)) => problem,
            result => return result,
        };
        let start: usize = text.split_inclusive('\n').take(problem.at.line as usize - 1).map(str::len).sum();
        let line = text[start..].lines().next().unwrap_or_default().trim();
        // After a bracket that was left open comes the next key, or the next item of a list.
        let has_moved_on = line.starts_with("- ") || line.ends_with(':');
        reread += start + line.len();
        if has_moved_on || line.is_empty() || reread > 4 * limits::DOCUMENT_BYTES {
            return Err(problem);
        }
        text.to_mut().insert(start, ' ');
    }
}

fn parse_strictly(file: &Rc<str>, text: &str) -> Result<Vec<Node>> {
    let mut reader =
        Reader { file, text, parser: Parser::new_from_str(text), anchors: HashMap::new(), aliased: 0 };
    let mut documents = Vec::new();
    loop {
        match reader.next()? {
            (Event::StreamEnd, _) => return Ok(documents),
            (Event::StreamStart | Event::DocumentStart(_) | Event::DocumentEnd | Event::Nothing, _) => {}
            (event, at) => documents.push(reader.node(event, at, 0)?),
        }
    }
}

struct Reader<'a> {
    file: &'a Rc<str>,
    text: &'a str,
    parser: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Node>,
    aliased: usize,
}

impl<'a> Reader<'a> {
    fn position(&self, marker: &Marker) -> Position {
        Position { file: self.file.clone(), line: marker.line() as u32, column: marker.col() as u32 + 1 }
    }

    fn odd_space(&self, lines: RangeInclusive<u32>) -> Option<Position> {
        (1..).zip(self.text.lines()).filter(|(line, _)| lines.contains(line)).find_map(|(line, text)| {
            let space = ODD_SPACE.captures(text)?.iter().skip(1).flatten().next()?;
            let column = text[..space.start()].chars().count() as u32 + 1;
            Some(Position { file: self.file.clone(), line, column })
        })
    }

    fn quoting_hint(&self, line: u32) -> &'static str {
        static UNQUOTED: LazyLock<Regex> =
            LazyLock::new(|| pattern(r#"^[\s-]*[\w.-]+: +(?:[@`%]|\*[^\w]|\{\{|[^\s"'{\[].*:(?: |$))"#));
        let is_unquoted =
            self.text.lines().nth(line.saturating_sub(1) as usize).is_some_and(|it| UNQUOTED.is_match(it));
        if is_unquoted { "; put the value in quotes" } else { "" }
    }

    fn next(&mut self) -> Result<(Event<'a>, Position)> {
        let invalid = |this: &Self, error: ScanError| {
            let at = this.position(error.marker());
            match this.odd_space(at.line.saturating_sub(1)..=at.line) {
                Some(at) => at.problem(ODD_SPACE_PROBLEM),
                None => at.problem(format!(
                    "this is not valid YAML: {}{}",
                    error.info(),
                    this.quoting_hint(at.line)
                )),
            }
        };
        match self.parser.next_event() {
            Some(Ok((Event::Scalar(text, ScalarStyle::Plain, ..), span)))
                if !text.is_ascii() && ODD_SPACE.is_match(&text) =>
            {
                let found = self.odd_space(span.start.line() as u32..=span.end.line() as u32);
                Err(found.unwrap_or_else(|| self.position(&span.start)).problem(ODD_SPACE_PROBLEM))
            }
            Some(Ok((event, span))) => Ok((event, self.position(&span.start))),
            Some(Err(error)) => Err(invalid(self, error)),
            None => Ok((Event::StreamEnd, self.position(&Marker::default()))),
        }
    }

    fn node(&mut self, event: Event, at: Position, depth: usize) -> Result<Node> {
        let too_deep = |at: &Position| {
            at.refuse(format!("this is nested more than the limit of {} deep", limits::DOCUMENT_DEPTH))
        };
        let is_tuple = matches!(&event, Event::SequenceStart(_, Some(tag)) if tag.suffix == "python/tuple");
        let (content, anchor) = match event {
            Event::Alias(anchor) => {
                let Some(node) = self.anchors.get(&anchor) else {
                    return at.refuse("an alias cannot refer to what holds it");
                };
                self.aliased += node.bytes;
                if self.aliased > LARGEST_EXPANSION {
                    return at.refuse(format!(
                        "the aliases expand to more than the limit of {} MiB",
                        LARGEST_EXPANSION >> 20
                    ));
                }
                let node = Node { anchored: false, ..node.clone() };
                return if depth + node.depth > limits::DOCUMENT_DEPTH { too_deep(&at) } else { Ok(node) };
            }
            Event::Scalar(text, style, anchor, tag) => {
                (scalar(text.into_owned(), style, tag.as_deref(), &at)?, anchor)
            }
            _ if depth >= limits::DOCUMENT_DEPTH => return too_deep(&at),
            // dag-factory's older way to write `__join__`, `__and__` and `__or__`.
            Event::SequenceStart(anchor, Some(tag)) if ["join", "and", "or"].contains(&&*tag.suffix) => {
                let entry = Entry::new(at.clone(), Node::new(at.clone(), self.list(depth + 1)?));
                (joined([(format!("__{}__", tag.suffix).into(), entry)].into())?, anchor)
            }
            Event::SequenceStart(_, Some(tag)) | Event::MappingStart(_, Some(tag))
                if !["seq", "map", "python/tuple"].contains(&&*tag.suffix) =>
            {
                return unknown_tag(&tag, &at);
            }
            Event::SequenceStart(anchor, _) => (self.list(depth + 1)?, anchor),
            Event::MappingStart(anchor, _) => (self.map(depth + 1)?, anchor),
            _ => return at.refuse("this is not valid YAML: a value is missing"),
        };
        let mut node = Node { is_tuple, ..Node::new(at, content) };
        if anchor != 0 {
            node.anchored = true;
            self.anchors.insert(anchor, node.clone());
        }
        Ok(node)
    }

    fn list(&mut self, depth: usize) -> Result<Content> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                (Event::SequenceEnd, _) => return Ok(Content::List(items)),
                (event, at) => items.push(self.node(event, at, depth)?),
            }
        }
    }

    fn map(&mut self, depth: usize) -> Result<Content> {
        let (mut entries, mut inherited) = (Entries::new(), Entries::new());
        loop {
            let key = match self.next()? {
                (Event::MappingEnd, _) => break,
                (event, at) => self.node(event, at, depth)?,
            };
            let Content::Scalar { text, plain } = &*key.content else {
                return key.at.refuse("a key must be text; put a value that starts with {{ in quotes");
            };
            let value = self.next().and_then(|(event, at)| self.node(event, at, depth))?;
            if *plain && text == "<<" {
                for source in value.one_or_many() {
                    for (name, entry) in source.map()? {
                        inherited.entry(name.clone()).or_insert_with(|| entry.clone());
                    }
                }
            } else if let Some(first) = entries
                .insert(text.as_str().into(), Entry { key_at: key.at.clone(), key_is_plain: *plain, value })
            {
                return key
                    .at
                    .refuse(format!("duplicate key '{text}': it is also on line {}", first.key_at.line));
            }
        }
        if inherited.is_empty() {
            return joined(entries);
        }
        inherited.extend(entries);
        joined(inherited)
    }
}

fn joined(entries: Entries) -> Result<Content> {
    let Some(parts) = entries.get("__join__") else { return Ok(Content::Map(entries)) };
    let parts = parts.value.one_or_many().iter().map(Node::text);
    Ok(Content::Scalar { text: parts.collect::<Result<_>>()?, plain: false })
}

fn scalar(text: String, style: ScalarStyle, tag: Option<&Tag>, at: &Position) -> Result<Content> {
    let Some(tag) = tag else { return Ok(Content::Scalar { text, plain: style == ScalarStyle::Plain }) };
    match (&*tag.suffix, tag.suffix.strip_prefix("python/name:")) {
        (_, Some(name)) => Ok(Content::Import(name.into())),
        ("binary", _) => {
            let field = |name: &str, text: String| {
                let value = Node::new(at.clone(), Content::Scalar { text, plain: false });
                (name.into(), Entry::new(at.clone(), value))
            };
            Ok(Content::Map([field("__type__", "base64.b64decode".into()), field("s", text)].into()))
        }
        ("str", _) => Ok(Content::Scalar { text, plain: false }),
        ("float", _) if text.parse::<i64>().is_ok() => Ok(Content::Scalar { text: text + ".0", plain: true }),
        ("int" | "float" | "bool" | "null" | "timestamp", _) => Ok(Content::Scalar { text, plain: true }),
        _ => unknown_tag(tag, at),
    }
}

fn unknown_tag<T>(tag: &Tag, at: &Position) -> Result<T> {
    at.refuse(format!("the tag !{} is not supported; build a Python object with __type__", tag.suffix))
}
