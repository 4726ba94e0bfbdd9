//! The operators that are written in Rust.

mod alert;
mod aws;
mod bash;
mod branch;
mod email;
mod http;
mod http_client;
mod lambda;
mod simple_command;
mod smtp;
mod trigger;
mod waits;

use anyhow::{Context, Result, anyhow, bail};
use leeward_core::json::Json;
use leeward_core::turn::{Outcome, RETURN_VALUE};
use leeward_engine::runner::{Job, RawReport};
use leeward_engine::vault::Connection;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

pub use self::alert::alert;
pub use self::waits::{after_wait, end_of_try};
use crate::Workplace;
use crate::arguments::text_like_json;
use crate::spec::Fields;
use crate::template::Scene;

pub struct Turn<'a> {
    pub job: &'a Job,
    pub place: &'a Workplace,
    pub scene: &'a Scene,
    /// The operator was given by its short name, so a result in JSON is kept as a value and not as text.
    pub short: bool,
}

pub async fn execute(operator: &str, arguments: Fields, turn: &Turn<'_>) -> Result<RawReport> {
    let Turn { job, place, .. } = turn;
    // Bash alone has something to do when it is stopped.
    if operator == "bash" {
        return bash::run(arguments, job, place).await;
    }
    let work = Box::pin(async {
        match operator {
            "empty" => Ok(Outcome::Success.into()),
            "email" => email::send(read(arguments)?, job, place).await.map(|()| Outcome::Success.into()),
            "lambda" => lambda::invoke(read(arguments)?, turn).await,
            "http" => http::call(read(arguments)?, turn).await,
            "branch" => branch::choose(read(arguments)?, turn).await,
            "trigger_dag" => trigger::start(read(arguments)?, job).await,
            _ => waits::begin(operator, arguments, turn).await,
        }
    });
    job.stop.run_until_cancelled(work).await.context("the task was stopped")?
}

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
fn read<T: DeserializeOwned>(mut arguments: Fields) -> Result<T> {
    arguments.retain(|_, value| value.text() != "null");
    let text = Json::of(&arguments);
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(text.text())).map_err(|error| {
        let problem = error.to_string();
        anyhow!("bad argument {}", problem.rsplit_once(" at line ").map_or(&*problem, |(problem, _)| problem))
    })
}

/// A result of `null` is not pushed.
fn success(result: Json) -> RawReport {
    let xcoms = if result.text() == "null" { Vec::new() } else { vec![(RETURN_VALUE.into(), result)] };
    RawReport { xcoms, ..Outcome::Success.into() }
}

/// The value that a reply holds, with every digit kept, or else its text.
fn json_or_text(text: &str) -> Json {
    match Json::parse(text) {
        // In valid JSON a line break is only ever white space.
        Ok(json) => Json::parse(&json.text().replace(['\n', '\r'], " ")).unwrap_or(json),
        Err(_) => Json::of(&text),
    }
}

/// The JSON to send for a payload. Text that holds an object or a list is that JSON already.
fn json_body(payload: &Json) -> String {
    text_like_json(payload).filter(|text| Json::parse(text).is_ok()).unwrap_or_else(|| payload.text().into())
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

pub async fn say(job: &Job, line: &str) {
    job.host.log(format!("{line}\n").as_bytes()).await;
}
