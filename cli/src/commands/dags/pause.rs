//! `leeward dags pause` and `unpause`.

use anyhow::Result;
use clap::Args;
use serde_json::{Value, json};

use crate::client::Client;
use crate::commands::{dags_matching, text};
use crate::context::Context;
use crate::output::{Reply, count, tell};
use crate::prompt::Consent;

#[derive(Args)]
pub struct Selection {
    dag_id: String,
    /// Take every DAG whose id has a match for this pattern
    #[arg(long)]
    treat_dag_id_as_regex: bool,
    #[command(flatten)]
    consent: Consent,
}

impl Selection {
    pub async fn pause(self, context: &Context) -> Result<Reply> {
        let api = context.client_with_dags().await?;
        let mut rows: Vec<_> =
            self.dag_ids(api).await?.iter().map(|dag_id| json!({"dag_id": dag_id})).collect();
        if self.treat_dag_id_as_regex {
            self.consent.confirm(&format!("This pauses {}.", names(&rows)))?;
        }
        set_paused(api, &mut rows, true).await?;
        Ok(Reply::rows(&rows, &["dag_id", "is_paused"]))
    }

    pub async fn unpause(self, context: &Context, dry_run: bool) -> Result<Reply> {
        let api = context.client_with_dags().await?;
        let (mut rows, mut runs) = (Vec::new(), 0);
        for dag_id in self.dag_ids(api).await? {
            let preview = api.get(&["dags", &dag_id, "unpausePreview"]).send().await?;
            runs += preview["runs"].as_u64().unwrap_or_default() as usize;
            rows.push(json!({"dag_id": dag_id, "runs_to_start": preview["runs"]}));
        }
        if dry_run {
            return Ok(Reply::rows(&rows, &["dag_id", "runs_to_start"]));
        }
        let warning = format!("Unpausing {} starts {}.", names(&rows), count(runs, "run"));
        if self.treat_dag_id_as_regex {
            self.consent.confirm(&warning)?;
        } else if runs > 1 {
            self.consent.confirm_at_terminal(&warning)?;
        }
        set_paused(api, &mut rows, false).await?;
        if !api.is_served() {
            tell("note: no server is running, so nothing starts until `leeward standalone` does");
        }
        Ok(Reply::rows(&rows, &["dag_id", "is_paused", "runs_to_start"]))
    }

    async fn dag_ids(&self, api: &Client) -> Result<Vec<String>> {
        dags_matching(api, &self.dag_id, self.treat_dag_id_as_regex).await
    }
}

async fn set_paused(api: &Client, rows: &mut [Value], is_paused: bool) -> Result<()> {
    for row in rows {
        let mut dag = api.patch(&["dags", text(row, "dag_id")]).field("is_paused", is_paused).send().await?;
        row["is_paused"] = dag["is_paused"].take();
    }
    Ok(())
}

fn names(rows: &[Value]) -> String {
    rows.iter().map(|row| text(row, "dag_id")).collect::<Vec<_>>().join(", ")
}
