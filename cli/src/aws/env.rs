//! `leeward env`.

use std::collections::BTreeMap;
use std::io::{self, IsTerminal};
use std::path::PathBuf;

use anyhow::Result;
use clap::Subcommand;
use leeward_aws::Stack;
use leeward_aws::deploy::is_for_tasks;
use leeward_aws::request::{Request, WorkerClient};
use leeward_aws::sdk::SdkConfig;
use serde_json::json;

use crate::context::Context;
use crate::failure::Failure;
use crate::output::Reply;

#[derive(Subcommand)]
pub enum Command {
    /// List the names. Values are never shown
    List,
    /// Set a variable
    Set {
        name: String,
        /// Read from stdin if left out, which keeps it out of the shell's history
        #[arg(allow_hyphen_values = true)]
        value: Option<String>,
    },
    /// Delete variables
    Delete {
        #[arg(required = true)]
        names: Vec<String>,
    },
    /// Set all the variables in a file
    Import {
        /// By default, the project's .env
        file: Option<PathBuf>,
    },
}

impl Command {
    pub async fn run(self, context: &Context, config: &SdkConfig, stack: &Stack) -> Result<Reply> {
        let changes = match self {
            Self::List => BTreeMap::new(),
            Self::Set { name, value } => [(name, Some(value.map_or_else(read_value, Ok)?))].into(),
            Self::Delete { names } => names.into_iter().map(|name| (name, None)).collect(),
            Self::Import { file } => {
                let file =
                    file.map_or_else(|| context.project().map(|project| project.root.join(".env")), Ok)?;
                let found = leeward_runner::read_dotenv(&file)
                    .map_err(|error| Failure::wrong_call(format!("{error:#}")))?;
                found
                    .into_iter()
                    .filter(|(name, _)| is_for_tasks(name))
                    .map(|(name, value)| (name, Some(value)))
                    .collect()
            }
        };
        let names: Vec<String> =
            WorkerClient::new(config, stack).call(&Request::ChangeEnvironment(changes)).await?;
        Ok(Reply::rows(&names.iter().map(|name| json!({"name": name})).collect::<Vec<_>>(), &["name"]))
    }
}

fn read_value() -> Result<String> {
    if io::stdin().is_terminal() {
        let terminal = console::Term::stderr();
        terminal.write_str("Value: ")?;
        return Ok(terminal.read_secure_line()?);
    }
    Ok(io::read_to_string(io::stdin())?.trim_end_matches(['\r', '\n']).to_owned())
}
