//! How long runs and tasks took over time, and when that was unusual.

use axum::extract::Path;
use axum_extra::extract::Query;
use leeward_core::ids::{DagId, TaskId, TaskIndex};
use leeward_core::state::TaskState;
use serde_json::{Value, json};

use super::DagPage;
use super::history::{Column, History, Window};
use crate::error::{ApiError, Result};
use crate::pages::drawing::chart::{Axis, Usual};
use crate::pages::listing::{Paging, ROWS};
use crate::pages::{View, rows, states, text};

/// A state and a number of seconds for each run, where there is one.
struct Series {
    points: Vec<Option<(TaskState, f64)>>,
    usual: Option<Usual>,
    longest: f64,
}

impl Series {
    /// Failures are often quick, so they set what is usual only when nothing has succeeded.
    fn new(history: &History, point: impl Fn(&Column) -> Option<(TaskState, f64)>) -> Self {
        let points: Vec<_> = history.columns.iter().map(point).collect();
        let all = points.iter().flatten().map(|&(_, seconds)| seconds);
        let successes = points.iter().flatten().filter(|(state, _)| *state == TaskState::Success);
        let usual = Usual::of(successes.map(|&(_, seconds)| seconds).collect());
        let usual = usual.or_else(|| Usual::of(all.clone().collect()));
        Self { usual, longest: all.fold(0.0, f64::max), points }
    }

    fn of_task(history: &History, task_id: &TaskId, task: TaskIndex) -> Self {
        Self::new(history, |column| {
            let outcome = column.outcome(task_id, task)?;
            let has_run = |state: &TaskState| matches!(state, TaskState::Success | TaskState::Failed);
            states::overall(outcome.tally).filter(has_run).zip(outcome.seconds)
        })
    }

    fn is_slow(&self, seconds: f64) -> bool {
        self.usual.is_some_and(|usual| usual.finds_slow(seconds))
    }

    fn slow_count(&self) -> usize {
        self.points.iter().flatten().filter(|&&(_, seconds)| self.is_slow(seconds)).count()
    }

    fn median(&self) -> f64 {
        self.usual.map_or(0.0, |usual| usual.median)
    }

    fn chart(&self, history: &History) -> Value {
        let axis = Axis::covering(self.longest);
        let bar = |(point, Column { run, .. }): (&Option<(TaskState, f64)>, &Column)| {
            let (state, seconds) = (point.map(|point| point.0), point.map_or(0.0, |point| point.1));
            json!({
                "run_id": run.info.run_id,
                "date": run.info.run_after,
                "state": state,
                "seconds": seconds,
                "percent": axis.percent(seconds).max(1.0),
                "is_slow": self.is_slow(seconds),
            })
        };
        json!({
            "bars": self.points.iter().zip(&history.columns).map(bar).collect::<Vec<_>>(),
            "axis": axis,
            "usual": self.usual.map(|usual| usual.median),
            "usual_percent": axis.percent(self.median()),
        })
    }

    /// A path of the slow bars or of the others, each 4 wide with its gap and at most 20 high.
    fn spark(&self, slow: bool) -> String {
        let bar = |(index, point): (usize, &Option<(TaskState, f64)>)| {
            let (_, seconds) = point.filter(|&(_, seconds)| self.is_slow(seconds) == slow)?;
            Some(format!("M{} 20v-{:.0}h3V20", index * 4, (20.0 * seconds / self.longest).max(1.0)))
        };
        self.points.iter().enumerate().filter_map(bar).collect()
    }
}

pub async fn durations(
    page: DagPage,
    Query(window): Query<Window>,
    Query(paging): Query<Paging>,
) -> Result<View> {
    let (graph, history) = futures::try_join!(page.graph(), page.history(window))?;
    let runs = Series::new(&history, |Column { run, .. }| {
        Some((run.state.into(), text::seconds(run.started_at, run.ended_at, run.ended_at?)?))
    });
    let ids = graph.def.tasks.iter().map(|def| &def.task_id).enumerate();
    let series = ids.map(|(task, task_id)| (task_id, Series::of_task(&history, task_id, task)));
    let mut tasks: Vec<_> = series.filter(|(_, series)| series.usual.is_some()).collect();
    tasks.sort_by_cached_key(|(_, series)| (series.slow_count() == 0, (-1e6 * series.median()) as i64));
    let list = paging.of(ROWS, tasks).map(|(task_id, series)| {
        json!({
            "task_id": task_id,
            "usual": series.median(),
            "latest": series.points.iter().flatten().last().map(|&(_, seconds)| seconds),
            "longest": series.longest,
            "slow_count": series.slow_count(),
            "width": series.points.len().max(25) * 4,
            "usual_bars": series.spark(false),
            "slow_bars": series.spark(true),
        })
    });
    let data = json!({"series": runs.chart(&history), "list": list, "window": history.window});
    Ok(page.view("dag/durations.html", data).watchful(history.is_busy()))
}

pub async fn task(
    page: DagPage,
    Path((dag_id, task_id)): Path<(DagId, TaskId)>,
    Query(window): Query<Window>,
) -> Result<View> {
    let (graph, history) = futures::try_join!(page.graph(), page.history(window))?;
    let missing = || ApiError::not_found(format!("DAG '{dag_id}' has no task '{task_id}' now."));
    let task = graph.index_of(&task_id).ok_or_else(missing)?;
    let series = Series::of_task(&history, &task_id, task).chart(&history);
    let data = json!({"task": rows::task(&graph, task), "series": series, "window": history.window});
    Ok(page.view("dag/task.html", data).watchful(history.is_busy()))
}
