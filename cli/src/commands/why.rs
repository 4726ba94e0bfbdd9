//! `leeward why`.

use anyhow::Result;
use clap::Args;
use leeward_core::ids::MapIndex;
use serde_json::Value;

use super::runs::Run;
use crate::context::Context;
use crate::output::{Reply, cell, tell};

#[derive(Args)]
pub struct Command {
    dag_id: String,
    /// A run's id, its logical date, or `latest`
    run: Option<String>,
    task_id: Option<String>,
    /// Which instance of a mapped task
    #[arg(long, requires = "task_id", allow_negative_numbers = true, value_name = "INDEX")]
    map_index: Option<MapIndex>,
}

impl Command {
    pub async fn run(self, context: &Context) -> Result<Reply> {
        let api = context.client_with_dags().await?;
        let mut request = api.get(&["dags", &self.dag_id, "why"]);
        if let Some(name) = &self.run {
            request = request.query("run_id", Run::find(context, &self.dag_id, name).await?.run_id);
        }
        let answer = request.query("task_id", self.task_id).query("map_index", self.map_index).send().await?;
        if !api.is_served() {
            tell("note: no server is running, so nothing starts until `leeward standalone` does");
        }
        let mut lines = vec![explanation(&answer, "")];
        for task in answer["tasks"].as_array().into_iter().flatten() {
            let index = task["map_index"].as_u64().map(|index| format!("[{index}]")).unwrap_or_default();
            lines.push(format!("\n{}{index}\n{}", cell(&task["task_id"]), explanation(task, "  ")));
        }
        Ok(Reply::text(&answer, lines.join("\n")))
    }
}

fn explanation(why: &Value, indent: &str) -> String {
    format!("{indent}{}\n{indent}Released by: {}", cell(&why["reason"]), cell(&why["released_by"]))
}
