//! `leeward tokens`.

use std::time::Duration;

use anyhow::Result;
use chrono::{TimeDelta, Utc};
use clap::Subcommand;
use serde_json::json;

use super::text;
use crate::context::Context;
use crate::failure::Failure;
use crate::output::Reply;
use crate::prompt::Consent;

#[derive(Subcommand)]
pub enum Command {
    /// List the API tokens
    List,
    /// Create an API token, and print it this once
    Create {
        /// What it is for
        name: String,
        /// The user whom it acts as
        #[arg(short, long, value_name = "NAME")]
        username: Option<String>,
        /// Let it do nothing but trigger this DAG
        #[arg(long)]
        dag_id: Option<String>,
        /// How long it lasts, as in `90d`; by default until it is revoked
        #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
        expires_in: Option<Duration>,
    },
    /// Revoke an API token
    Revoke {
        id: String,
        #[command(flatten)]
        consent: Consent,
    },
}

impl Command {
    pub async fn run(self, context: &Context) -> Result<Reply> {
        match self {
            Self::List => {
                let tokens = context.client().await?.get(&["tokens"]).list("tokens").await?;
                Ok(Reply::rows(&tokens, &["id", "name", "username", "dag_id", "created_at", "expires_at"]))
            }
            Self::Create { name, username, dag_id, expires_in } => {
                let end = |span| Utc::now().checked_add_signed(TimeDelta::from_std(span).ok()?);
                let expires_at =
                    expires_in.map(|span| end(span).ok_or(Failure::wrong_call("--expires-in is too long")));
                // On this machine the command signs in as nobody in particular.
                let username = username.or((!context.is_remote()).then(|| "admin".to_owned()));
                let request = context.client().await?.post(&["tokens"]).field("name", name);
                let request = request
                    .optional_field("username", username)
                    .optional_field("dag_id", dag_id)
                    .optional_field("expires_at", expires_at.transpose()?);
                let token = request.send().await?;
                Ok(Reply::text(&token, text(&token, "token")))
            }
            Self::Revoke { id, consent } => {
                consent.confirm_at_terminal(&format!("This revokes the token {id}."))?;
                context.client().await?.delete(&["tokens", &id]).send().await?;
                Ok(Reply::text(&json!({"id": id}), format!("Revoked the token {id}")))
            }
        }
    }
}
