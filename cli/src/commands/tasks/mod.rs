//! `leeward tasks`.

pub mod clear;
mod logs;

use anyhow::Result;
use clap::{Args, Subcommand, ValueEnum};
use leeward_core::ids::UNMAPPED;
use serde::Serialize;
use serde_json::Value;

use super::runs::{InstanceChoice, RunChoice};
use super::{rehearse, renamed, text};
use crate::client::Request;
use crate::context::Context;
use crate::failure::Failure;
use crate::output::{Reply, cell, count, pick};
use crate::prompt::Consent;
use crate::values::Moment;

const COLUMNS: [&str; 8] =
    ["dag_id", "run_id", "task_id", "map_index", "state", "try_number", "start_date", "end_date"];

#[derive(Subcommand)]
pub enum Command {
    /// List a DAG's tasks
    List { dag_id: String },
    /// Run one task, here and now, ignoring its dependencies and keeping no history
    Test(rehearse::TaskTest),
    /// Show a task's template fields, rendered for a date or as they were in a run
    Render {
        dag_id: String,
        task_id: String,
        /// A logical date, a run's id, or `latest`
        run: String,
        /// Which instance of a mapped task, in a run
        #[arg(long, value_name = "INDEX")]
        map_index: Option<i32>,
    },
    /// Print a task's state in a run
    State(InstanceChoice),
    /// List the states of all tasks in a run
    StatesForDagRun(RunChoice),
    /// Say what a task waits for
    FailedDeps(InstanceChoice),
    /// List every try of a task in a run
    Tries(InstanceChoice),
    /// Print a task's log
    Logs(logs::Logs),
    /// Print an XCom that a task pushed
    Xcom {
        #[command(flatten)]
        instance: InstanceChoice,
        /// The XCom's key
        #[arg(long, default_value = "return_value")]
        key: String,
    },
    /// Clear tasks, so that they run again
    Clear(clear::Clear),
    /// Set a task's state, which stops it if it is running
    Mark {
        #[command(flatten)]
        instance: InstanceChoice,
        #[arg(value_enum)]
        state: Outcome,
        #[command(flatten)]
        relatives: Relatives,
        #[command(flatten)]
        consent: Consent,
    },
    /// Set a task's note
    Note {
        #[command(flatten)]
        instance: InstanceChoice,
        note: String,
    },
}

#[derive(Clone, Copy, Serialize, ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Success,
    Failed,
    Skipped,
}

#[derive(Args, Clone, Copy)]
pub struct Relatives {
    /// Include all tasks upstream
    #[arg(short, long)]
    upstream: bool,
    /// Include all tasks downstream
    #[arg(short, long)]
    downstream: bool,
}

