//! The lists of all DAGs and of all runs.

use std::collections::BTreeSet;

use axum::extract::{Query, State};
use futures::future::try_join_all;
use leeward_core::dag::DagSummary;
use leeward_core::state::RunState;
use leeward_core::summary::RunSummary;
use leeward_engine::Engine;
use leeward_engine::service::RunFilter;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::listing::{Paging, ROWS, Search};
use super::{View, rows};
use crate::App;
use crate::error::Result;

const DAG_ROWS: usize = 30;
const RECENT_RUNS: usize = 8;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct DagFilter {
    show: Option<Show>,
    tags: String,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Show {
    Active,
    Paused,
    Removed,
}

impl DagFilter {
    fn admits(&self, dag: &DagSummary) -> bool {
        let standing = match (dag.stale, dag.paused) {
            (true, _) => Show::Removed,
            (false, true) => Show::Paused,
            (false, false) => Show::Active,
        };
        self.show.map_or(!dag.stale, |show| show == standing)
            && (self.tags.is_empty() || dag.card.tags.contains(&self.tags))
    }
}

pub async fn dags(
    State(App { engine, .. }): State<App>,
    Query(filter): Query<DagFilter>,
    Query(search): Query<Search>,
    Query(paging): Query<Paging>,
) -> Result<View> {
    let (dags, project) = futures::try_join!(engine.dags(), engine.project())?;
    let is_wanted = |dag: &&DagSummary| {
        let card = &dag.card;
        let others = card.display_name.iter().chain(&card.description).chain(&card.tags).chain(&card.owners);
        filter.admits(dag) && others.map(String::as_str).chain([&*card.dag_id]).any(|text| search.finds(text))
    };
    let list = paging.of(DAG_ROWS, dags.iter().filter(is_wanted));
    let recent = |dag: &&DagSummary| engine.first_runs(runs_of(dag), RECENT_RUNS);
    let recent = try_join_all(list.rows.iter().map(recent)).await?;
    let row = |(dag, runs): (&&DagSummary, &Vec<RunSummary>)| {
        let runs: Vec<_> = runs.iter().map(|run| rows::run(run, engine.now())).collect();
        rows::merged(rows::dag(dag), json!({"runs": runs}))
    };
    let rows = list.rows.iter().zip(&recent).map(row).collect();
    let data = json!({
        "list": list.with(rows),
        "filter": filter,
        "search": search.search,
        "has_dags": !dags.is_empty(),
        "tags": dags.iter().filter(|dag| !dag.stale).flat_map(|dag| &dag.card.tags).collect::<BTreeSet<_>>(),
        "import_error_count": project.broken.iter().map(|file| file.errors.len()).sum::<usize>(),
    });
    Ok(View::new("dags.html", data).watchful(recent.iter().any(|runs| is_busy(runs))))
}

pub fn runs_of(dag: &DagSummary) -> RunFilter {
    RunFilter { dag_id: Some(dag.card.dag_id.clone()), ..RunFilter::default() }
}

pub fn is_busy(runs: &[RunSummary]) -> bool {
    runs.iter().any(|run| !run.state.is_finished())
}

#[derive(Deserialize)]
pub struct RunChoice {
    state: Option<RunState>,
}

impl RunChoice {
    /// The data of a table of runs, and whether any of them is unfinished.
    pub async fn table(self, engine: &Engine, filter: RunFilter, paging: Paging) -> Result<(Value, bool)> {
        let filter = RunFilter { states: self.state.into_iter().collect(), ..filter };
        let list = paging.of_start(ROWS, engine.first_runs(filter, paging.reach(ROWS)).await?);
        let is_busy = is_busy(&list.rows);
        Ok((json!({"list": list.map(|run| rows::run(&run, engine.now())), "state": self.state}), is_busy))
    }
}

pub async fn runs(
    State(App { engine, .. }): State<App>,
    Query(choice): Query<RunChoice>,
    Query(paging): Query<Paging>,
) -> Result<View> {
    let (data, is_busy) = choice.table(&engine, RunFilter::default(), paging).await?;
    Ok(View::new("runs.html", data).watchful(is_busy))
}
