//! The pages of one DAG.

mod calendar;
mod durations;
mod grid;
mod history;

use std::sync::Arc;

use axum::extract::{FromRequestParts, Path};
use axum::http::request::Parts;
use axum_extra::extract::Query;
use chrono::NaiveDate;
use leeward_core::dag::DagSummary;
use leeward_core::ids::DagId;
use leeward_core::model::Graph;
use leeward_core::run::Why;
use leeward_engine::Engine;
use serde::Deserialize;
use serde_json::{Value, json};

pub use self::calendar::calendar;
pub use self::durations::{durations, task};
pub use self::grid::grid;
use super::listing::{Paging, ROWS};
use super::lists::{RunChoice, runs_of};
use super::outline::Folding;
use super::{View, highlight, params, rows, text};
use crate::error::{ApiError, Result};
use crate::{App, Role, User};

/// The DAG that the path names.
pub struct DagPage {
    engine: Engine,
    dag: DagSummary,
    why: Why,
}

#[derive(Deserialize)]
struct Named {
    dag_id: DagId,
}

/// The parts of the path that `T` names.
pub async fn path<T: serde::de::DeserializeOwned + Send>(parts: &mut Parts) -> Result<T> {
    let found = Path::from_request_parts(parts, &()).await;
    found.map(|Path(found)| found).map_err(|rejection| ApiError::not_found(rejection.body_text()))
}

impl FromRequestParts<App> for DagPage {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, App { engine, .. }: &App) -> Result<Self> {
        let Named { dag_id } = path(parts).await?;
        let (dag, why) = engine.read_dag(&dag_id, |dag| (dag.summary(), dag.why(engine.now()))).await?;
        Ok(Self { engine: engine.clone(), dag: dag.expect("only a listed DAG is read"), why })
    }
}

impl DagPage {
    async fn graph(&self) -> Result<Arc<Graph>> {
        Ok(self.engine.graph(&self.dag.release.definition).await?)
    }

    fn view(&self, template: &'static str, data: Value) -> View {
        let is_hindered =
            ["stale", "airflow_version", "timetable", "max_active_runs"].contains(&&*self.why.code);
        let frame = json!({"dag": rows::dag(&self.dag), "hindrance": is_hindered.then_some(&self.why)});
        View::new(template, rows::merged(frame, data))
    }
}

pub async fn graph(page: DagPage, Query(folding): Query<Folding>) -> Result<View> {
    let graph = page.graph().await?;
    let picture = super::graph::picture(&page.dag.release.definition, &graph, folding).await?;
    Ok(page.view("dag/graph.html", json!({"graph": picture.view(&graph, None)})).live(false))
}

#[derive(Deserialize)]
pub struct Day {
    day: Option<NaiveDate>,
}

pub async fn runs(
    page: DagPage,
    Query(choice): Query<RunChoice>,
    Query(Day { day }): Query<Day>,
    Query(paging): Query<Paging>,
) -> Result<View> {
    let filter =
        day.map_or_else(|| Ok(runs_of(&page.dag)), |day| calendar::runs_between(&page.dag, day, day))?;
    let (data, is_busy) = choice.table(&page.engine, filter, paging).await?;
    Ok(page.view("dag/runs.html", rows::merged(data, json!({"day": day}))).live(is_busy))
}

pub async fn backfills(page: DagPage, Query(paging): Query<Paging>) -> Result<View> {
    let backfills = page.engine.backfills(&page.dag.card.dag_id).await?;
    let is_busy = backfills.iter().any(|backfill| backfill.completed_at.is_none() && !backfill.paused);
    Ok(page
        .view("dag/backfills.html", json!({"list": paging.of(ROWS, backfills.iter().rev())}))
        .live(is_busy))
}

#[derive(Deserialize)]
pub struct VersionChoice {
    version_number: Option<u32>,
}

pub async fn code(page: DagPage, Query(choice): Query<VersionChoice>) -> Result<View> {
    let (dag, card) = (&page.dag, &page.dag.card);
    let versions = page.engine.versions(&card.dag_id).await?;
    let shown = choice.version_number.unwrap_or(dag.release.version);
    let (file, source, since) = match versions.iter().find(|version| version.release.version == shown) {
        _ if shown == dag.release.version => (&card.file, &card.source, dag.versioned_at),
        Some(version) => (&version.file, &version.source, version.created_at),
        None => return Err(ApiError::not_found(format!("DAG '{}' has no version {shown}.", card.dag_id))),
    };
    let source = page.engine.source(source).await?.unwrap_or_default();
    let data = json!({
        "file": file,
        "since": since,
        "shown": shown,
        "versions": versions.iter().rev().map(|version| version.release.version).collect::<Vec<_>>(),
        "lines": highlight::lines(file, &text::shorten(&source, 400_000)),
    });
    Ok(page.view("dag/code.html", data))
}

pub async fn details(page: DagPage) -> Result<View> {
    let graph = page.graph().await?;
    let (def, timetable) = (&graph.def, &graph.def.timetable);
    let defaults =
        def.params.iter().map(|param| (&param.name, rows::shown_as(&param.name, param.value.text())));
    let data = json!({
        "doc_md": def.doc_md,
        "why": page.why,
        "start_date": timetable.start_date,
        "end_date": timetable.end_date,
        "loaded_at": page.dag.loaded_at,
        "params": defaults.collect::<Vec<_>>(),
        "settings": [
            ("Schedule", timetable.description()),
            ("Time zone", timetable.timezone.to_string()),
            ("Catch up", if timetable.catchup { "yes" } else { "no" }),
            ("Runs at a time", def.max_active_runs),
            ("Tasks at a time", def.max_active_tasks),
            ("Run timeout", def.run_timeout.map(|timeout| text::duration(timeout.as_seconds()))),
            ("Behaves as", if def.airflow == leeward_core::model::Flavor::V2 { "Airflow 2" } else { "Airflow 3" }),
            ("File", &def.file),
        ],
    });
    Ok(page.view("dag/details.html", data))
}

pub async fn trigger(user: User, page: DagPage) -> Result<View> {
    user.require(Role::Operator)?;
    let fields = params::fields(&page.graph().await?.def.params);
    Ok(page.view("dag/trigger.html", json!({"fields": fields})))
}
