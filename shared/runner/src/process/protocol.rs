//! The messages between the runner and `leeward.process`. Each is one line of JSON.

use std::collections::BTreeMap;
use std::path::PathBuf;

use leeward_core::json::Json;
use leeward_core::model::DagDef;
use leeward_core::turn::Launch;
use leeward_engine::runner::{Answer, ImportError, Question, RawReport};
use serde::{Deserialize, Serialize};

use crate::code::Sources;

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Command<'a> {
    Configure {
        settings: serde_json::Value,
    },
    Warm {
        modules: &'a [&'a str],
    },
    /// Comes with the child's socket and output pipe. The child replies, on that socket.
    Fork {},
    /// With no `pid`, only collects children that have exited.
    Reap {
        pid: Option<u32>,
        kill: bool,
    },
    /// `definitions` take the place of a YAML file.
    Load {
        file: &'a str,
        definitions: &'a [DagDef],
    },
    /// `definition` takes the place of a YAML file. With `to_share`, the reply says if forking is safe.
    Execute {
        file: &'a str,
        dag_id: &'a str,
        sources: &'a Json,
        definition: Option<&'a DagDef>,
        to_share: bool,
    },
    Turn {
        launch: &'a Launch,
        /// In seconds since 1970.
        deadline: Option<f64>,
        is_last: bool,
    },
    Answer {
        question: &'a Question,
    },
    Reply {
        id: String,
        value: Json,
        #[serde(skip_serializing_if = "Option::is_none")]
        error: Option<String>,
    },
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Message {
    Started(u32),
    Call {
        id: String,
        request: Json,
    },
    /// The caller was interrupted, and waits no longer.
    Cancel(String),
    Rendered(Json),

    Ready {
        forkable: bool,
    },
    /// The exit status, or minus the signal. `None` while the child runs.
    Reaped(Option<i32>),
    Loaded(Box<Loaded>),
    Executed {
        forkable: bool,
        libraries: Vec<Module>,
    },
    Reported {
        report: Box<RawReport>,
        libraries: Vec<Module>,
    },
    Answered(Answer),
    Failed(String),
}

/// A library module that was not warm, and the installed package that it is from, if any.
pub type Module = (String, Option<String>);

/// When a file's status last changed, in nanoseconds, and its size. `None` for a missing file.
pub type Stamp = Option<(i64, u64)>;

#[derive(Deserialize)]
pub struct Loaded {
    pub dags: Vec<Json>,
    pub errors: Vec<ImportError>,
    pub plugin_errors: BTreeMap<String, String>,
    pub menu_links: BTreeMap<String, String>,
    pub sources: Sources,
    pub stamps: BTreeMap<PathBuf, Stamp>,
    pub volatile: bool,
    pub libraries: Vec<Module>,
}
