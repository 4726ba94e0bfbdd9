//! `leeward assets`.

use anyhow::Result;
use clap::{Args, Subcommand};
use leeward_core::json::Json;
use serde_json::Value;

use super::runs;
use crate::client::Client;
use crate::context::Context;
use crate::failure::Failure;
use crate::output::{Reply, cell};
use crate::values::json_object;

const EVENT_COLUMNS: [&str; 6] =
    ["timestamp", "name", "extra", "source_dag_id", "source_run_id", "source_task_id"];

#[derive(Subcommand)]
pub enum Command {
    /// List the assets
    List {
        /// List aliases instead
        #[arg(long)]
        alias: bool,
        /// The fields to show, with commas between them
        #[arg(long, value_delimiter = ',')]
        columns: Vec<String>,
    },
    /// Show an asset
    Details {
        #[command(flatten)]
        asset: Choice,
        /// Show an alias instead
        #[arg(long, conflicts_with = "uri")]
        alias: bool,
    },
    /// Run the DAG that produces an asset
    Materialize(Choice),
    /// Record that an asset has changed, which starts the DAGs that wait for it
    Emit {
        #[command(flatten)]
        asset: Choice,
        /// Details of the change
        #[arg(long, value_name = "JSON", value_parser = json_object)]
        extra: Option<Json>,
    },
    /// List an asset's events, latest first
    Events {
        #[command(flatten)]
        asset: Choice,
        /// Show no more than so many
        #[arg(long, default_value_t = 100)]
        limit: usize,
    },
}

#[derive(Args)]
#[group(required = true, multiple = true)]
pub struct Choice {
    /// The asset's name
    #[arg(long)]
    name: Option<String>,
    /// The asset's URI
    #[arg(long)]
    uri: Option<String>,
}

impl Command {
    pub async fn run(self, context: &Context) -> Result<Reply> {
        let api = context.client_with_dags().await?;
        match self {
            Self::List { alias, columns } => {
                let usual: &[&str] =
                    if alias { &["name", "group"] } else { &["name", "uri", "group", "extra"] };
                Reply::chosen_rows(&all(api, alias).await?, usual, &columns)
            }
            Self::Details { asset, alias } => Ok(Reply::record(&asset.find(api, alias).await?)),
            Self::Materialize(asset) => {
                let id = cell(&asset.find(api, false).await?["id"]);
                Ok(runs::rows(vec![api.post(&["assets", &id, "materialize"]).send().await?]))
            }
            Self::Emit { asset, extra } => {
                let request =
                    api.post(&["assets", "events"]).field("asset_id", &asset.find(api, false).await?["id"]);
                Ok(Reply::rows(&[request.optional_field("extra", extra).send().await?], &EVENT_COLUMNS[..3]))
            }
            Self::Events { asset, limit } => {
                let request =
                    api.get(&["assets", "events"]).query("asset_id", &asset.find(api, false).await?["id"]);
                let events =
                    request.query("order_by", "-timestamp").list_up_to("asset_events", Some(limit)).await?;
                Ok(Reply::rows(&events, &EVENT_COLUMNS))
            }
        }
    }
}

async fn all(api: &Client, aliases: bool) -> Result<Vec<Value>> {
    if aliases {
        api.get(&["assets", "aliases"]).list("asset_aliases").await
    } else {
        api.get(&["assets"]).list("assets").await
    }
}

impl Choice {
    async fn find(&self, api: &Client, is_alias: bool) -> Result<Value> {
        let fits =
            |wanted: &Option<String>, found: &Value| wanted.as_ref().is_none_or(|wanted| found == wanted);
        let mut found = all(api, is_alias).await?;
        found.retain(|asset| fits(&self.name, &asset["name"]) && fits(&self.uri, &asset["uri"]));
        let wanted = self.name.as_ref().or(self.uri.as_ref()).map_or("", String::as_str);
        let failure = match found.len() {
            1 => return Ok(found.remove(0)),
            0 => Failure::wrong_call(format!("there is no asset '{wanted}'")),
            _ => Failure::wrong_call(format!("several assets have the URI '{wanted}', so give --name")),
        };
        Err(failure.hint("`leeward assets list` shows those that exist").into())
    }
}
