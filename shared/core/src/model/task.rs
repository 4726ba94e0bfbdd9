//! The settings of one task.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Asset;
use crate::ids::{GroupId, PoolName, TaskId};
use crate::json::{Json, is_default};
use crate::state::TriggerRule;
use crate::time::{Span, Time};

#[serde_with::apply(_ => #[serde(skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TaskDef {
    pub task_id: TaskId,
    pub line: Option<u32>,
    /// The innermost group.
    pub group: Option<GroupId>,
    pub upstream: Vec<TaskId>,
    /// Labels of the edges from upstream tasks.
    pub labels: BTreeMap<TaskId, String>,
    pub body: Body,
    /// For a task that is itself mapped. One in a mapped group has its group's length instead.
    pub mapped: Option<Length>,
    pub role: Role,

    pub trigger_rule: TriggerRule,
    pub depends_on_past: bool,
    pub wait_for_downstream: bool,
    /// A run whose logical date is outside these does not have this task. Left out when the DAG's own hold.
    pub start_date: Option<Time>,
    pub end_date: Option<Time>,

    pub retry: Retry,
    pub execution_timeout: Option<Span>,
    pub sla: Option<Span>,
    pub callbacks: TaskCallbacks,

    /// Empty means one slot of `default_pool`.
    pub pools: Vec<PoolClaim>,
    /// 1 when not given.
    pub priority_weight: Option<i64>,
    pub weight_rule: WeightRule,
    pub max_active_tis_per_dag: Option<u32>,
    pub max_active_tis_per_dagrun: Option<u32>,
    /// Left out for the default queue.
    pub queue: Option<String>,
    pub reuse_process: bool,

    pub inlets: Vec<Asset>,
    pub outlets: Vec<Asset>,

    /// The operator's name as users see it, such as `BashOperator` or `@task`.
    pub operator: String,
    pub owner: Option<String>,
    pub display_name: Option<String>,
    /// Settings that the engine does not act on, under Airflow's names (`doc_md`, `template_fields`,
    /// `ui_color`, `params`, `executor_config`), for the runner and for display.
    pub details: BTreeMap<String, Json>,
}

/// What runs the task.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Body {
    /// The operator object that the DAG's file builds.
    #[default]
    Python,
    /// Nothing: the engine marks it successful.
    Empty,
    /// An operator written in Rust, with no interpreter.
    Native(NativeCall),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NativeCall {
    /// The short name, such as `bash`.
    pub operator: String,
    /// An object, with its templates not yet rendered.
    pub arguments: Json,
}

/// How many instances a mapped task or group has. The runner works out what each one is given.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Length {
    Literal(u32),
    /// The length of a task's XCom or, if that task is mapped, the number of its instances that pushed it.
    Xcom {
        task: TaskId,
        key: String,
    },
    Product(Vec<Length>),
    Sum(Vec<Length>),
    Shortest(Vec<Length>),
    Longest(Vec<Length>),
}

impl Length {
    /// The XComs that it depends on.
    pub fn sources(&self) -> Vec<(&TaskId, &str)> {
        match self {
            Self::Literal(_) => Vec::new(),
            Self::Xcom { task, key } => vec![(task, key)],
            Self::Product(parts) | Self::Sum(parts) | Self::Shortest(parts) | Self::Longest(parts) => {
                parts.iter().flat_map(Self::sources).collect()
            }
        }
    }

    /// `None` if the length of some XCom is unknown.
    pub fn resolve(&self, xcom: &impl Fn(&TaskId, &str) -> Option<usize>) -> Option<usize> {
        let each = |parts: &[Length]| parts.iter().map(|part| part.resolve(xcom)).collect::<Option<Vec<_>>>();
        match self {
            Self::Literal(length) => Some(*length as usize),
            Self::Xcom { task, key } => xcom(task, key),
            Self::Product(parts) => Some(each(parts)?.into_iter().fold(1, usize::saturating_mul)),
            Self::Sum(parts) => Some(each(parts)?.into_iter().fold(0, usize::saturating_add)),
            Self::Shortest(parts) => each(parts)?.into_iter().min(),
            Self::Longest(parts) => each(parts)?.into_iter().max(),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    #[default]
    Work,
    Setup,
    /// Its setups are those of its direct upstream tasks that are setups.
    Teardown {
        fails_run: bool,
    },
}

impl Role {
    pub fn is_teardown(self) -> bool {
        matches!(self, Self::Teardown { .. })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Retry {
    pub retries: u32,
    pub delay: Span,
    /// What each delay is multiplied by; `retry_exponential_backoff=True` is 2.
    pub backoff: Option<f64>,
    pub max_delay: Option<Span>,
}

impl Default for Retry {
    fn default() -> Self {
        Self { retries: 0, delay: Span::seconds(300), backoff: None, max_delay: None }
    }
}

/// Which outcomes have a callback or an email.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TaskCallbacks {
    pub success: bool,
    pub failure: bool,
    pub retry: bool,
    pub skipped: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PoolClaim {
    pub pool: PoolName,
    pub slots: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum WeightRule {
    #[default]
    Downstream,
    Upstream,
    Absolute,
}
