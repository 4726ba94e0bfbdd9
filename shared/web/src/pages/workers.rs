//! What the workers of each queue are doing.

use std::collections::BTreeMap;

use axum::extract::{Query, State};
use leeward_core::run::Run;
use leeward_core::state::{RunState, TaskState};
use leeward_engine::service::RunFilter;
use serde_json::json;

use super::listing::{Paging, ROWS};
use super::run::read_each;
use super::{View, rows};
use crate::App;
use crate::error::Result;

const MOST_RUNS: usize = 100;
const DEFAULT_QUEUE: &str = "default";

pub async fn workers(State(App { engine, .. }): State<App>, Query(paging): Query<Paging>) -> Result<View> {
    let running = RunFilter { states: vec![RunState::Running], ..RunFilter::default() };
    let (runs, now) = (engine.first_runs(running, MOST_RUNS).await?, engine.now());
    let at_work = |run: &Run| {
        let turns = run.turns().filter_map(|(_, turn)| {
            let (task_id, map_index) = turn.instance.as_ref()?;
            let (task, instance) = (run.graph().index_of(task_id)?, run.instance(task_id, *map_index)?);
            let queue = run.graph().task(task).queue.as_deref().unwrap_or(DEFAULT_QUEUE).to_owned();
            Some((
                turn.launched_at,
                queue,
                instance.state,
                rows::instance(run, (task, *map_index, instance), now),
            ))
        });
        turns.collect::<Vec<_>>()
    };
    let mut queues = BTreeMap::from([(DEFAULT_QUEUE.to_owned(), BTreeMap::<TaskState, usize>::new())]);
    let mut turns = Vec::new();
    for (run, found) in read_each(&engine, &runs, at_work).await? {
        for (since, queue, state, instance) in found {
            *queues.entry(queue.clone()).or_default().entry(state).or_default() += 1;
            turns.push((since, queue, run, instance));
        }
    }
    turns.sort_by_key(|turn| turn.0);
    let list = paging.of(ROWS, turns).map(|(since, queue, run, instance)| {
        json!({"since": since, "queue": queue, "run": rows::run(run, now), "instance": instance})
    });
    let data = json!({"queues": queues, "machines": engine.worker_machines().await?, "list": list, "runs_read": (runs.len() == MOST_RUNS).then_some(MOST_RUNS)});
    Ok(View::new("admin/workers.html", data).watchful(!runs.is_empty()))
}
