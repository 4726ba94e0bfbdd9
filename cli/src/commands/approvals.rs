//! `leeward approvals`.

use anyhow::Result;
use clap::Subcommand;
use leeward_core::json::Json;

use super::runs::InstanceChoice;
use crate::context::Context;
use crate::output::Reply;
use crate::values::json_object;

#[derive(Subcommand)]
pub enum Command {
    /// List the questions that wait for a person
    List {
        /// Only those of this DAG
        dag_id: Option<String>,
    },
    /// Answer a task's question
    Answer {
        #[command(flatten)]
        instance: InstanceChoice,
        /// The chosen option, such as `Approve`, or several
        #[arg(required = true)]
        options: Vec<String>,
        /// Values for the question's params
        #[arg(long, value_name = "JSON", value_parser = json_object)]
        params: Option<Json>,
    },
}

impl Command {
    pub async fn run(self, context: &Context) -> Result<Reply> {
        let api = context.client().await?;
        match self {
            Self::List { dag_id } => {
                let request =
                    api.get(&["dags", dag_id.as_deref().unwrap_or("~"), "dagRuns", "~", "hitlDetails"]);
                let mut rows = request.query("response_received", false).list("hitl_details").await?;
                for row in &mut rows {
                    let instance = row["task_instance"].clone();
                    row["run_id"] = instance["dag_run_id"].clone();
                    for field in ["dag_id", "task_id", "map_index"] {
                        row[field] = instance[field].clone();
                    }
                }
                Ok(Reply::rows(&rows, &["dag_id", "task_id", "run_id", "map_index", "subject", "options"]))
            }
            Self::Answer { instance, options, params } => {
                let instance = instance.find(context).await?;
                let request = api.patch(&instance.path(&[&instance.map_index.to_string(), "hitlDetails"]));
                let answer = request
                    .field("chosen_options", &options)
                    .optional_field("params_input", params)
                    .send()
                    .await?;
                Ok(Reply::text(&answer, format!("Answered {} with {}", instance.task_id, options.join(", "))))
            }
        }
    }
}
