//! The commands that need AWS credentials, and not a token of Leeward's.

mod deploy;
mod env;
mod worker;

use anyhow::Result;
use clap::{Args, Subcommand};
use leeward_aws::doctor::Doctor;
use leeward_aws::{Stack, sdk};
use serde_json::json;

use crate::context::Context;
use crate::output::{self, Reply};

#[derive(Subcommand)]
pub enum Command {
    /// Put the project on a stack on AWS
    Deploy {
        #[command(flatten)]
        stack: StackChoice,
        #[command(flatten)]
        deploy: deploy::Options,
    },
    /// Manage the environment variables of a stack's tasks
    Env {
        #[command(flatten)]
        stack: StackChoice,
        #[command(subcommand)]
        command: env::Command,
    },
    /// Check a stack for what would keep it from running DAGs
    Doctor {
        #[command(flatten)]
        stack: StackChoice,
        /// Send dead letters back to their queues
        #[arg(long)]
        redrive: bool,
    },
    /// Run a stack's tasks on this machine
    Worker {
        #[command(flatten)]
        stack: StackChoice,
        #[command(flatten)]
        worker: worker::Options,
    },
}

#[derive(Args)]
pub struct StackChoice {
    /// The name of the CloudFormation stack
    #[arg(long, global = true, env = "LEEWARD_STACK", default_value = "leeward")]
    stack: String,
}

impl Command {
    pub async fn run(self, context: &Context) -> Result<Reply> {
        let (Self::Deploy { stack, .. }
        | Self::Env { stack, .. }
        | Self::Doctor { stack, .. }
        | Self::Worker { stack, .. }) = &self;
        let config = sdk::load().await;
        let stack = Stack::find(&config, &stack.stack).await?;
        match self {
            Self::Deploy { deploy, .. } => deploy.run(context.project()?, &config, &stack).await,
            Self::Env { command, .. } => command.run(context, &config, &stack).await,
            Self::Doctor { redrive, .. } => doctor(&Doctor::new(&config, &stack), redrive).await,
            Self::Worker { worker, .. } => worker.run(config, stack).await,
        }
    }
}

async fn doctor(doctor: &Doctor<'_>, redrive: bool) -> Result<Reply> {
    if redrive {
        let count = doctor.redrive().await?;
        let text = format!("Sending back {}", output::count(count, "dead letter"));
        return Ok(Reply::text(&json!({"redriven": count}), text));
    }
    let findings = doctor.examine().await;
    let rows: Vec<_> = findings.iter().map(|finding| json!(finding)).collect();
    Ok(Reply::rows(&rows, &["check", "ok", "detail"]).failed_if(findings.iter().any(|finding| !finding.ok)))
}
