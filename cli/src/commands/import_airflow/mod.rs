//! `leeward import-airflow`: brings over what a live Airflow stores, and then hands its DAGs over.

mod history;
mod settings;
mod source;

use std::collections::BTreeSet;

use anyhow::Result;
use clap::Args;
use serde_json::{Value, json};

use self::source::{Airflow, Credentials};
use super::text;
use crate::client::Client;
use crate::context::Context;
use crate::failure::Failure;
use crate::output::{Reply, count};

#[derive(Args)]
pub struct Command {
    /// Where Airflow's web server is. The password is read from AIRFLOW_PASSWORD, or a token from AIRFLOW_TOKEN
    url: String,
    /// An administrator of that Airflow
    #[arg(long, default_value = "admin", env = "AIRFLOW_USERNAME")]
    username: String,
    /// Only this DAG; repeat it for more
    #[arg(long = "dag", value_name = "DAG_ID")]
    dags: Vec<String>,
    /// Say what would be done, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Pause in Airflow the DAGs that run there, and unpause them here
    #[arg(long)]
    cutover: bool,
}

/// One import, with a row of its report for each thing that it met.
struct Import<'a> {
    airflow: Airflow,
    leeward: &'a Client,
    dry_run: bool,
    rows: Vec<Value>,
    has_failed: bool,
}

impl Command {
    pub async fn run(self, context: &Context) -> Result<Reply> {
        let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        let credentials = match (variable("AIRFLOW_TOKEN"), variable("AIRFLOW_PASSWORD")) {
            (Some(token), _) => Credentials::Token(token),
            (None, Some(password)) => Credentials::Password { username: self.username, password },
            (None, None) => return Err(Failure::wrong_call("set AIRFLOW_PASSWORD, or AIRFLOW_TOKEN").into()),
        };
        let airflow = Airflow::connect(&self.url, credentials).await?;
        let mut dags = airflow.list(&["dags"], "dags", &[("order_by", "dag_id")]).await?;
        if let Some(unknown) =
            self.dags.iter().find(|&wanted| !dags.iter().any(|dag| dag["dag_id"] == **wanted))
        {
            return Err(Failure::wrong_call(format!("Airflow has no DAG '{unknown}'")).into());
        }
        dags.retain(|dag| self.dags.is_empty() || self.dags.iter().any(|wanted| dag["dag_id"] == **wanted));

        let leeward = context.client().await?;
        let mut import =
            Import { airflow, leeward, dry_run: self.dry_run, rows: Vec::new(), has_failed: false };
        // These come first, since a file may need a Variable or a Connection to load.
        import.pools().await?;
        import.connections().await?;
        import.variables(false).await?;
        let known = context.client_with_dags().await?.get(&["dags"]).list("dags").await?;
        let known: BTreeSet<_> = known.iter().map(|dag| text(dag, "dag_id")).collect();

        let mut handed_over = Vec::new();
        for dag in &dags {
            let dag_id = text(dag, "dag_id");
            if !known.contains(dag_id) {
                import.note("dag", dag_id, "left out: this project has no such DAG");
            } else if import.dag(dag_id, dag["is_paused"] == false, self.cutover).await? {
                handed_over.push(dag_id);
            }
        }
        if !handed_over.is_empty() && !import.dry_run {
            // Airflow's last runs may have moved Variables on, as they do with watermarks.
            import.variables(true).await?;
            for dag_id in handed_over {
                import.set_paused(dag_id, false).await?;
            }
        }
        Ok(Reply::rows(&import.rows, &["kind", "name", "outcome"]).failed_if(import.has_failed))
    }
}

impl Import<'_> {
    fn note(&mut self, kind: &str, name: &str, outcome: impl Into<String>) {
        self.rows.retain(|row| row["kind"] != kind || row["name"] != name);
        self.rows
            .push(json!({"kind": kind, "name": name, "outcome": outcome.into(), "dry_run": self.dry_run}));
    }

    async fn set_paused(&self, dag_id: &str, paused: bool) -> Result<()> {
        self.leeward.patch(&["dags", dag_id]).field("is_paused", paused).send().await.map(drop)
    }

    /// True if the DAG has stopped in Airflow, and is to be unpaused here.
    async fn dag(&mut self, dag_id: &str, runs_there: bool, cutover: bool) -> Result<bool> {
        let stops_there = runs_there && cutover && !self.dry_run;
        if runs_there && !self.dry_run {
            self.set_paused(dag_id, true).await?;
        }
        if stops_there {
            self.airflow.set_paused(dag_id, true).await?;
        }
        let history = self.history(dag_id).await;
        if stops_there && !history.as_ref().is_ok_and(|history| history.unfinished == 0) {
            self.airflow.set_paused(dag_id, false).await?;
        }
        let history = history?;
        let standing = match (runs_there, cutover, history.unfinished) {
            (false, ..) => "paused in Airflow, and left as it is here".to_owned(),
            (true, false, _) => "paused here until --cutover".to_owned(),
            (true, true, 0) => "handed over".to_owned(),
            (true, true, busy) => {
                self.has_failed = true;
                format!("not handed over: Airflow has {} unfinished. Try again later", count(busy, "run"))
            }
        };
        self.note("dag", dag_id, format!("{} imported; {standing}", count(history.imported, "run")));
        Ok(runs_there && cutover && history.unfinished == 0)
    }
}
