//! The versions of a DAG, and the source of each.

use std::collections::{BTreeMap, BTreeSet};

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use futures::{StreamExt, TryStreamExt, stream};
use leeward_core::dag::DagSummary;
use leeward_core::ids::DagId;
use leeward_core::turn::RunInfo;
use leeward_engine::service::Version;
use leeward_engine::{Engine, Error};
use serde::Serialize;
use serde_json::json;
use utoipa::ToSchema;

use super::{AT_ONCE, BUNDLE, DagVersion, display_name, selected};
use crate::App;
use crate::api::VIEWER;
use crate::error::{ApiError, Result};
use crate::http::Kind::{Integer, Text};
use crate::http::Use::{Is, Sort};
use crate::http::{Call, Fields, Listed, Listing, Operation, Output, Page, Routes, query};

pub fn routes(routes: &mut Routes) {
    routes.add("GET dags/{dag_id}/dagVersions", VIEWER, get_dag_versions);
    routes.add("GET dags/{dag_id}/dagVersions/{version_number}", VIEWER, get_dag_version);
    routes.add("GET dagSources/{dag_id}", VIEWER, get_dag_source);
}

fn show(dag: &DagSummary, version: &Version) -> DagVersion {
    DagVersion::new(&dag.card.dag_id, display_name(dag), version.release.version, version.created_at)
}

/// The version of each run, read once for all the runs that share it.
pub async fn versions_of(engine: &Engine, runs: Vec<&RunInfo>) -> Result<Vec<DagVersion>> {
    let key = |run: &RunInfo| (run.dag_id.clone(), run.release.version);
    let read = |(dag_id, number): (DagId, u32)| async move {
        let version = match engine.dag(&dag_id).await {
            Ok(dag) if dag.release.version == number => Some(DagVersion::latest(&dag)),
            Ok(dag) => numbered(engine, &dag_id, number).await?.map(|version| show(&dag, &version)),
            // Its DAG is being deleted.
            Err(Error::NotFound(_)) => None,
            Err(error) => return Err(ApiError::from(error)),
        };
        Ok(((dag_id, number), version))
    };
    let distinct: BTreeSet<_> = runs.iter().map(|run| key(run)).collect();
    let known: BTreeMap<_, _> = stream::iter(distinct).map(read).buffered(AT_ONCE).try_collect().await?;
    let unknown =
        |run: &RunInfo| DagVersion::new(&run.dag_id, &run.dag_id, run.release.version, run.queued_at);
    Ok(runs.iter().map(|run| known[&key(run)].clone().unwrap_or_else(|| unknown(run))).collect())
}

async fn numbered(engine: &Engine, dag_id: &DagId, number: u32) -> Result<Option<Version>> {
    Ok(engine.versions(dag_id).await?.into_iter().find(|version| version.release.version == number))
}

async fn existing(call: &Call, number: u32) -> Result<Version> {
    let version = numbered(call.engine(), &call.dag_id(), number).await?;
    version
        .ok_or_else(|| ApiError::not_found(format!("The DAG '{}' has no version {number}.", call.dag_id())))
}

impl Listed for DagVersion {
    const ORDER: &[&str] = &["id"];

    fn fields() -> Fields<Self> {
        Fields::<Self>::new()
            .with("id", &[Sort], |version| version.created_at.into())
            .with("version_number", &[Sort, Is(Integer)], |version| version.version_number.into())
            .with("bundle_name", &[Sort, Is(Text)], |_| BUNDLE.into())
    }
}

async fn get_dag_versions(call: Call, listing: Listing<DagVersion>) -> Result<Page<DagVersion>> {
    let mut pager = listing.pager();
    for dag in selected(&call).await? {
        pager.extend(
            call.engine().versions(&dag.card.dag_id).await?.iter().map(|version| show(&dag, version)),
        );
    }
    Ok(pager.finish())
}

async fn get_dag_version(call: Call, (): ()) -> Result<DagVersion> {
    let dag = call.engine().dag(&call.dag_id()).await?;
    Ok(show(&dag, &existing(&call, call.number("version_number")?).await?))
}

#[derive(Serialize, ToSchema)]
struct DagSource {
    content: String,
    dag_id: String,
    version_number: u32,
    dag_display_name: String,
}

struct SourceReply {
    source: DagSource,
    as_text: bool,
}

impl Output for SourceReply {
    fn respond(self, app: &App) -> Result<Response> {
        if self.as_text { Ok(self.source.content.into_response()) } else { self.source.respond(app) }
    }

    fn describe(operation: &mut Operation) {
        DagSource::describe(operation);
        operation.reply(StatusCode::OK, "text/plain", json!({"type": "string"}));
    }
}

query! {
    struct SourceQuery { version_number: Option<u32> }
}

async fn get_dag_source(call: Call, query: SourceQuery) -> Result<SourceReply> {
    let dag = call.engine().dag(&call.dag_id()).await?;
    let version_number = query.version_number.unwrap_or(dag.release.version);
    let is_latest = version_number == dag.release.version;
    let name =
        if is_latest { dag.card.source.clone() } else { existing(&call, version_number).await?.source };
    let source = DagSource {
        content: call
            .engine()
            .source(&name)
            .await?
            .ok_or_else(|| ApiError::not_found("The source was not kept."))?,
        dag_id: dag.card.dag_id.to_string(),
        version_number,
        dag_display_name: display_name(&dag).to_owned(),
    };
    Ok(SourceReply { source, as_text: call.prefers("text/plain") })
}
