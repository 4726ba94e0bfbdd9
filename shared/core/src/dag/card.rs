//! The part of a DAG's definition that scheduling and lists need, without its tasks.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::ids::{DagId, TaskId};
use crate::json::Json;
use crate::model::{Asset, AssetCondition, Body, DagDef, Flavor};
use crate::schedule::{Schedule, Slot, Timetable};
use crate::time::Time;
use crate::turn::Release;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Card {
    pub dag_id: DagId,
    pub file: String,
    /// Changes when the DAG really changed, and so makes a new version.
    pub fingerprint: String,
    /// Names the stored text of its file.
    pub source: String,
    pub airflow: Flavor,
    pub timetable: Timetable,
    pub assets: Option<AssetCondition>,
    pub schedule_withheld: Option<String>,
    pub paused_at_creation: bool,
    pub max_active_runs: u32,
    pub max_active_tasks: u32,
    pub max_consecutive_failed_runs: u32,
    pub has_task_limits: bool,
    pub task_count: usize,
    pub display_name: Option<String>,
    pub description: Option<String>,
    pub tags: Vec<String>,
    pub owners: Vec<String>,
    pub outlets: Vec<(TaskId, Asset)>,
    pub inlets: Vec<(TaskId, Asset)>,
}

/// A DAG as lists show it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DagSummary {
    pub card: Card,
    pub release: Release,
    pub loaded_at: Time,
    /// When the current version first appeared.
    pub versioned_at: Time,
    pub paused: bool,
    pub stale: bool,
    pub last: Option<Slot>,
    pub next: Option<Slot>,
}

impl Card {
    /// `source_hash` covers the user's code, and `source` names the file's text.
    pub fn new(def: &DagDef, source_hash: &str, source: String) -> Self {
        let owners = def.tasks.iter().map(|task| task.owner.as_deref().unwrap_or("airflow"));
        let assets = |pick: fn(&crate::model::TaskDef) -> &Vec<Asset>| {
            let tasks = def.tasks.iter();
            tasks
                .flat_map(|task| pick(task).iter().map(|asset| (task.task_id.clone(), asset.clone())))
                .collect()
        };
        Self {
            dag_id: def.dag_id.clone(),
            file: def.file.clone(),
            fingerprint: fingerprint(def, source_hash),
            source,
            airflow: def.airflow,
            timetable: def.timetable.clone(),
            assets: def.assets.clone(),
            schedule_withheld: def.schedule_withheld.clone(),
            paused_at_creation: def.paused_at_creation,
            max_active_runs: match def.timetable.schedule {
                Schedule::Continuous => def.max_active_runs.min(1),
                _ => def.max_active_runs,
            },
            max_active_tasks: def.max_active_tasks,
            max_consecutive_failed_runs: def.max_consecutive_failed_runs,
            has_task_limits: def.tasks.iter().any(|task| task.max_active_tis_per_dag.is_some()),
            task_count: def.tasks.len(),
            display_name: def.display_name.clone(),
            description: def.description.clone(),
            tags: def.tags.clone(),
            owners: owners.collect::<BTreeSet<_>>().into_iter().map(str::to_owned).collect(),
            outlets: assets(|task| &task.outlets),
            inlets: assets(|task| &task.inlets),
        }
    }
}

/// Leaves out what unchanged code can compute from the clock, such as `start_date=days_ago(1)`, and
/// the order of tasks, which a loop over a set changes from one load to the next.
fn fingerprint(def: &DagDef, source_hash: &str) -> String {
    let mut steady = def.clone();
    (steady.timetable.start_date, steady.timetable.end_date) = (None, None);
    (steady.doc_md, steady.description) = (None, None);
    steady.details.clear();
    steady.deadlines.clear();
    steady.params.iter_mut().for_each(|param| param.value = Json::default());
    steady.tags.sort();
    steady.tasks.sort_by(|one, other| one.task_id.cmp(&other.task_id));
    steady.groups.sort_by(|one, other| one.group_id.cmp(&other.group_id));
    for task in &mut steady.tasks {
        (task.start_date, task.end_date) = (None, None);
        task.upstream.sort();
        if !matches!(task.body, Body::Native(_)) {
            task.details.clear();
        }
    }
    let mut hasher = blake3::Hasher::new();
    hasher.update(source_hash.as_bytes()).update(Json::of(&steady).text().as_bytes());
    hasher.finalize().to_hex()[..32].to_owned()
}
