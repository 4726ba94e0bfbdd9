//! A run as the API shows it, and the fields that lists of runs can use.

use leeward_core::json::Json;
use leeward_core::summary::RunSummary;
use leeward_core::time::{Span, Time};
use serde::Serialize;
use utoipa::ToSchema;

use crate::api::dags::DagVersion;
use crate::http::Kind::{self, Integer, Number, OneOf, Text};
use crate::http::Use::{After, Before, Contains, Is, Pattern, Range, Search, Sort};
use crate::http::{Cell, Fields, Instant, Listed, Object, Plural};

pub const RUN_STATE: Kind = OneOf("queued running success failed");
const RUN_TYPE: Kind =
    OneOf("backfill scheduled manual operator_triggered asset_triggered asset_materialization");

#[derive(Serialize, ToSchema)]
pub struct DagRun {
    dag_run_id: String,
    dag_id: String,
    logical_date: Option<Instant>,
    queued_at: Instant,
    start_date: Option<Instant>,
    end_date: Option<Instant>,
    duration: Option<f64>,
    data_interval_start: Option<Instant>,
    data_interval_end: Option<Instant>,
    run_after: Instant,
    last_scheduling_decision: Instant,
    run_type: &'static str,
    state: &'static str,
    triggered_by: Option<String>,
    triggering_user_name: Option<String>,
    conf: Object,
    note: Option<String>,
    dag_versions: Vec<DagVersion>,
    bundle_version: Option<String>,
    dag_display_name: String,
    partition_key: Option<String>,
    partition_date: Option<Instant>,
    /// Why it failed. Airflow does not give it.
    reason: Option<String>,
}

impl Plural for DagRun {
    const PLURAL: &str = "dag_runs";
}

pub fn duration(started_at: Option<Time>, ended_at: Option<Time>) -> Option<f64> {
    Some(Span::between(started_at?, ended_at?).as_seconds())
}

fn run_type(run: &RunSummary) -> &'static str {
    run.info.run_type.into()
}

impl DagRun {
    pub fn of(run: RunSummary, version: DagVersion) -> Self {
        const SOURCES: &str = "cli operator rest_api ui test timetable asset backfill";
        let (run_type, info) = (run_type(&run), run.info);
        Self {
            dag_run_id: info.run_id.to_string(),
            dag_id: info.dag_id.to_string(),
            logical_date: info.logical_date.map(Instant),
            queued_at: info.queued_at.into(),
            start_date: run.started_at.map(Instant),
            end_date: run.ended_at.map(Instant),
            duration: duration(run.started_at, run.ended_at),
            data_interval_start: info.interval.map(|interval| interval.start.into()),
            data_interval_end: info.interval.map(|interval| interval.end.into()),
            run_after: info.run_after.into(),
            last_scheduling_decision: run.updated_at.into(),
            run_type,
            state: run.state.into(),
            // Airflow's clients refuse a word that they do not know.
            triggered_by: Some(info.triggered_by)
                .filter(|source| SOURCES.split(' ').any(|known| known == source)),
            triggering_user_name: info.user,
            conf: info.conf.into(),
            note: run.note,
            dag_display_name: version.dag_display_name.clone(),
            dag_versions: vec![version],
            bundle_version: None,
            partition_key: None,
            partition_date: None,
            reason: run.reason,
        }
    }
}

/// Masked, or a search would give a secret away letter by letter.
fn conf(run: &RunSummary) -> Cell<'_> {
    leeward_engine::vault::masking::mask_json(run.info.conf.as_ref().map_or("{}", Json::text)).into()
}

impl Listed for RunSummary {
    const ORDER: &[&str] = &["id"];
    const IDENTITY: &[&str] = &["run_after", "key"];

    fn fields() -> Fields<Self> {
        Fields::<Self>::new()
            // Runs have no serial number. This is the order of the index.
            .with("id", &[Sort], |run| run.info.run_after.into())
            .with("key", &[Sort], |run| run.info.key.as_str().into())
            .with("dag_id", &[Sort, Pattern], |run| run.info.dag_id.as_str().into())
            .with("dag_ids", &[Is(Text)], |run| run.info.dag_id.as_str().into())
            .with("run_id", &[Sort, Pattern], |run| run.info.run_id.as_str().into())
            .with("dag_run_id", &[Sort], |run| run.info.run_id.as_str().into())
            .with("state", &[Sort, Is(RUN_STATE)], |run| <&str>::from(run.state).into())
            .with("run_type", &[Is(RUN_TYPE)], |run| run_type(run).into())
            .with("run_after", &[Sort, Range(Kind::Time)], |run| run.info.run_after.into())
            .with("logical_date", &[Sort, Range(Kind::Time)], |run| run.info.logical_date.into())
            // As `airflowctl` names them.
            .with("start_date", &[After], |run| run.started_at.into())
            .with("end_date", &[Before], |run| run.ended_at.into())
            .with("queued_at", &[Sort], |run| run.info.queued_at.into())
            .with("start_date", &[Sort, Range(Kind::Time)], |run| run.started_at.into())
            .with("end_date", &[Sort, Range(Kind::Time)], |run| run.ended_at.into())
            .with("updated_at", &[Sort, Range(Kind::Time)], |run| run.updated_at.into())
            .with("duration", &[Sort, Range(Number)], |run| duration(run.started_at, run.ended_at).into())
            .with("conf", &[Sort], conf)
            .with("conf_contains", &[Contains], conf)
            .with("dag_version", &[Is(Integer)], |run| run.info.release.version.into())
            .with("triggering_user_name", &[Pattern], |run| run.info.user.as_ref().into())
            .with("consuming_asset_pattern", &[Search], |run| {
                run.info.asset_events.iter().flat_map(|event| [event.asset.as_str(), &event.uri]).collect()
            })
    }
}
