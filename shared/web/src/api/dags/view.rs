//! A DAG as the API shows it.

use std::collections::BTreeMap;

use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use indexmap::IndexMap;
use leeward_core::dag::DagSummary;
use leeward_core::json::Json;
use leeward_core::model::{AssetCondition, DagDef, Param};
use leeward_core::schedule::Schedule;
use leeward_core::time::Time;
use serde::Serialize;
use serde_json::{Value, json};
use utoipa::ToSchema;

use crate::api::assets::asset_id;
use crate::api::tasks::detail;
use crate::http::{Instant, Object, Plural, uuid_for};

/// Airflow's name for a project's own folder of DAGs, which is the only bundle that we have.
pub const BUNDLE: &str = "dags-folder";

pub fn display_name(dag: &DagSummary) -> &str {
    dag.card.display_name.as_deref().unwrap_or(&dag.card.dag_id)
}

#[derive(Serialize, ToSchema)]
struct Tag {
    name: String,
    dag_id: String,
    dag_display_name: String,
}

#[derive(Serialize, ToSchema)]
pub struct Dag {
    dag_id: String,
    dag_display_name: String,
    is_paused: bool,
    is_stale: bool,
    last_parsed_time: Instant,
    last_parse_duration: Option<f64>,
    last_expired: Option<Instant>,
    bundle_name: &'static str,
    bundle_version: Option<String>,
    relative_fileloc: String,
    /// Relative to the project's root.
    fileloc: String,
    description: Option<String>,
    timetable_summary: Option<String>,
    timetable_description: Option<String>,
    timetable_partitioned: bool,
    timetable_periodic: bool,
    tags: Vec<Tag>,
    max_active_tasks: u32,
    max_active_runs: u32,
    max_consecutive_failed_dag_runs: u32,
    has_task_concurrency_limits: bool,
    has_import_errors: bool,
    next_dagrun_logical_date: Option<Instant>,
    next_dagrun_data_interval_start: Option<Instant>,
    next_dagrun_data_interval_end: Option<Instant>,
    next_dagrun_run_after: Option<Instant>,
    allowed_run_types: Option<Vec<String>>,
    owners: Vec<String>,
    is_backfillable: bool,
    file_token: String,
}

impl Plural for Dag {
    const PLURAL: &str = "dags";
}

impl Dag {
    pub fn of(dag: &DagSummary, has_import_errors: bool) -> Self {
        let (card, name) = (&dag.card, display_name(dag));
        let schedule = &card.timetable.schedule;
        let is_periodic = !matches!(schedule, Schedule::Never | Schedule::Once | Schedule::Continuous);
        let (summary, description) = match (schedule, &card.assets) {
            (Schedule::Never, None) => (None, card.timetable.description()),
            (Schedule::Never, Some(_)) => {
                (Some("Asset".to_owned()), Some("When its assets are updated".to_owned()))
            }
            (_, None) => (Some(card.timetable.summary()), card.timetable.description()),
            (_, Some(_)) => {
                (Some(format!("Asset or {}", card.timetable.summary())), card.timetable.description())
            }
        };
        let tag = |tag: &String| Tag {
            name: tag.clone(),
            dag_id: card.dag_id.to_string(),
            dag_display_name: name.to_owned(),
        };
        Self {
            dag_id: card.dag_id.to_string(),
            dag_display_name: name.to_owned(),
            is_paused: dag.paused,
            is_stale: dag.stale,
            last_parsed_time: dag.loaded_at.into(),
            last_parse_duration: None,
            last_expired: None,
            bundle_name: BUNDLE,
            bundle_version: None,
            relative_fileloc: card.file.strip_prefix("dags/").unwrap_or(&card.file).to_owned(),
            fileloc: card.file.clone(),
            description: card.description.clone(),
            timetable_summary: summary,
            timetable_description: description,
            timetable_partitioned: false,
            timetable_periodic: is_periodic,
            tags: card.tags.iter().map(tag).collect(),
            max_active_tasks: card.max_active_tasks,
            max_active_runs: card.max_active_runs,
            max_consecutive_failed_dag_runs: card.max_consecutive_failed_runs,
            has_task_concurrency_limits: card.has_task_limits,
            has_import_errors,
            next_dagrun_logical_date: dag.next.map(|slot| slot.interval.start.into()),
            next_dagrun_data_interval_start: dag.next.map(|slot| slot.interval.start.into()),
            next_dagrun_data_interval_end: dag.next.map(|slot| slot.interval.end.into()),
            next_dagrun_run_after: dag.next.map(|slot| slot.run_after.into()),
            allowed_run_types: None,
            owners: card.owners.clone(),
            is_backfillable: is_periodic,
            file_token: URL_SAFE_NO_PAD.encode(&card.file),
        }
    }
}

