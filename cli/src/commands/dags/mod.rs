//! `leeward dags`.

mod dot;
mod pause;
mod trigger;

use std::path::PathBuf;

use anyhow::{Context as _, Result};
use clap::{Args, Subcommand};
use leeward_core::state::RunState;
use serde_json::{Value, json};

use super::runs::{self, CodeChoice, RunChoice};
use super::tasks::clear::{Clearing, StateFilter};
use super::{backfill, rehearse, text};
use crate::context::Context;
use crate::output::{Reply, count, pick};
use crate::prompt::Consent;
use crate::values::{self, DateRange, Moment};

const EXECUTION_COLUMNS: [&str; 5] =
    ["logical_date", "data_interval_start", "data_interval_end", "run_after", "run_id"];

#[derive(Subcommand)]
pub enum Command {
    /// List the DAGs
    List {
        /// The fields to show, with commas between them
        #[arg(long, value_delimiter = ',')]
        columns: Vec<String>,
        #[command(flatten)]
        source: Source,
    },
    /// List the files that failed to load; the exit status is 1 if there are any
    ListImportErrors(Source),
    /// Show a DAG's settings
    Details { dag_id: String },
    /// Print a DAG's graph in Graphviz's DOT language
    Show {
        dag_id: String,
        /// Write it to a file; any extension but `.dot` or `.gv` needs Graphviz
        #[arg(short, long, value_name = "FILE")]
        save: Option<PathBuf>,
    },
    /// List the versions of a DAG
    Versions { dag_id: String },
    /// Show the next scheduled runs
    NextExecution {
        dag_id: String,
        /// How many to show
        #[arg(short, long, default_value_t = 1, value_name = "N")]
        num_executions: u32,
        /// Show what the DAG would get with no history, were it this time
        #[arg(long, value_name = "TIME")]
        as_of: Option<Moment>,
        /// Show only this field
        #[arg(long, value_parser = EXECUTION_COLUMNS)]
        field: Option<String>,
        /// It is a table already
        #[arg(long, hide = true)]
        table: bool,
    },
    /// Run a DAG once, here and now, keeping no history
    Test(rehearse::DagTest),
    /// Start a run
    Trigger(trigger::Trigger),
    /// Stop a DAG's runs and tasks from starting
    Pause(pause::Selection),
    /// Let a DAG run, after showing how many runs that starts
    Unpause {
        #[command(flatten)]
        selection: pause::Selection,
        /// Only show how many runs would start
        #[arg(long)]
        dry_run: bool,
    },
    /// List runs, latest first
    ListRuns(ListRuns),
    /// Print a run's state
    State(RunChoice),
    /// Clear whole runs, so that they run again
    Clear {
        dag_id: String,
        /// The run to clear; or give a range of dates
        #[arg(long, required_unless_present_any = ["start_date", "end_date"], conflicts_with_all = ["start_date", "end_date"])]
        run_id: Option<String>,
        #[command(flatten)]
        range: DateRange,
        #[command(flatten)]
        states: StateFilter,
        #[command(flatten)]
        code: CodeChoice,
        #[command(flatten)]
        consent: Consent,
    },
    /// Backfill a range of dates and wait for the end, as in Airflow 2
    Backfill(backfill::Attended),
    /// Delete a DAG's whole history
    Delete {
        dag_id: String,
        #[command(flatten)]
        consent: Consent,
    },
    /// Load the DAG files that have changed, and return when that is done
    Reserialize,
}

#[derive(Args)]
pub struct Source {
    /// Use the project here, even if LEEWARD_URL is set
    #[arg(short, long)]
    local: bool,
}

#[derive(Args)]
pub struct ListRuns {
    /// By default, all DAGs
    dag_id: Option<String>,
    /// The same, as Airflow 2 takes it
    #[arg(short = 'd', long = "dag-id", conflicts_with = "dag_id", value_name = "DAG_ID")]
    named_dag_id: Option<String>,
    /// Only runs in this state: queued, running, success or failed
    #[arg(long)]
    state: Option<RunState>,
    /// Leave out the runs of backfills
    #[arg(long)]
    no_backfill: bool,
    #[command(flatten)]
    range: DateRange,
    /// Show no more than so many
    #[arg(long)]
    limit: Option<usize>,
}

impl Command {
    pub fn is_local(&self) -> bool {
        matches!(self, Self::List { source, .. } | Self::ListImportErrors(source) if source.local)
    }

