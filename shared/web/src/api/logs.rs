//! The log of a try, in pages of whole lines.

use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use leeward_core::ids::{MapIndex, RunKey};
use leeward_core::json::Json;
use leeward_engine::service::LogCursor;
use serde::Serialize;
use serde_json::json;
use utoipa::ToSchema;

use super::VIEWER;
use super::instances::{INSTANCE, Index, no_such_try};
use super::runs::RUN;
use crate::App;
use crate::error::{ApiError, Result};
use crate::http::{Call, Instant, Operation, Output, Routes, query};

const PAGE_BYTES: usize = 2 << 20;
/// Behind a gateway a longer line is given in parts, so that it fits in a reply however it is escaped.
const LONGEST_LINE: usize = 256 << 10;
const NDJSON: &str = "application/x-ndjson";

pub fn routes(routes: &mut Routes) {
    routes.add(&format!("GET {INSTANCE}/logs/{{try_number}}"), VIEWER, get_log).and_v1();
    routes.add(&format!("GET {RUN}/callbackLog"), VIEWER, get_callback_log);
}

query! {
    struct LogQuery { token: Option<String>, full_content: Option<bool> }
}

#[derive(Serialize, ToSchema)]
struct LogLine {
    #[serde(skip_serializing_if = "Option::is_none")]
    timestamp: Option<Instant>,
    event: String,
}

impl LogLine {
    /// A line that `logging` wrote begins with its time in brackets.
    fn of(line: &str) -> Self {
        let stamp = line.strip_prefix('[').and_then(|rest| rest.split_once(']'));
        Self { timestamp: stamp.and_then(|(time, _)| time.parse().ok()), event: line.to_owned() }
    }
}

#[derive(Serialize, ToSchema)]
struct LogLines {
    content: Vec<LogLine>,
    /// Pass it as `token` to go on. Null once the try has ended and all has been read.
    continuation_token: Option<String>,
}

struct Log {
    text: String,
    token: Option<String>,
    media_type: Option<&'static str>,
}

impl Output for Log {
    fn respond(self, app: &App) -> Result<Response> {
        let lines = self.text.lines().map(LogLine::of);
        let (mut response, token_header) = match self.media_type {
            None => {
                return LogLines { content: lines.collect(), continuation_token: self.token }.respond(app);
            }
            Some(NDJSON) => {
                let body: String = lines.map(|line| format!("{}\n", Json::of(&line).text())).collect();
                (([(header::CONTENT_TYPE, NDJSON)], body).into_response(), "airflow-continuation-token")
            }
            Some(_) => (self.text.into_response(), "leeward-continuation-token"),
        };
        if let Some(token) = self.token.and_then(|token| HeaderValue::try_from(token).ok()) {
            response.headers_mut().insert(token_header, token);
        }
        Ok(response)
    }

    fn describe(operation: &mut Operation) {
        LogLines::describe(operation);
        operation.reply(StatusCode::OK, NDJSON, json!({"type": "string"}));
        operation.reply(StatusCode::OK, "text/plain", json!({"type": "string"}));
    }
}

#[derive(Clone, Copy)]
struct Source<'a> {
    run: &'a RunKey,
    task: Option<(&'a str, MapIndex)>,
    try_number: u32,
    /// Known before reading, so that nothing written in between is missed.
    has_ended: bool,
}

async fn get_log(call: Call, (index, query): (Index, LogQuery)) -> Result<Log> {
    let (row, try_number) = (index.row(&call).await?, call.number("try_number")?);
    let instance = &row.instance;
    if try_number > instance.try_number {
        return Err(no_such_try(&row, try_number));
    }
    let is_open =
        |attempt: &leeward_core::run::Try| attempt.number == try_number && attempt.ended_at.is_none();
    let is_waiting =
        try_number == instance.try_number && (instance.turn.is_some() || instance.waiting.is_some());
    let has_ended = !is_waiting && !instance.tries().iter().any(is_open);
    let task = Some((row.def().task_id.as_str(), row.map_index));
    read(&call, Source { run: &row.run.info.key, task, try_number, has_ended }, query).await
}

/// What the DAG's own callbacks wrote.
async fn get_callback_log(call: Call, query: LogQuery) -> Result<Log> {
    let run = &call.run_key().await?;
    let has_ended = call
        .engine()
        .read_run_by_key(run, |run| run.status().state.is_finished() && run.turns().next().is_none());
    read(&call, Source { run, task: None, try_number: 0, has_ended: has_ended.await? }, query).await
}

/// A token is a number of bytes to skip, and the engine's place that they are counted from.
async fn read(call: &Call, source: Source<'_>, query: LogQuery) -> Result<Log> {
    let bad_token = || ApiError::bad_request("The token is not one that this log gave.");
    let (skip, place) = query.token.as_deref().unwrap_or("0-").split_once('-').ok_or_else(bad_token)?;
    let skip = skip.parse::<u32>().map_err(|_| bad_token())? as usize;
    let fetch = |place: &str, size| {
        let cursor = if place.is_empty() { LogCursor::Start } else { LogCursor::After(place.to_owned()) };
        async move { call.engine().read_log(source.run, source.task, source.try_number, &cursor, size).await }
    };
    let is_whole = query.full_content == Some(true) && call.app.patience.is_none();
    let page = fetch(place, if is_whole { usize::MAX } else { skip + PAGE_BYTES }).await?;
    let (length, mut text, next) = (page.text.len(), page.text, page.next.unwrap_or_default());
    if page.more && !text.ends_with('\n') {
        let following = fetch(&next, 1).await?.text;
        text.extend(following.split_inclusive('\n').next());
    }
    let rest = text.get(skip..).ok_or_else(bad_token)?;
    let taken = call.app.patience.map_or(rest.len(), |_| fitting(rest, call.app.page_bytes()));
    let token = match (skip + taken).checked_sub(length) {
        Some(_) if source.has_ended && !page.more => None,
        Some(beyond) => Some(format!("{beyond}-{next}")),
        None => Some(format!("{}-{place}", skip + taken)),
    };
    let media_type = ["text/plain", NDJSON].into_iter().find(|media_type| call.prefers(media_type));
    Ok(Log { text: rest[..taken].to_owned(), token, media_type })
}

/// How much of `text` fits in `budget` bytes once its lines are JSON.
fn fitting(text: &str, mut budget: usize) -> usize {
    let mut taken = 0;
    for line in text.split_inclusive('\n') {
        let part = &line[..line.floor_char_boundary(LONGEST_LINE)];
        let Some(left) = budget.checked_sub(Json::of(&LogLine::of(part)).text().len() + 1) else { break };
        (budget, taken) = (left, taken + part.len());
        if part.len() < line.len() {
            break;
        }
    }
    taken
}
