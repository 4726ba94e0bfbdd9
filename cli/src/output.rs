//! What a command prints, in each of the four forms.

use std::io::{self, Write};

use anyhow::Result;
use clap::ValueEnum;
use comfy_table::{Table, presets};
use leeward_core::json::Json;
use serde::Serialize;
use serde_json::{Map, Value};

use crate::failure::Failure;

#[derive(Clone, Copy, Debug, Default, PartialEq, ValueEnum)]
pub enum Format {
    #[default]
    Table,
    Json,
    Yaml,
    Plain,
}

/// A command's result. It is printed once the home is released, so a slow pipe holds up no other command.
pub struct Reply {
    /// What JSON and YAML show.
    data: Option<Json>,
    /// What a table and plain text show.
    view: View,
    pub failed: bool,
}

enum View {
    Text(String),
    Bytes(Vec<u8>),
    Grid { header: Vec<String>, rows: Vec<Vec<String>> },
}

impl Reply {
    /// The same in every form.
    pub fn verbatim(bytes: impl Into<Vec<u8>>) -> Self {
        Self { data: None, view: View::Bytes(bytes.into()), failed: false }
    }

    pub fn nothing() -> Self {
        Self::verbatim([])
    }

    /// `text` for people, and `data` for programs.
    pub fn text(data: &impl Serialize, text: impl Into<String>) -> Self {
        Self { data: Some(Json::of(data)), view: View::Text(text.into()), failed: false }
    }

    /// A table shows `columns`. JSON and YAML have every field.
    pub fn rows(rows: &[Value], columns: &[impl AsRef<str>]) -> Self {
        let header: Vec<String> = columns.iter().map(|column| column.as_ref().to_owned()).collect();
        let cells = rows.iter().map(|row| header.iter().map(|column| cell(&row[column])).collect()).collect();
        Self { data: Some(Json::of(&rows)), view: View::Grid { header, rows: cells }, failed: false }
    }

    /// Like [`Self::rows`], but if the user has `chosen` columns, every form has only those.
    pub fn chosen_rows(rows: &[Value], columns: &[&str], chosen: &[String]) -> Result<Self> {
        if chosen.is_empty() {
            return Ok(Self::rows(rows, columns));
        }
        if let Some(known) = rows.first().and_then(Value::as_object)
            && let Some(unknown) = chosen.iter().find(|column| !known.contains_key(*column))
        {
            let known: Vec<_> = known.keys().map(String::as_str).collect();
            let failure = Failure::wrong_call(format!("there is no column '{unknown}'"));
            return Err(failure.hint(format!("choose from {}", known.join(", "))).into());
        }
        Ok(Self::rows(&rows.iter().map(|row| pick(row, chosen)).collect::<Vec<_>>(), chosen))
    }

    /// One object, with a row for each field.
    pub fn record(record: &Value) -> Self {
        let fields = record.as_object().into_iter().flatten();
        let rows = fields.map(|(name, value)| vec![name.clone(), cell(value)]).collect();
        let header = vec!["property_name".to_owned(), "property_value".to_owned()];
        Self { data: Some(Json::of(record)), view: View::Grid { header, rows }, failed: false }
    }

    pub fn with_data(self, data: &impl Serialize) -> Self {
        Self { data: Some(Json::of(data)), ..self }
    }

    /// Makes the exit status 1.
    pub fn failed_if(self, failed: bool) -> Self {
        Self { failed, ..self }
    }

    pub fn render(self, format: Format) -> Result<Vec<u8>> {
        let mut text = match (format, self.data, self.view) {
            (Format::Json, Some(data), _) => data.text().to_owned(),
            (Format::Yaml, Some(data), _) => serde_saphyr::to_string(&data.read::<Value>()?)?,
            (_, _, View::Bytes(bytes)) => return Ok(bytes),
            (_, _, View::Text(text)) => return Ok(format!("{text}\n").into()),
            (_, _, View::Grid { header, rows }) => grid(format, header, rows),
        };
        if !text.ends_with('\n') {
            text.push('\n');
        }
        Ok(text.into())
    }
}

fn grid(format: Format, header: Vec<String>, rows: Vec<Vec<String>>) -> String {
    let mut table = Table::new();
    if format == Format::Table {
        table.load_style(presets::ASCII_MARKDOWN).set_header(header).add_rows(rows);
        return table.trim_fmt();
    }
    // One row is one line, for `grep` and `awk`.
    let rows = rows.into_iter().map(|row| row.into_iter().map(|cell| cell.replace('\n', "\\n")));
    table.load_style(presets::NOTHING).set_header(header).add_rows(rows);
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
    }
    table.trim_fmt()
}

/// A value as people read it.
pub fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => printable(text.trim_end()),
        Value::Array(items) if items.iter().all(Value::is_string) => {
            items.iter().map(cell).collect::<Vec<_>>().join(", ")
        }
        other => other.to_string(),
    }
}

/// Users' text must not steer the terminal.
fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() && character != '\n' {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

pub fn pick(row: &Value, fields: &[impl AsRef<str>]) -> Value {
    let field = |name: &str| (name.to_owned(), row[name].clone());
    fields.iter().map(|name| field(name.as_ref())).collect::<Map<_, _>>().into()
}

/// "1 run", or "2 runs".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// A reader that has seen enough, such as `head`, is no error.
pub fn print(bytes: &[u8]) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        other => other,
    }
}

/// A line on stderr. Unlike `eprintln!`, it does not panic when that is closed or its disk is full.
pub fn tell(line: impl AsRef<str>) {
    let _ = writeln!(io::stderr(), "{}", line.as_ref());
}
