//! `leeward audit`.

use anyhow::Result;
use clap::Args;

use crate::context::Context;
use crate::output::Reply;

#[derive(Args)]
pub struct Command {
    /// Only what was done to this DAG
    dag_id: Option<String>,
    /// Only what was done to this run
    #[arg(short, long)]
    run_id: Option<String>,
    /// Only what this user did
    #[arg(short, long, value_name = "NAME")]
    username: Option<String>,
    /// Show no more than so many entries
    #[arg(long, default_value_t = 100)]
    limit: usize,
}

impl Command {
    pub async fn run(self, context: &Context) -> Result<Reply> {
        let request = context.client().await?.get(&["eventLogs"]).query("order_by", "-when");
        let request =
            request.query("dag_id", self.dag_id).query("run_id", self.run_id).query("owner", self.username);
        let entries = request.list_up_to("event_logs", Some(self.limit)).await?;
        Ok(Reply::rows(&entries, &["when", "owner", "event", "dag_id", "run_id", "task_id", "extra"]))
    }
}