#[derive(Clone, Serialize, ToSchema)]
pub struct DagVersion {
    #[schema(format = "uuid")]
    id: String,
    pub version_number: u32,
    pub dag_id: String,
    bundle_name: &'static str,
    bundle_version: Option<String>,
    pub created_at: Instant,
    pub dag_display_name: String,
    bundle_url: Option<String>,
}

impl Plural for DagVersion {
    const PLURAL: &str = "dag_versions";
}

impl DagVersion {
    pub fn new(dag_id: &str, display_name: &str, version_number: u32, created_at: Time) -> Self {
        Self {
            id: uuid_for(&format!("{dag_id} {version_number}")),
            version_number,
            dag_id: dag_id.to_owned(),
            bundle_name: BUNDLE,
            bundle_version: None,
            created_at: created_at.into(),
            dag_display_name: display_name.to_owned(),
            bundle_url: None,
        }
    }

    pub fn latest(dag: &DagSummary) -> Self {
        Self::new(&dag.card.dag_id, display_name(dag), dag.release.version, dag.versioned_at)
    }
}

#[derive(Serialize, ToSchema)]
pub struct DagDetails {
    #[serde(flatten)]
    dag: Dag,
    catchup: bool,
    /// An ISO 8601 duration.
    dag_run_timeout: Option<String>,
    asset_expression: Option<Object>,
    doc_md: Option<String>,
    start_date: Option<Instant>,
    end_date: Option<Instant>,
    is_paused_upon_creation: bool,
    params: Object,
    render_template_as_native_obj: bool,
    template_search_path: Option<Vec<String>>,
    timezone: String,
    last_parsed: Instant,
    default_args: Object,
    owner_links: Object,
    active_runs_count: usize,
    concurrency: u32,
    latest_dag_version: DagVersion,
}

impl DagDetails {
    pub fn of(dag: Dag, summary: &DagSummary, def: &DagDef, active_runs_count: usize) -> Self {
        let object = |name| Object::from(def.details.get(name).cloned());
        Self {
            dag,
            catchup: def.timetable.catchup,
            dag_run_timeout: def.run_timeout.map(|timeout| timeout.as_delta().to_string()),
            asset_expression: def.assets.as_ref().map(|condition| Object(Json::of(&expression(condition)))),
            doc_md: def.doc_md.clone(),
            start_date: def.timetable.start_date.map(Instant),
            end_date: def.timetable.end_date.map(Instant),
            is_paused_upon_creation: def.paused_at_creation,
            params: Object(Json::of(&params(&def.params))),
            render_template_as_native_obj: detail(&def.details, "render_template_as_native_obj")
                .unwrap_or(false),
            template_search_path: detail(&def.details, "template_searchpath"),
            timezone: def.timetable.timezone.to_string(),
            last_parsed: summary.loaded_at.into(),
            default_args: object("default_args"),
            owner_links: object("owner_links"),
            active_runs_count,
            concurrency: def.max_active_tasks,
            latest_dag_version: DagVersion::latest(summary),
        }
    }
}

fn expression(condition: &AssetCondition) -> Value {
    let each = |parts: &[AssetCondition]| parts.iter().map(expression).collect::<Vec<_>>();
    match condition {
        AssetCondition::All(parts) => json!({"all": each(parts)}),
        AssetCondition::Any(parts) => json!({"any": each(parts)}),
        AssetCondition::Asset(alias) if alias.is_alias => {
            json!({"alias": {"name": alias.name, "group": alias.group}})
        }
        AssetCondition::Asset(asset) => {
            json!({"asset": {"id": asset_id(&asset.name), "name": asset.name, "uri": asset.uri, "group": asset.group}})
        }
    }
}

/// Each param's name, with its value, schema and description.
pub fn params(params: &[Param]) -> IndexMap<String, Json> {
    let describe = |param: &Param| {
        Json::of(&BTreeMap::from([
            ("value", param.value.clone()),
            ("schema", param.schema.clone().unwrap_or_else(Json::empty_object)),
            ("description", Json::of(&param.description)),
        ]))
    };
    params.iter().map(|param| (param.name.clone(), describe(param))).collect()
}
