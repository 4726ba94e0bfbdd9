//! Clearing tasks, for `leeward tasks clear` and `leeward dags clear`.

use anyhow::Result;
use clap::Args;
use regex::Regex;

use super::{Relatives, rows, sample};
use crate::client::Request;
use crate::commands::runs::{CodeChoice, Run};
use crate::commands::{dags_matching, text};
use crate::context::Context;
use crate::failure::Failure;
use crate::output::{Reply, count, tell};
use crate::prompt::Consent;
use crate::values::DateRange;

#[derive(Args)]
pub struct Clear {
    dag_id: String,
    /// Take every DAG whose id has a match for this pattern
    #[arg(short = 'R', long)]
    dag_regex: bool,
    /// Only the tasks whose ids have a match for this pattern
    #[arg(short, long, value_name = "PATTERN")]
    task_regex: Option<Regex>,
    #[command(flatten)]
    relatives: Relatives,
    #[command(flatten)]
    clearing: Clearing,
}

#[derive(Args)]
pub struct Clearing {
    /// Only in this run: its id, its logical date, or `latest`
    #[arg(long = "run-id", conflicts_with_all = ["start_date", "end_date"])]
    pub run: Option<String>,
    #[command(flatten)]
    pub range: DateRange,
    #[command(flatten)]
    pub states: StateFilter,
    #[command(flatten)]
    pub code: CodeChoice,
    #[command(flatten)]
    pub consent: Consent,
}

#[derive(Args)]
#[group(multiple = false)]
pub struct StateFilter {
    /// Only the tasks that failed
    #[arg(short = 'f', long)]
    only_failed: bool,
    /// Only the tasks that are running
    #[arg(short = 'r', long)]
    only_running: bool,
}

impl Clear {
    pub async fn run(self, context: &Context) -> Result<Reply> {
        let api = context.client_with_dags().await?;
        let mut requests = Vec::new();
        for dag_id in dags_matching(api, &self.dag_id, self.dag_regex).await? {
            let mut request = self.relatives.add_to(self.clearing.request(context, &dag_id).await?);
            if let Some(pattern) = &self.task_regex {
                let tasks = api.get(&["dags", &dag_id, "tasks"]).items("tasks").await?;
                let task_ids: Vec<_> = tasks
                    .iter()
                    .map(|task| text(task, "task_id"))
                    .filter(|id| pattern.is_match(id))
                    .collect();
                if task_ids.is_empty() {
                    continue;
                }
                request = request.field("task_ids", task_ids);
            }
            requests.push(request);
        }
        if let (Some(pattern), []) = (&self.task_regex, &requests[..]) {
            let failure = Failure::wrong_call(format!("no task matches '{pattern}'"));
            return Err(failure.hint(format!("`leeward tasks list {}` shows the tasks", self.dag_id)).into());
        }
        self.clearing.carry_out(requests).await
    }
}

impl Clearing {
    pub async fn clear_runs(self, context: &Context, dag_id: &str) -> Result<Reply> {
        context.client_with_dags().await?;
        self.carry_out(vec![self.request(context, dag_id).await?]).await
    }

    async fn request<'a>(&self, context: &'a Context, dag_id: &str) -> Result<Request<'a>> {
        let (start, end) = self.range.resolve(context)?;
        let mut request = context.client().await?.post(&["dags", dag_id, "clearTaskInstances"]);
        if let Some(name) = &self.run {
            request = request.field("dag_run_id", Run::find(context, dag_id, name).await?.run_id);
        }
        Ok(request
            .optional_field("start_date", start)
            .optional_field("end_date", end)
            .field("only_failed", self.states.only_failed)
            .field("only_running", self.states.only_running)
            .field("run_on_latest_version", self.code.run_on_latest_version))
    }

    async fn carry_out(&self, requests: Vec<Request<'_>>) -> Result<Reply> {
        let send = async |dry_run: bool| -> Result<_> {
            let mut instances = Vec::new();
            for request in &requests {
                instances.extend(request.clone().field("dry_run", dry_run).items("task_instances").await?);
            }
            Ok(instances)
        };
        let reply = |instances: Vec<_>| {
            if instances.is_empty() {
                tell("note: no task matches, so nothing was cleared");
            }
            Ok(rows(instances))
        };
        if !self.consent.yes {
            let affected = send(true).await?;
            if affected.is_empty() {
                return reply(affected);
            }
            let tasks = count(affected.len(), "task");
            self.consent.confirm(&format!(
                "{}\nThis discards the results of {tasks}, to run again.",
                sample(&affected)
            ))?;
        }
        reply(send(false).await?)
    }
}