    pub async fn run(self, context: &Context) -> Result<Reply> {
        match self {
            Self::List { columns, .. } => list(context, &columns).await,
            Self::ListImportErrors(_) => {
                let errors =
                    context.client_with_dags().await?.get(&["importErrors"]).list("import_errors").await?;
                let row =
                    |error: &Value| json!({"filepath": error["filename"], "error": error["stack_trace"]});
                let rows: Vec<_> = errors.iter().map(row).collect();
                Ok(Reply::rows(&rows, &["filepath", "error"]).failed_if(!rows.is_empty()))
            }
            Self::Details { dag_id } => Ok(Reply::record(
                &context.client_with_dags().await?.get(&["dags", &dag_id, "details"]).send().await?,
            )),
            Self::Show { dag_id, save } => {
                let tasks =
                    context.client_with_dags().await?.get(&["dags", &dag_id, "tasks"]).items("tasks").await?;
                let graph = dot::graph(&dag_id, &tasks);
                let Some(path) = save else { return Ok(Reply::text(&graph, &graph)) };
                dot::save(&graph, &path).with_context(|| format!("cannot write {}", path.display()))?;
                Ok(Reply::text(&json!({"file": path}), format!("Saved {}", path.display())))
            }
            Self::Versions { dag_id } => {
                let versions = context.client_with_dags().await?.get(&["dags", &dag_id, "dagVersions"]);
                Ok(Reply::rows(&versions.list("dag_versions").await?, &["version_number", "created_at"]))
            }
            Self::NextExecution { dag_id, num_executions, as_of, field, .. } => {
                let as_of = values::resolve(as_of, context)?;
                let request = context.client_with_dags().await?.get(&["dags", &dag_id, "nextExecutions"]);
                let executions =
                    request.query("count", num_executions).query("as_of", as_of).items("executions").await?;
                let rows: Vec<_> = executions.iter().map(|each| pick(each, &EXECUTION_COLUMNS)).collect();
                Reply::chosen_rows(&rows, &EXECUTION_COLUMNS, field.as_slice())
            }
            Self::Test(test) => test.run(context).await,
            Self::Trigger(trigger) => trigger.run(context).await,
            Self::Pause(selection) => selection.pause(context).await,
            Self::Unpause { selection, dry_run } => selection.unpause(context, dry_run).await,
            Self::ListRuns(list) => list.run(context).await,
            Self::State(run) => {
                let run = run.find(context).await?.fields;
                Ok(Reply::text(&pick(&run, &["state", "conf"]), text(&run, "state")))
            }
            Self::Clear { dag_id, run_id, range, states, code, consent } => {
                Clearing { run: run_id, range, states, code, consent }.clear_runs(context, &dag_id).await
            }
            Self::Backfill(backfill) => backfill.run(context).await,
            Self::Delete { dag_id, consent } => {
                let api = context.client_with_dags().await?;
                let runs = api.get(&["dags", &dag_id, "dagRuns"]).count().await?;
                consent.confirm(&format!(
                    "This deletes {dag_id} and its {}, with all logs.",
                    count(runs, "run")
                ))?;
                api.delete(&["dags", &dag_id]).send().await?;
                context.forget_loading().await?;
                Ok(Reply::text(&json!({"dag_id": dag_id, "runs": runs}), format!("Deleted {dag_id}")))
            }
            Self::Reserialize => {
                let dags = context.reload().await?.get(&["dags"]).count().await?;
                Ok(Reply::text(&json!({"dags": dags}), format!("Loaded {}", count(dags, "DAG"))))
            }
        }
    }
}

async fn list(context: &Context, columns: &[String]) -> Result<Reply> {
    let api = context.client_with_dags().await?;
    let dags = api.get(&["dags"]).query("order_by", "dag_id").list("dags").await?;
    let broken = api.get(&["importErrors"]).count().await?;
    if broken > 0 {
        let files = count(broken, "file");
        crate::output::tell(format!(
            "warning: {files} failed to load: see `leeward dags list-import-errors`"
        ));
    }
    Reply::chosen_rows(&dags, &["dag_id", "fileloc", "owners", "is_paused", "timetable_summary"], columns)
}

impl ListRuns {
    async fn run(self, context: &Context) -> Result<Reply> {
        let (start, end) = self.range.resolve(context)?;
        let dag_id = self.dag_id.or(self.named_dag_id);
        let mut request =
            context.client_with_dags().await?.get(&["dags", dag_id.as_deref().unwrap_or("~"), "dagRuns"]);
        if self.no_backfill {
            request = ["manual", "scheduled", "asset_triggered"]
                .iter()
                .fold(request, |request, kind| request.query("run_type", kind));
        }
        let request = request
            .query("order_by", "-run_after")
            .query("state", self.state)
            .query("logical_date_gte", start)
            .query("logical_date_lte", end);
        Ok(runs::rows(request.list_up_to("dag_runs", self.limit).await?))
    }
}
