//! The operators that are written in Rust.

mod aws;
mod bash;
mod email;

use anyhow::{Context, Result, anyhow, bail};
use leeward_core::json::Json;
use leeward_engine::runner::Job;
use leeward_engine::vault::Connection;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::Workplace;

/// Runs an operator for a Python class, on arguments that are already rendered.
pub async fn call(operator: &str, arguments: &Json, job: &Job, place: &Workplace) -> Result<Json> {
    let arguments = arguments.read()?;
    match operator {
        "bash" => Ok(Json::of(&bash::execute(&read(arguments)?, job, place).await?)),
        "email" => email::send(read(arguments)?, job, place).await.map(|()| Json::default()),
        _ => bail!("there is no native operator '{operator}'"),
    }
}

/// A null argument counts as not given.
fn read<T: DeserializeOwned>(mut arguments: Map<String, Value>) -> Result<T> {
    arguments.retain(|_, value| !value.is_null());
    serde_path_to_error::deserialize(Value::Object(arguments))
        .map_err(|error| anyhow!("bad argument: {error}"))
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected one value or a list of them")]
enum OneOrMany<T> {
    Many(Vec<T>),
    One(T),
}

impl<T> Default for OneOrMany<T> {
    fn default() -> Self {
        Self::Many(Vec::new())
    }
}

impl<T> std::ops::Deref for OneOrMany<T> {
    type Target = [T];
    fn deref(&self) -> &[T] {
        match self {
            Self::Many(values) => values,
            Self::One(value) => std::slice::from_ref(value),
        }
    }
}

fn extra_of(connection: &Connection) -> Result<Map<String, Value>> {
    let Some(text) = connection.extra.as_deref().filter(|text| !text.trim().is_empty()) else {
        return Ok(Map::new());
    };
    let object = serde_json::from_str(text).ok();
    object.with_context(|| format!("the extra of Connection '{}' is not a JSON object", connection.conn_id))
}

/// A Connection given as a URI has only text in its extra.
fn is_on(value: Option<&Value>) -> bool {
    match value {
        Some(Value::Bool(on)) => *on,
        Some(Value::String(text)) => !["", "false", "0", "no"].contains(&&*text.to_lowercase()),
        Some(Value::Number(number)) => number.as_f64() != Some(0.0),
        _ => false,
    }
}

async fn say(job: &Job, line: &str) {
    job.host.log(format!("{line}\n").as_bytes()).await;
}
