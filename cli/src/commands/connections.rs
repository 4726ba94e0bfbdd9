//! `leeward connections`.

use std::path::PathBuf;

use anyhow::Result;
use clap::{ArgGroup, Args, Subcommand, ValueEnum};
use leeward_core::json::Json;
use leeward_engine::vault::Connection;
use serde_json::{Value, json};

use super::{Disclosure, text};
use crate::client::Request;
use crate::context::Context;
use crate::exchange::{self, FileFormat, OnExisting};
use crate::failure::Failure;
use crate::output::{Reply, pick};
use crate::prompt::Consent;

/// A Connection apart from its id, in the order of Airflow's exports.
const FIELDS: [&str; 8] =
    ["conn_type", "description", "login", "password", "host", "port", "schema", "extra"];
const DETAILS: [&str; 10] = [
    "conn_id",
    "conn_type",
    "description",
    "host",
    "schema",
    "login",
    "password",
    "port",
    "extra_dejson",
    "get_uri",
];

#[derive(Subcommand)]
pub enum Command {
    /// List the stored Connections
    List(Disclosure),
    /// Show a Connection, with its password
    Get { conn_id: String },
    /// Store a new Connection
    Add(Box<Add>),
    /// Delete a Connection
    Delete {
        conn_id: String,
        #[command(flatten)]
        consent: Consent,
    },
    /// Import Connections from a JSON, YAML or .env file, such as Airflow exports
    Import {
        /// `-` reads JSON from stdin
        file: PathBuf,
        /// Replace those that already exist
        #[arg(long)]
        overwrite: bool,
    },
    /// Export all Connections, with their passwords
    Export {
        /// `-` prints them
        file: PathBuf,
        /// By default the file's extension decides
        #[arg(long, alias = "format", value_enum, value_name = "FORMAT")]
        file_format: Option<FileFormat>,
        /// How a .env file gives each Connection; `uri` by default
        #[arg(long, value_enum, value_name = "FORMAT")]
        serialization_format: Option<Serialization>,
    },
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Serialization {
    Uri,
    Json,
}

#[derive(Args)]
#[command(group = ArgGroup::new("form").required(true).args(["conn_uri", "conn_json", "conn_type"]))]
#[command(group = ArgGroup::new("parts").multiple(true).conflicts_with_all(["conn_uri", "conn_json"]))]
pub struct Add {
    conn_id: String,
    /// The whole Connection as a URI
    #[arg(long, value_name = "URI")]
    conn_uri: Option<String>,
    /// The whole Connection as a JSON object
    #[arg(long, value_name = "JSON")]
    conn_json: Option<String>,
    /// Such as `postgres` or `http`
    #[arg(long, value_name = "TYPE")]
    conn_type: Option<String>,
    /// What it is for
    #[arg(long, value_name = "TEXT")]
    conn_description: Option<String>,
    /// The server's name or address
    #[arg(long, group = "parts", value_name = "HOST")]
    conn_host: Option<String>,
    /// The user's name
    #[arg(long, group = "parts", value_name = "LOGIN")]
    conn_login: Option<String>,
    /// The user's password
    #[arg(long, group = "parts", value_name = "PASSWORD", allow_hyphen_values = true)]
    conn_password: Option<String>,
    /// The database or schema
    #[arg(long, group = "parts", value_name = "SCHEMA")]
    conn_schema: Option<String>,
    /// The server's port
    #[arg(long, group = "parts", value_name = "PORT")]
    conn_port: Option<u16>,
    /// Further settings, as a JSON object
    #[arg(long, conflicts_with = "conn_json", value_name = "JSON")]
    conn_extra: Option<String>,
}

impl Command {
    pub async fn run(self, context: &Context) -> Result<Reply> {
        match self {
            Self::List(disclosure) => list(context, disclosure).await,
            Self::Get { conn_id } => Ok(Reply::rows(&[details(&find(context, &conn_id).await?)], &DETAILS)),
            Self::Add(add) => {
                let connection = add.connection()?;
                let (entity, request) = (entity(&connection), context.client().await?.post(&["connections"]));
                let request =
                    FIELDS.into_iter().fold(request, |request, name| request.field(name, &entity[name]));
                request.field("connection_id", &connection.conn_id).send().await?;
                Ok(Reply::text(
                    &json!({"conn_id": connection.conn_id}),
                    format!("Added the Connection {}", connection.conn_id),
                ))
            }
            Self::Delete { conn_id, consent } => {
                consent.confirm_at_terminal(&format!("This deletes the Connection {conn_id}."))?;
                context.client().await?.delete(&["connections", &conn_id]).send().await?;
                Ok(Reply::text(&json!({"conn_id": conn_id}), format!("Deleted the Connection {conn_id}")))
            }
            Self::Import { file, overwrite } => {
                let connections = exchange::read(&file, |conn_id, entry| {
                    let text = entry.read::<String>().unwrap_or_else(|_| entry.text().to_owned());
                    Ok(entity(&Connection::parse(conn_id, &text)?))
                })?;
                let on_existing = if overwrite { OnExisting::Overwrite } else { OnExisting::Skip };
                exchange::import(
                    context.client().await?,
                    "connections",
                    "Connection",
                    &connections,
                    on_existing,
                )
                .await
            }
            Self::Export { file, file_format, serialization_format } => {
                let format = file_format.unwrap_or_else(|| FileFormat::of(&file));
                if serialization_format.is_some() && format != FileFormat::Env {
                    return Err(
                        Failure::wrong_call("--serialization-format applies only to a .env file").into()
                    );
                }
                let connections = fetch(context.client().await?.get(&["export", "connections"])).await?;
                exchange::export(
                    &file,
                    exported(&connections, format, serialization_format)?,
                    connections.len(),
                    "Connection",
                )
            }
        }
    }
}

impl Add {
    fn connection(self) -> Result<Connection, Failure> {
        let whole = match (self.conn_uri, self.conn_json) {
            (Some(uri), _) => Connection::from_uri(&self.conn_id, &uri),
            (_, Some(json)) => Connection::from_json(&self.conn_id, &json),
            _ => Ok(Connection {
                conn_id: self.conn_id,
                conn_type: self.conn_type,
                host: self.conn_host,
                login: self.conn_login,
                password: self.conn_password,
                schema: self.conn_schema,
                port: self.conn_port.map(i64::from),
                ..Connection::default()
            }),
        };
        let amended = whole.and_then(|whole| {
            let (description, extra) =
                (self.conn_description.or(whole.description), self.conn_extra.or(whole.extra));
            Connection { description, extra, ..whole }.checked()
        });
        amended.map_err(|error| Failure::wrong_call(error.to_string()))
    }
}

async fn list(context: &Context, disclosure: Disclosure) -> Result<Reply> {
    let path: &[&str] = if disclosure.reveals() { &["export", "connections"] } else { &["connections"] };
    let columns = if disclosure.show_values { &DETAILS[..] } else { &DETAILS[..2] };
    let connections = fetch(context.client().await?.get(path)).await?;
    Ok(Reply::rows(
        &connections.iter().map(|each| pick(&details(each), columns)).collect::<Vec<_>>(),
        columns,
    ))
}

async fn find(context: &Context, conn_id: &str) -> Result<Connection> {
    if let Some(text) = context.task_variable(&format!("AIRFLOW_CONN_{}", conn_id.to_uppercase()))? {
        return Ok(Connection::parse(conn_id, &text)?);
    }
    let request = context.client().await?.get(&["export", "connections"]).query("connection_id", conn_id);
    let missing = || Failure::new(format!("there is no Connection '{conn_id}'"));
    Ok(fetch(request)
        .await?
        .pop()
        .ok_or_else(|| missing().hint("`leeward connections list` shows those that exist"))?)
}

async fn fetch(request: Request<'_>) -> Result<Vec<Connection>> {
    let read = |entity: Value| {
        Ok(Connection {
            conn_id: text(&entity, "connection_id").to_owned(),
            ..serde_json::from_value(entity)?
        })
    };
    request.list("connections").await?.into_iter().map(read).collect()
}

/// As the API takes it.
fn entity(connection: &Connection) -> Value {
    let mut entity = pick(&json!(connection), &FIELDS);
    entity["connection_id"] = connection.conn_id.as_str().into();
    entity["conn_type"] =
        connection.conn_type.as_deref().filter(|name| !name.is_empty()).unwrap_or("generic").into();
    entity
}

fn details(connection: &Connection) -> Value {
    let mut row = json!(connection);
    row["extra_dejson"] = connection.extra_fields().into();
    row["get_uri"] = connection.to_uri().into();
    pick(&row, &DETAILS)
}

fn exported(
    connections: &[Connection],
    format: FileFormat,
    serialization: Option<Serialization>,
) -> Result<String> {
    let fields = |connection: &Connection| pick(&json!(connection), &FIELDS);
    if format != FileFormat::Env {
        let entries = connections.iter().map(|each| (each.conn_id.clone(), Json::of(&fields(each))));
        return exchange::document(format, &entries.collect());
    }
    let line = |each: &Connection| match serialization {
        Some(Serialization::Json) => format!("{}={}\n", each.conn_id, fields(each)),
        _ => format!("{}={}\n", each.conn_id, each.to_uri()),
    };
    Ok(connections.iter().map(line).collect())
}
