//! What a YAML file says beyond the DAG model. It rides in the definition's `details`, where both the native
//! operators and Python's `leeward.yaml_tasks` read it, so that the format is parsed once.

use std::collections::BTreeMap;

use anyhow::Result;
use indexmap::IndexMap;
use leeward_core::ids::TaskId;
use leeward_core::json::{Json, is_default};
use leeward_core::model::{DagDef, Length, TaskDef};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub const KEY: &str = "yaml";

pub type Fields = IndexMap<String, Json>;

fn read<T: DeserializeOwned + Default>(details: &BTreeMap<String, Json>) -> Result<T> {
    Ok(details.get(KEY).map(Json::read).transpose()?.unwrap_or_default())
}

#[serde_with::apply(_ => #[serde(skip_serializing_if = "is_default")])]
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct DagSpec {
    /// Where template files are looked for, relative to the project's root.
    pub folders: Vec<String>,
    /// Only Jinja2 can render this DAG's templates.
    pub custom_jinja: bool,
    pub native_objects: bool,
    /// What the file probably does not mean, each with its line.
    pub doubts: Vec<(u32, String)>,
    /// Arguments of `DAG` that only Python can make: callbacks, macros and filters.
    pub arguments: Fields,
    /// For Python code that looks at `dag.default_args`. Each task has its share already.
    pub default_args: Fields,
}

impl DagSpec {
    pub fn of(dag: &DagDef) -> Result<Self> {
        read(&dag.details)
    }
}

#[serde_with::apply(_ => #[serde(skip_serializing_if = "is_default")])]
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TaskSpec {
    /// The operator or decorator by which Python can run the task, if it can.
    pub class: Option<String>,
    pub decorator: bool,
    /// The operator was given by its short name, and so keeps JSON as JSON.
    pub short: bool,
    /// For Python: callbacks and, unless the task is native, the operator's own arguments.
    pub arguments: Fields,
    /// For Python: defaults that apply only if the operator takes them.
    pub default_args: Fields,
    /// For Python: the settings that the task gives, and those that its defaults give. The rest are its class's to choose.
    pub own_settings: Vec<String>,
    pub default_settings: Vec<String>,
    /// The product of these, with the last varying fastest.
    pub expand: IndexMap<String, Source>,
    pub expand_kwargs: Option<Source>,
    /// A sensor has `mode: reschedule`.
    pub reschedules: bool,
    pub discards_result: bool,
    pub multiple_outputs: Option<bool>,
    pub map_index_template: Option<String>,
    pub email_on_failure: bool,
    pub email_on_retry: bool,
}

impl TaskSpec {
    pub fn of(task: &TaskDef) -> Result<Self> {
        read(&task.details)
    }

    pub fn has_callbacks(&self) -> bool {
        self.arguments.keys().any(|name| name.contains("_callback"))
    }

    pub fn sources(&self) -> impl Iterator<Item = &Source> {
        self.expand.values().chain(&self.expand_kwargs)
    }
}

/// What a task is mapped over.
#[derive(PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    Literal(Vec<Json>),
    Xcom { task: TaskId, key: String },
}

impl Source {
    pub fn length(&self) -> Length {
        match self {
            Self::Literal(items) => Length::Literal(items.len() as u32),
            Self::Xcom { task, key } => Length::Xcom { task: task.clone(), key: key.clone() },
        }
    }
}