impl Relatives {
    fn add_to(self, request: Request<'_>) -> Request<'_> {
        request.field("include_upstream", self.upstream).field("include_downstream", self.downstream)
    }
}

impl Command {
    pub async fn run(self, context: &Context) -> Result<Reply> {
        match self {
            Self::List { dag_id } => {
                let request = context.client_with_dags().await?.get(&["dags", &dag_id, "tasks"]);
                let tasks = request.query("order_by", "task_id").items("tasks").await?;
                Ok(Reply::text(
                    &tasks,
                    tasks.iter().map(|task| text(task, "task_id")).collect::<Vec<_>>().join("\n"),
                ))
            }
            Self::Test(test) => test.run(context).await,
            Self::Render { dag_id, task_id, run, map_index } => {
                render(
                    context,
                    InstanceChoice { dag_id, task_id, run, map_index: map_index.unwrap_or(UNMAPPED) },
                )
                .await
            }
            Self::State(instance) => {
                let instance = instance.find(context).await?.get(context.client().await?).await?;
                Ok(Reply::text(&pick(&instance, &["state"]), instance["state"].as_str().unwrap_or("None")))
            }
            Self::StatesForDagRun(run) => {
                let run = run.find(context).await?;
                Ok(rows(
                    context.client().await?.get(&run.path(&["taskInstances"])).list("task_instances").await?,
                ))
            }
            Self::FailedDeps(instance) => {
                let instance = instance.find(context).await?;
                let request = context.client().await?.get(&instance.path(&["dependencies"]));
                let unmet = request.query("map_index", instance.mapped_index()).items("dependencies").await?;
                Ok(Reply::rows(&unmet, &["name", "reason"]))
            }
            Self::Tries(instance) => {
                let instance = instance.find(context).await?;
                let request = context.client().await?.get(&instance.path(&["tries"]));
                Ok(rows(request.query("map_index", instance.mapped_index()).items("task_instances").await?))
            }
            Self::Logs(logs) => logs.run(context).await,
            Self::Xcom { instance, key } => {
                #[derive(serde::Deserialize)]
                struct Entry {
                    value: leeward_core::json::Json,
                }
                let instance = instance.find(context).await?;
                let request = context.client().await?.get(&instance.path(&["xcomEntries", &key]));
                let response = request.query("map_index", instance.map_index).raw("application/json").await?;
                let Entry { value } = serde_json::from_slice(response.body())?;
                Ok(Reply::text(&value, value.text()))
            }
            Self::Clear(clear) => clear.run(context).await,
            Self::Mark { instance, state, relatives, consent } => {
                let (instance, api) = (instance.find(context).await?, context.client().await?);
                let request = |rest| {
                    let request = api.patch(&instance.path(rest)).query("map_index", instance.mapped_index());
                    relatives.add_to(request).field("new_state", state)
                };
                if !consent.yes {
                    let affected = request(&["dry_run"]).items("task_instances").await?;
                    consent.confirm(&format!(
                        "{}\nThis overrides the state of {}.",
                        sample(&affected),
                        count(affected.len(), "task")
                    ))?;
                }
                Ok(rows(request(&[]).items("task_instances").await?))
            }
            Self::Note { instance, note } => {
                let instance = instance.find(context).await?;
                let request = context
                    .client()
                    .await?
                    .patch(&instance.path(&[]))
                    .query("map_index", instance.mapped_index());
                let changed = request.field("note", note).items("task_instances").await?;
                Ok(Reply::text(&changed, format!("Set the note of {}", instance.task_id)))
            }
        }
    }
}

pub fn rows(instances: Vec<Value>) -> Reply {
    Reply::rows(&renamed(instances, "dag_run_id", "run_id"), &COLUMNS)
}

/// The first few, to show before asking for confirmation.
fn sample(instances: &[Value]) -> String {
    let line = |each: &Value| {
        let index = each["map_index"].as_u64().map(|index| format!("[{index}]")).unwrap_or_default();
        format!(
            "  {}{index} in {} of {}",
            cell(&each["task_id"]),
            cell(&each["dag_run_id"]),
            cell(&each["dag_id"])
        )
    };
    let rest = (instances.len() > 20).then(|| format!("  and {} more", instances.len() - 20));
    instances.iter().take(20).map(line).chain(rest).collect::<Vec<_>>().join("\n")
}

async fn render(context: &Context, choice: InstanceChoice) -> Result<Reply> {
    let api = context.client_with_dags().await?;
    let fields = match choice.run.parse::<Moment>() {
        Ok(date) if choice.map_index < 0 => {
            let request = api.get(&["dags", &choice.dag_id, "tasks", &choice.task_id, "render"]);
            request.query("logical_date", date.resolve(context)?).send().await?
        }
        _ => {
            let mut instance = choice.find(context).await?.get(api).await?;
            if instance["start_date"].is_null() {
                return Err(Failure::wrong_call("that task has not run yet")
                    .hint("give a date in place of the run")
                    .into());
            }
            instance["rendered_fields"].take()
        }
    };
    let section = |(name, value): (&String, &Value)| {
        format!("# {name}\n{}", value.as_str().map_or_else(|| value.to_string(), str::to_owned))
    };
    let sections: Vec<_> = fields.as_object().into_iter().flatten().map(section).collect();
    Ok(Reply::text(&fields, sections.join("\n\n")))
}
