//! Waiting for a run: a line of JSON at each interval, and one the moment that it ends.

use std::collections::BTreeMap;
use std::time::Duration;

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures::stream;
use leeward_core::ids::{RunKey, UNMAPPED};
use leeward_core::json::Json;
use leeward_core::run::{Run, xcom};
use leeward_core::state::RunState;
use leeward_core::turn::RETURN_VALUE;
use leeward_engine::Engine;
use serde::Serialize;
use serde_json::json;
use tokio::time::{Instant, timeout_at};

use crate::App;
use crate::api::tasks::detail;
use crate::error::{ApiError, Result};
use crate::http::{Call, Operation, Output, query};

const NDJSON: &str = "application/x-ndjson";

query! {
    pub struct WaitQuery { interval: f64, result: Vec<String> }
}

#[derive(Serialize)]
struct Line {
    state: RunState,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    results: BTreeMap<String, Json>,
}

pub struct Waiter {
    engine: Engine,
    key: RunKey,
    interval: Duration,
    tasks: Vec<String>,
    /// Behind a gateway, the reply ends by then even if the run has not. The caller asks again.
    deadline: Option<Instant>,
}

pub async fn wait_dag_run_until_finished(call: Call, query: WaitQuery) -> Result<Waiter> {
    if query.interval <= 0.0 {
        return Err(ApiError::invalid("query", "interval", "Expected a number of seconds above 0."));
    }
    let deadline = call.app.patience.map(|patience| Instant::now() + patience);
    let interval = Duration::from_secs_f64(query.interval.clamp(0.05, 86_400.0));
    Ok(Waiter {
        engine: call.engine().clone(),
        key: call.run_key().await?,
        interval,
        tasks: query.result,
        deadline,
    })
}

impl Waiter {
    async fn line(&self, is_first: bool) -> Result<Line> {
        if !is_first {
            let until = self.deadline.into_iter().fold(Instant::now() + self.interval, Instant::min);
            timeout_at(until, self.engine.wait_until_finished(&self.key)).await.ok().transpose()?;
        }
        let look = |run: &Run| {
            let state = run.status().state;
            let declared: Vec<String> = detail(&run.graph().def.details, "result_tasks").unwrap_or_default();
            let tasks = if self.tasks.is_empty() { &declared } else { &self.tasks };
            let pushed = |task_id: &String| {
                let instances = run.instances_of(run.graph().index_of(task_id)?);
                let values =
                    instances.filter_map(|(_, instance)| Some(xcom(instance, RETURN_VALUE)?.value.clone()));
                Some((
                    task_id.clone(),
                    run.map_indexes(task_id).contains(&UNMAPPED),
                    values.collect::<Vec<_>>(),
                ))
            };
            (state, tasks.iter().filter(|_| state.is_finished()).filter_map(pushed).collect::<Vec<_>>())
        };
        let (state, pushed) = self.engine.read_run_by_key(&self.key, look).await?;
        let mut results = BTreeMap::new();
        for (task_id, is_single, stored) in pushed.into_iter().filter(|(.., stored)| !stored.is_empty()) {
            let mut values = Vec::new();
            for value in &stored {
                values.push(self.engine.xcom_value(value).await?);
            }
            results.insert(task_id, if is_single { values.remove(0) } else { Json::of(&values) });
        }
        Ok(Line { state, results })
    }
}

impl Output for Waiter {
    fn respond(self, _: &App) -> Result<Response> {
        let next = |state: Option<(Self, bool)>| async move {
            let Some((waiter, is_first)) = state else { return Ok::<_, ApiError>(None) };
            let line = waiter.line(is_first).await?;
            let is_last = line.state.is_finished()
                || waiter.deadline.is_some_and(|deadline| deadline <= Instant::now());
            // A user's value keeps the white space that it came with.
            let text = Json::of(&line).text().replace(['\r', '\n'], " ") + "\n";
            Ok(Some((text, (!is_last).then_some((waiter, false)))))
        };
        let body = axum::body::Body::from_stream(stream::try_unfold(Some((self, true)), next));
        Ok(([(header::CONTENT_TYPE, NDJSON)], body).into_response())
    }

    fn describe(operation: &mut Operation) {
        operation.reply(StatusCode::OK, NDJSON, json!({"type": "string"}));
    }
}
