//! `leeward tasks logs`.

use std::time::Duration;

use anyhow::Result;
use clap::Args;
use leeward_core::state::TaskState;
use serde_json::json;

use crate::client::Client;
use crate::commands::runs::{Instance, InstanceChoice};
use crate::commands::text;
use crate::context::Context;
use crate::failure::Failure;
use crate::output::{self, Format, Reply};

const PAUSE: Duration = Duration::from_millis(250);

#[derive(Args)]
#[command(mut_arg("run", |run| run.required(false).default_value("latest")))]
pub struct Logs {
    #[command(flatten)]
    instance: InstanceChoice,
    /// Which try; by default the latest
    #[arg(short, long, value_name = "N")]
    try_number: Option<u64>,
    /// Wait for the try to start, and go on printing until it ends
    #[arg(short, long)]
    follow: bool,
}

impl Logs {
    pub async fn run(self, context: &Context) -> Result<Reply> {
        let (instance, api) = (self.instance.find(context).await?, context.client().await?);
        let try_number = match self.try_number {
            Some(number) => number,
            None => latest_try(api, &instance, self.follow).await?,
        };
        let is_text = matches!(context.output, Format::Table | Format::Plain);
        let request = api
            .get(&instance.path(&["logs", &try_number.to_string()]))
            .query("map_index", instance.map_index);
        let (mut log, mut token) = (Vec::new(), None);
        loop {
            let response = request.clone().query("token", &token).raw("text/plain").await?;
            // With no server this process holds the home, and must not wait for a slow reader.
            if is_text && api.is_served() {
                output::print(response.body())?;
            } else {
                log.extend_from_slice(response.body());
            }
            let Some(next) = response.headers().get("Leeward-Continuation-Token") else { break };
            token = Some(next.to_str()?.to_owned());
            if response.body().is_empty() {
                if !(self.follow && api.is_served()) {
                    break;
                }
                tokio::time::sleep(PAUSE).await;
            }
        }
        let data =
            (!is_text).then(|| json!({"try_number": try_number, "content": String::from_utf8_lossy(&log)}));
        Ok(Reply::verbatim(log).with_data(&data))
    }
}

async fn latest_try(api: &Client, instance: &Instance, waits: bool) -> Result<u64> {
    loop {
        let found = instance.get(api).await?;
        let state: TaskState = text(&found, "state").parse().unwrap_or_default();
        let number = found["try_number"].as_u64().unwrap_or_default();
        let is_pending = matches!(state, TaskState::None | TaskState::Scheduled | TaskState::Queued);
        if waits && is_pending {
            api.require_server()?;
            tokio::time::sleep(PAUSE).await;
        } else if number > 0 {
            return Ok(number);
        } else {
            let (run, task_id) = (&instance.run, &instance.task_id);
            let hint = format!("`leeward why {} {} {task_id}` gives the reason", run.dag_id, run.run_id);
            return Err(Failure::new(format!("{task_id} has not run, so it has no log")).hint(hint).into());
        }
    }
}
