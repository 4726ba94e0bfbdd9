//! The settings of a whole DAG.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{AssetCondition, Length, TaskDef};
use crate::ids::{DagId, GroupId};
use crate::json::Json;
use crate::schedule::Timetable;
use crate::time::{Span, Time};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DagDef {
    pub dag_id: DagId,
    /// Relative to the project's root.
    pub file: String,
    pub line: Option<u32>,
    pub airflow: Flavor,

    pub timetable: Timetable,
    pub assets: Option<AssetCondition>,
    /// Why the timetable must start no run, and what to do about it. The DAG can still be run by hand.
    pub schedule_withheld: Option<String>,
    pub paused_at_creation: bool,

    pub max_active_runs: u32,
    /// For each run, unless `max_active_tasks_across_runs` is set.
    pub max_active_tasks: u32,
    /// Airflow 2 counts the tasks of all runs together.
    pub max_active_tasks_across_runs: bool,
    /// The DAG pauses itself after so many failed runs in a row; 0 for never.
    pub max_consecutive_failed_runs: u32,
    pub run_timeout: Option<Span>,
    pub fail_fast: bool,
    pub deadlines: Vec<Deadline>,
    pub callbacks: DagCallbacks,
    pub params: Vec<Param>,

    pub tasks: Vec<TaskDef>,
    /// A group comes after its parent.
    pub groups: Vec<GroupDef>,

    pub display_name: Option<String>,
    pub description: Option<String>,
    pub doc_md: Option<String>,
    pub tags: Vec<String>,
    /// Settings that the engine does not act on, under Airflow's names, for the runner and for display.
    pub details: BTreeMap<String, Json>,
}

impl Default for DagDef {
    fn default() -> Self {
        Self {
            dag_id: DagId::default(),
            file: String::new(),
            line: None,
            airflow: Flavor::V3,
            timetable: Timetable::default(),
            assets: None,
            schedule_withheld: None,
            paused_at_creation: true,
            max_active_runs: 16,
            max_active_tasks: 16,
            max_active_tasks_across_runs: false,
            max_consecutive_failed_runs: 0,
            run_timeout: None,
            fail_fast: false,
            deadlines: Vec::new(),
            callbacks: DagCallbacks::default(),
            params: Vec::new(),
            tasks: Vec::new(),
            groups: Vec::new(),
            display_name: None,
            description: None,
            doc_md: None,
            tags: Vec::new(),
            details: BTreeMap::new(),
        }
    }
}

/// The major version of Airflow whose behaviour a DAG gets. Airflow 1.10 counts as 2.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Flavor {
    V2,
    #[default]
    V3,
}

/// Which callbacks exist. The functions themselves stay in the DAG's file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DagCallbacks {
    pub success: bool,
    pub failure: bool,
    /// An `sla_miss_callback`, or a task with both an `sla` and an `email`.
    pub sla_miss: bool,
}

/// An alert that fires if the run is unfinished `interval` after its reference time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Deadline {
    pub reference: DeadlineReference,
    pub interval: Span,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DeadlineReference {
    LogicalDate,
    QueuedAt,
    Fixed(Time),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Param {
    pub name: String,
    pub value: Json,
    /// There is no default, so a run's `conf` must give a value.
    pub required: bool,
    pub description: Option<String>,
    /// JSON Schema.
    pub schema: Option<Json>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct GroupDef {
    /// With the prefixes of its parents.
    pub group_id: GroupId,
    pub parent: Option<GroupId>,
    pub label: Option<String>,
    pub tooltip: Option<String>,
    /// For a mapped group: each task in it, at any depth, has this many instances.
    pub mapped: Option<Length>,
}
