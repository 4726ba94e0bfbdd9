//! The files that Variables, Connections and pools are imported from and exported to.

use std::fs::{File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use clap::ValueEnum;
use indexmap::IndexMap;
use leeward_core::json::Json;
use serde_json::{Value, json};

use crate::client::Client;
use crate::failure::Failure;
use crate::output::{Reply, cell, count};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum FileFormat {
    Json,
    Yaml,
    Env,
}

impl FileFormat {
    pub fn of(path: &Path) -> Self {
        let name = path.to_string_lossy().to_lowercase();
        match name.rsplit_once('.').map(|(_, extension)| extension) {
            Some("yaml" | "yml") => Self::Yaml,
            Some("env") => Self::Env,
            _ => Self::Json,
        }
    }
}

/// What to do with an entry whose name is taken.
#[derive(Clone, Copy, PartialEq, ValueEnum, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum OnExisting {
    Overwrite,
    Fail,
    Skip,
}

/// Reads a file of names and values, and gives each to `convert`. Any fault refuses the whole file.
pub fn read<T>(path: &Path, convert: impl Fn(&str, &Json) -> Result<T>) -> Result<Vec<T>> {
    let converted =
        entries(path).and_then(|all| all.iter().map(|(name, value)| convert(name, value)).collect());
    Ok(converted
        .map_err(|error| Failure::wrong_call(format!("cannot import {}: {error:#}", path.display())))?)
}

fn entries(path: &Path) -> Result<IndexMap<String, Json>> {
    let text = if path == "-" { io::read_to_string(io::stdin()) } else { std::fs::read_to_string(path) }?;
    let text = text.trim_start_matches('\u{feff}');
    // The parsers' own messages may quote the file, which holds secrets.
    let misplaced = |language: &str, line: u64| {
        anyhow!("line {line} does not fit a {language} object of names and values")
    };
    match FileFormat::of(path) {
        FileFormat::Json => {
            serde_json::from_str(text).map_err(|error| misplaced("JSON", error.line() as u64))
        }
        FileFormat::Yaml => {
            let values: IndexMap<String, Value> = serde_saphyr::from_str(text)
                .map_err(|error| misplaced("YAML", error.location().map_or(1, |place| place.line())))?;
            Ok(values.into_iter().map(|(name, value)| (name, Json::of(&value))).collect())
        }
        FileFormat::Env => lines(text),
    }
}

/// Airflow takes all that follows the `=` as it is, with no quoting or expansion.
fn lines(text: &str) -> Result<IndexMap<String, Json>> {
    let mut entries = IndexMap::new();
    let is_entry = |line: &str| !line.trim().is_empty() && !line.trim_start().starts_with('#');
    for (number, line) in (1..).zip(text.lines()).filter(|(_, line)| is_entry(line)) {
        let (name, value) =
            line.split_once('=').with_context(|| format!("line {number} is not NAME=VALUE"))?;
        if entries.insert(name.trim().to_owned(), Json::of(&value)).is_some() {
            bail!("line {number} gives '{name}' a second value");
        }
    }
    Ok(entries)
}

/// Stores entries through the bulk call of `collection`, and says how it went.
pub async fn import(
    api: &Client,
    collection: &str,
    noun: &str,
    entities: &[Value],
    on_existing: OnExisting,
) -> Result<Reply> {
    let mut imported = 0;
    for entities in batches(entities) {
        let action = json!({"action": "create", "entities": entities, "action_on_existence": on_existing});
        let outcome = &api.patch(&[collection]).field("actions", [action]).send().await?["create"];
        imported += outcome["success"].as_array().map_or(0, Vec::len);
        if let Some(errors) = outcome["errors"].as_array().filter(|errors| !errors.is_empty()) {
            let causes = errors.iter().map(|error| cell(&error["error"])).collect::<Vec<_>>().join("; ");
            if imported == 0 && errors.iter().all(|error| error["status_code"].as_u64() < Some(500)) {
                return Err(Failure::wrong_call(causes).into());
            }
            bail!("{} imported, but not the rest: {causes}", count(imported, noun));
        }
    }
    let skipped = entities.len() - imported;
    let aside =
        if skipped == 0 { String::new() } else { format!(", and left {skipped} that already existed") };
    Ok(Reply::text(
        &json!({"imported": imported, "skipped": skipped}),
        format!("Imported {}{aside}", count(imported, noun)),
    ))
}

/// Groups that each fit one request, and are written well within its time.
fn batches(entities: &[Value]) -> impl Iterator<Item = &[Value]> {
    let mut rest = entities;
    std::iter::from_fn(move || {
        let mut bytes = 0;
        let fits = rest.iter().take(500).take_while(|entity| {
            bytes += entity.to_string().len();
            bytes < leeward_core::limits::DOCUMENT_BYTES / 2
        });
        let length = fits.count().max(1);
        rest.split_off(..length)
    })
}

/// Writes an export that only its user can read, or prints it if the path is `-`.
pub fn export(path: &Path, text: String, number: usize, noun: &str) -> Result<Reply> {
    if path == "-" {
        return Ok(Reply::verbatim(text));
    }
    let write = || {
        let mut file = File::options().write(true).create(true).truncate(true).mode(0o600).open(path)?;
        if file.metadata()?.is_file() {
            file.set_permissions(Permissions::from_mode(0o600))?;
        }
        file.write_all(text.as_bytes())
    };
    write().with_context(|| format!("cannot write {}", path.display()))?;
    let message = format!("Exported {} to {}", count(number, noun), path.display());
    Ok(Reply::text(&json!({"exported": number, "file": path}), message))
}

/// As YAML, or else as JSON.
pub fn document(format: FileFormat, entries: &IndexMap<String, Json>) -> Result<String> {
    if format == FileFormat::Yaml {
        return Ok(serde_saphyr::to_string(&Json::of(entries).read::<Value>()?)?);
    }
    Ok(serde_json::to_string_pretty(entries)? + "\n")
}
