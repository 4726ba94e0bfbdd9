//! `leeward variables`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Subcommand;
use indexmap::IndexMap;
use leeward_core::json::Json;
use leeward_engine::vault::masking::{MASK, python_json};
use serde_json::{Value, json};

use super::{Disclosure, text};
use crate::client::Client;
use crate::context::Context;
use crate::exchange::{self, FileFormat, OnExisting};
use crate::failure::Failure;
use crate::output::{Reply, pick};
use crate::prompt::Consent;

#[derive(Subcommand)]
pub enum Command {
    /// List the stored Variables
    List(Disclosure),
    /// Print a Variable's value
    Get {
        key: String,
        /// Fail unless the value is JSON
        #[arg(short, long)]
        json: bool,
        /// What to print if there is no such Variable
        #[arg(short, long, value_name = "VALUE")]
        default: Option<String>,
    },
    /// Create or change a Variable
    Set {
        key: String,
        #[arg(allow_negative_numbers = true)]
        value: String,
        /// What it is for
        #[arg(long)]
        description: Option<String>,
        /// Store the value as a JSON string, as Airflow does
        #[arg(short, long)]
        json: bool,
    },
    /// Delete a Variable
    Delete {
        key: String,
        #[command(flatten)]
        consent: Consent,
    },
    /// Import Variables from a JSON, YAML or .env file, such as Airflow exports
    Import {
        /// `-` reads JSON from stdin
        file: PathBuf,
        /// What to do with a key that already exists
        #[arg(short, long, value_enum, default_value = "overwrite", value_name = "ACTION")]
        action_on_existing_key: OnExisting,
    },
    /// Export all Variables, with their values, as JSON or YAML
    Export {
        /// `-` prints JSON
        file: PathBuf,
    },
}

impl Command {
    pub async fn run(self, context: &Context) -> Result<Reply> {
        match self {
            Self::List(disclosure) => list(context, disclosure).await,
            Self::Get { key, json, default } => get(context, &key, json, default).await,
            Self::Set { key, value, description, json } => {
                let value = if json { python_json(&value.into()) } else { value };
                set(context.client().await?, &key, value, description).await?;
                Ok(Reply::text(&json!({"key": key}), format!("Set the Variable {key}")))
            }
            Self::Delete { key, consent } => {
                consent.confirm_at_terminal(&format!("This deletes the Variable {key}."))?;
                context.client().await?.delete(&["variables", &key]).send().await?;
                Ok(Reply::text(&json!({"key": key}), format!("Deleted the Variable {key}")))
            }
            Self::Import { file, action_on_existing_key } => {
                let variables = exchange::read(&file, imported)?;
                exchange::import(
                    context.client().await?,
                    "variables",
                    "Variable",
                    &variables,
                    action_on_existing_key,
                )
                .await
            }
            Self::Export { file } => {
                if FileFormat::of(&file) == FileFormat::Env {
                    return Err(Failure::wrong_call(
                        "Variables are exported as JSON or YAML, not as a .env file",
                    )
                    .into());
                }
                let variables =
                    context.client().await?.get(&["export", "variables"]).list("variables").await?;
                let entries =
                    variables.iter().map(|each| (text(each, "key").to_owned(), exported(each))).collect();
                exchange::export(
                    &file,
                    exchange::document(FileFormat::of(&file), &entries)?,
                    variables.len(),
                    "Variable",
                )
            }
        }
    }
}

pub async fn set(api: &Client, key: &str, value: String, description: Option<String>) -> Result<()> {
    let exists = api.get(&["variables", key]).find().await?.is_some();
    let request = if exists { api.patch(&["variables", key]) } else { api.post(&["variables"]) };
    request
        .field("key", key)
        .field("value", value)
        .optional_field("description", description)
        .send()
        .await
        .map(drop)
}

async fn list(context: &Context, disclosure: Disclosure) -> Result<Reply> {
    let path: &[&str] = if disclosure.reveals() { &["export", "variables"] } else { &["variables"] };
    let mut rows = context.client().await?.get(path).list("variables").await?;
    let columns: &[&str] = if disclosure.show_values { &["key", "val"] } else { &["key"] };
    for row in &mut rows {
        row["val"] = if disclosure.reveals() { row["value"].take() } else { MASK.into() };
        *row = pick(row, columns);
    }
    Ok(Reply::rows(&rows, columns))
}

async fn get(context: &Context, key: &str, is_json: bool, default: Option<String>) -> Result<Reply> {
    let mut value = context.task_variable(&format!("AIRFLOW_VAR_{}", key.to_uppercase()))?;
    if value.is_none() {
        let stored = context.client().await?.get(&["export", "variables"]).query("variable_key", key);
        value = stored.items("variables").await?.first().map(|variable| text(variable, "value").to_owned());
    }
    let missing = || {
        Failure::new(format!("there is no Variable '{key}'"))
            .hint("`leeward variables list` shows those that exist")
    };
    let value = value.or(default).ok_or_else(missing)?;
    if !is_json {
        return Ok(Reply::text(&value, &value));
    }
    let parsed = Json::parse(&value)
        .map_err(|error| Failure::new(format!("the Variable '{key}' is not JSON: {error}")))?;
    Ok(Reply::text(&parsed, parsed.read::<String>().unwrap_or(value)))
}

/// In an export, a Variable with a description is an object of the two.
fn described(entry: &Json) -> Option<(Json, Option<String>)> {
    let mut fields: IndexMap<String, Json> = entry.read().ok()?;
    let value = fields.swap_remove("value")?;
    let description = fields.swap_remove("description").unwrap_or_default().read().ok()?;
    fields.is_empty().then_some((value, description))
}

fn imported(key: &str, entry: &Json) -> Result<Value> {
    let (value, description) = described(entry).unwrap_or_else(|| (entry.clone(), None));
    let value = value.read::<String>().or_else(|_| dumps(&value))?;
    Ok(json!({"key": key, "value": value, "description": description}))
}

fn exported(variable: &Value) -> Json {
    #[derive(serde::Serialize)]
    struct Described<'a> {
        value: &'a Json,
        description: &'a Value,
    }
    let stored = text(variable, "value");
    // A value is shown as structure only if importing that gives the very same text.
    let survives = |json: &Json| {
        !stored.starts_with('"')
            && json
                .read::<Value>()
                .and_then(|parsed| dumps(&Json::of(&parsed)))
                .is_ok_and(|again| again == stored)
    };
    let value = Json::parse(stored).ok().filter(survives).unwrap_or_else(|| Json::of(&stored));
    let has_value_field =
        value.read::<IndexMap<String, Json>>().is_ok_and(|fields| fields.contains_key("value"));
    if has_value_field || !variable["description"].is_null() {
        return Json::of(&Described { value: &value, description: &variable["description"] });
    }
    value
}

/// What Python's `json.dumps` gives, with every digit of a number kept.
fn dumps(json: &Json) -> serde_json::Result<String> {
    Ok(match json.text().as_bytes()[0] {
        b'[' => format!(
            "[{}]",
            json.read::<Vec<Json>>()?.iter().map(dumps).collect::<Result<Vec<_>, _>>()?.join(", ")
        ),
        b'{' => {
            let field = |(name, value): (String, Json)| {
                Ok(format!("{}: {}", python_json(&name.into()), dumps(&value)?))
            };
            let fields = json.read::<IndexMap<String, Json>>()?.into_iter().map(field);
            format!("{{{}}}", fields.collect::<serde_json::Result<Vec<_>>>()?.join(", "))
        }
        b'"' => python_json(&json.read()?),
        _ => json.text().to_owned(),
    })
}
