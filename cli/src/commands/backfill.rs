//! `leeward backfill`.

use std::time::Duration;

use anyhow::Result;
use clap::{Args, Subcommand, ValueEnum};
use indicatif::{ProgressBar, ProgressStyle};
use leeward_core::json::Json;
use serde::Serialize;
use serde_json::Value;

use super::text;
use crate::client::Client;
use crate::context::Context;
use crate::output::{Reply, cell, tell};
use crate::prompt::Consent;
use crate::values::{DateRange, Moment, json_object};

const COLUMNS: [&str; 7] =
    ["id", "dag_id", "from_date", "to_date", "reprocess_behavior", "is_paused", "completed_at"];

#[derive(Subcommand)]
pub enum Command {
    /// Create runs for a range of dates
    Create(Create),
    /// List a DAG's backfills
    List {
        /// Whose backfills
        #[arg(long)]
        dag_id: String,
    },
    /// Show a backfill's progress until it ends; the exit status is 1 if a run failed
    Wait { id: u64 },
    /// Start no more of a backfill's runs for now
    Pause { id: u64 },
    /// Let a paused backfill go on
    Unpause { id: u64 },
    /// Drop the runs that a backfill has not started
    Cancel {
        id: u64,
        #[command(flatten)]
        consent: Consent,
    },
}

#[derive(Args)]
pub struct Create {
    /// The DAG to backfill
    #[arg(long)]
    dag_id: String,
    /// The first logical date
    #[arg(long, value_name = "DATE")]
    from_date: Moment,
    /// The last logical date
    #[arg(long, value_name = "DATE")]
    to_date: Moment,
    /// Each run's `conf`
    #[arg(long, value_name = "JSON", value_parser = json_object)]
    dag_run_conf: Option<Json>,
    /// Start from the latest date
    #[arg(long)]
    run_backwards: bool,
    /// How many of its runs may be active at once
    #[arg(long, value_name = "N")]
    max_active_runs: Option<u32>,
    /// Which dates that already have a run are run again
    #[arg(long, value_enum, default_value = "none", value_name = "WHICH")]
    reprocess_behavior: Reprocess,
    /// A backfill always does
    #[arg(long, hide = true)]
    run_on_latest_version: bool,
    /// Only list the dates that would get a run
    #[arg(long)]
    dry_run: bool,
    /// Show the progress until it ends; the exit status is 1 if a run failed
    #[arg(short, long, conflicts_with = "dry_run")]
    wait: bool,
}

#[derive(Clone, Copy, Serialize, ValueEnum)]
#[serde(rename_all = "snake_case")]
enum Reprocess {
    None,
    Failed,
    Completed,
}

/// Airflow 2's way of asking.
#[derive(Args)]
pub struct Attended {
    dag_id: String,
    /// The first logical date
    #[arg(short, long, value_name = "DATE")]
    start_date: Moment,
    /// The last logical date; by default the first
    #[arg(short, long, value_name = "DATE")]
    end_date: Option<Moment>,
    /// Each run's `conf`
    #[arg(short, long, value_name = "JSON", value_parser = json_object)]
    conf: Option<Json>,
    /// Start from the latest date
    #[arg(short = 'B', long)]
    run_backwards: bool,
    /// Run again the dates that already have a run
    #[arg(long)]
    reset_dagruns: bool,
    /// Only list the dates that would get a run
    #[arg(short = 'n', long)]
    dry_run: bool,
    #[command(flatten)]
    consent: Consent,
}

impl Command {
    pub async fn run(self, context: &Context) -> Result<Reply> {
        let api = context.client_with_dags().await?;
        let steer = async |id: u64, action| {
            Ok(rows(&[api.put(&["backfills", &id.to_string(), action]).send().await?]))
        };
        match self {
            Self::Create(create) => create.run(context).await,
            Self::List { dag_id } => {
                Ok(rows(&api.get(&["backfills"]).query("dag_id", dag_id).list("backfills").await?))
            }
            Self::Wait { id } => wait(api, &id.to_string()).await,
            Self::Pause { id } => steer(id, "pause").await,
            Self::Unpause { id } => steer(id, "unpause").await,
            Self::Cancel { id, consent } => {
                consent.confirm(&format!("This cancels the runs that backfill {id} has not started."))?;
                steer(id, "cancel").await
            }
        }
    }
}

impl Create {
    async fn run(self, context: &Context) -> Result<Reply> {
        let (from, to) =
            DateRange { start_date: Some(self.from_date), end_date: Some(self.to_date) }.resolve(context)?;
        let (api, dag_id) = (context.client_with_dags().await?, &self.dag_id);
        let request = api
            .post(if self.dry_run { &["backfills", "dry_run"] } else { &["backfills"] })
            .field("dag_id", dag_id)
            .field("from_date", from)
            .field("to_date", to)
            .field("run_backwards", self.run_backwards)
            .field("reprocess_behavior", self.reprocess_behavior)
            .optional_field("run_on_latest_version", self.run_on_latest_version.then_some(true))
            .optional_field("dag_run_conf", self.dag_run_conf)
            .optional_field("max_active_runs", self.max_active_runs);
        if self.dry_run {
            return Ok(Reply::rows(&request.items("backfills").await?, &["logical_date"]));
        }
        if self.wait {
            api.require_server()?;
        }
        let backfill = request.send().await?;
        if self.wait { wait(api, &cell(&backfill["id"])).await } else { Ok(rows(&[backfill])) }
    }
}

impl Attended {
    pub async fn run(self, context: &Context) -> Result<Reply> {
        if self.reset_dagruns && !self.dry_run {
            self.consent.confirm("This discards the results of the runs already in that range.")?;
        }
        let create = Create {
            dag_id: self.dag_id,
            from_date: self.start_date,
            to_date: self.end_date.unwrap_or(self.start_date),
            dag_run_conf: self.conf,
            run_backwards: self.run_backwards,
            max_active_runs: None,
            reprocess_behavior: if self.reset_dagruns { Reprocess::Completed } else { Reprocess::None },
            run_on_latest_version: false,
            dry_run: self.dry_run,
            wait: true,
        };
        create.run(context).await
    }
}

fn rows(backfills: &[Value]) -> Reply {
    Reply::rows(backfills, &COLUMNS)
}

async fn wait(api: &Client, id: &str) -> Result<Reply> {
    let style = ProgressStyle::with_template("{bar:40} {pos}/{len} runs, {msg}, about {eta} left")?;
    let bar = ProgressBar::new(0).with_style(style);
    let mut pause = Duration::from_millis(50);
    loop {
        let mut backfill = api.get(&["backfills", id]).send().await?;
        let progress = api.get(&["backfills", id, "progress"]).send().await?;
        let [total, succeeded, failed] =
            ["total", "success", "failed"].map(|name| progress[name].as_u64().unwrap_or_default());
        bar.set_length(total);
        bar.set_position(succeeded + failed);
        bar.set_message(format!(
            "{failed} failed{}",
            if backfill["is_paused"] == true { ", paused" } else { "" }
        ));
        if !backfill["completed_at"].is_null() {
            bar.finish_and_clear();
            tell(format!(
                "Of {total} runs of {}, {succeeded} succeeded and {failed} failed",
                text(&backfill, "dag_id")
            ));
            let was_cancelled = progress["cancelled"] == true;
            backfill["progress"] = progress;
            return Ok(rows(&[backfill]).failed_if(failed > 0 || was_cancelled));
        }
        api.require_server()?;
        tokio::time::sleep(pause).await;
        pause = (pause * 2).min(Duration::from_secs(1));
    }
}
