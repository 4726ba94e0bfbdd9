//! `leeward pools`.

use std::path::PathBuf;
use std::str::FromStr;

use anyhow::{Result, anyhow};
use clap::Subcommand;
use leeward_core::json::Json;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::text;
use crate::context::Context;
use crate::exchange::{self, FileFormat, OnExisting};
use crate::failure::Failure;
use crate::output::{Reply, tell};
use crate::prompt::Consent;

const COLUMNS: [&str; 6] = ["pool", "slots", "description", "rate", "occupied_slots", "scheduled_slots"];

const DEFERRED: &str = "in Leeward a deferred task holds no slot";

#[derive(Subcommand)]
pub enum Command {
    /// List the pools
    List,
    /// Show a pool
    Get { pool: String },
    /// Create or change a pool
    Set {
        pool: String,
        /// -1 for no limit
        #[arg(allow_negative_numbers = true)]
        slots: i64,
        description: Option<String>,
        /// Refused, since a waiting task never holds a slot
        #[arg(long, hide = true)]
        include_deferred: bool,
        /// Limit starts too, as in `10/s`, `100/min` or `5/30s`
        #[arg(long)]
        rate: Option<Rate>,
        /// Take the pool's rate away
        #[arg(long, conflicts_with = "rate")]
        no_rate: bool,
    },
    /// Delete a pool
    Delete {
        pool: String,
        #[command(flatten)]
        consent: Consent,
    },
    /// Import pools from a JSON or YAML file, such as Airflow exports
    Import {
        /// `-` reads JSON from stdin
        file: PathBuf,
    },
    /// Export all pools as JSON or YAML
    Export {
        /// `-` prints JSON
        file: PathBuf,
    },
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Rate {
    starts: u32,
    seconds: f64,
}

impl FromStr for Rate {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = || {
            let (starts, period) = text.split_once('/')?;
            let period = humantime::parse_duration(period)
                .or_else(|_| humantime::parse_duration(&format!("1{period}")));
            Some(Self { starts: starts.trim().parse().ok()?, seconds: period.ok()?.as_secs_f64() })
        };
        parse().ok_or("it is not a rate such as 10/s, 100/min or 5/30s")
    }
}

/// A pool apart from its name, as an export has it.
#[derive(Serialize, Deserialize)]
struct Settings {
    slots: i64,
    description: Option<String>,
    #[serde(default)]
    include_deferred: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    rate: Option<Rate>,
}

impl Command {
    pub async fn run(self, context: &Context) -> Result<Reply> {
        match self {
            Self::List => Ok(rows(context.client().await?.get(&["pools"]).list("pools").await?)),
            Self::Get { pool } => {
                Ok(rows(vec![context.client().await?.get(&["pools", &pool]).send().await?]))
            }
            Self::Set { include_deferred: true, .. } => {
                Err(Failure::wrong_call(format!("--include-deferred is not supported: {DEFERRED}")).into())
            }
            Self::Set { pool, slots, description, rate, no_rate, .. } => {
                let api = context.client().await?;
                let request = match api.get(&["pools", &pool]).find().await? {
                    Some(_) => api.patch(&["pools", &pool]).field("pool", &pool),
                    None => api.post(&["pools"]).field("name", &pool),
                };
                let request = request
                    .field("slots", slots)
                    .optional_field("rate", (no_rate || rate.is_some()).then_some(rate));
                Ok(rows(vec![request.optional_field("description", description).send().await?]))
            }
            Self::Delete { pool, consent } => {
                consent.confirm_at_terminal(&format!("This deletes the pool {pool}."))?;
                context.client().await?.delete(&["pools", &pool]).send().await?;
                Ok(Reply::text(&json!({"pool": pool}), format!("Deleted the pool {pool}")))
            }
            Self::Import { file } => {
                let pools = exchange::read(&file, |name, entry| {
                    let settings = serde_json::from_value::<Settings>(entry.read()?);
                    let mut pool =
                        json!(settings.map_err(|error| anyhow!("the pool '{name}' is invalid: {error}"))?);
                    if std::mem::replace(&mut pool["include_deferred"], false.into()) == true {
                        tell(format!("warning: the pool '{name}' loses include_deferred: {DEFERRED}"));
                    }
                    pool["name"] = name.into();
                    Ok(pool)
                })?;
                exchange::import(context.client().await?, "pools", "pool", &pools, OnExisting::Overwrite)
                    .await
            }
            Self::Export { file } => {
                let pools = context.client().await?.get(&["pools"]).list("pools").await?;
                let entry = |pool: &Value| {
                    Ok((text(pool, "name").to_owned(), Json::of(&Settings::deserialize(pool)?)))
                };
                let entries = pools.iter().map(entry).collect::<Result<_>>()?;
                exchange::export(
                    &file,
                    exchange::document(FileFormat::of(&file), &entries)?,
                    pools.len(),
                    "pool",
                )
            }
        }
    }
}

fn rows(pools: Vec<Value>) -> Reply {
    Reply::rows(&super::renamed(pools, "name", "pool"), &COLUMNS)
}
