//! What failed, what is running, what is late and what is next.

use axum::extract::{Query, State};
use futures::future::try_join_all;
use leeward_core::dag::DagSummary;
use leeward_core::model::DeadlineReference;
use leeward_core::run::Run;
use leeward_core::state::{RunState, TaskState};
use leeward_core::summary::RunSummary;
use leeward_core::time::{Span, Time};
use leeward_core::turn::Until;
use leeward_engine::Engine;
use leeward_engine::service::RunFilter;
use serde::Serialize;
use serde_json::{Value, json};

use super::listing::Paging;
use super::{View, rows};
use crate::App;
use crate::error::Result;

const SHOWN: usize = 8;
/// The counts go no higher, and no more runs than this are opened to look for approvals and missed deadlines.
const COUNTED: usize = 200;
const OPENED: usize = 30;
/// A run that has not started this long after its time is late.
const GRACE: Span = Span::seconds(120);
const DAY: Span = Span::seconds(86_400);

#[derive(Serialize)]
struct Late {
    dag_id: String,
    run_id: Option<String>,
    due: Time,
    reason: Option<String>,
}

pub async fn home(State(App { engine, .. }): State<App>, Query(paging): Query<Paging>) -> Result<View> {
    let now = engine.now();
    let runs = |states: &[RunState]| {
        engine.first_runs(RunFilter { states: states.to_vec(), ..RunFilter::default() }, COUNTED)
    };
    let (mut dags, project, mut failed, active) = futures::try_join!(
        engine.dags(),
        engine.project(),
        runs(&[RunState::Failed]),
        runs(&[RunState::Queued, RunState::Running])
    )?;
    dags.retain(|dag| !dag.stale);
    let dag_count = dags.len();
    dags.retain(|dag| !dag.paused);
    failed.retain(|run| run.ended_at > Some(now - DAY));
    failed.sort_by_key(|run| std::cmp::Reverse(run.ended_at));
    let (running, queued): (Vec<_>, Vec<_>) =
        active.into_iter().partition(|run| run.state == RunState::Running);

    let look = |run: &Run| (rows::progress(run.total_tally()), approvals(run, now), overdue(run, now));
    let opened = super::run::read_each(&engine, running.iter().take(OPENED), look).await?;
    let mut late = not_started(&dags, &queued, now);
    let (mut running_rows, mut asked) = (Vec::new(), Vec::new());
    for (run, (progress, approvals, overdue)) in opened {
        running_rows.push(rows::merged(rows::run(run, now), progress));
        asked.extend(approvals);
        late.extend(overdue);
    }
    late.sort_by_key(|late| late.due);
    let late_count = late.len();
    let late = try_join_all(late.into_iter().take(SHOWN).map(|late| explain(&engine, late))).await?;

    let mut upcoming: Vec<_> =
        dags.iter().filter(|dag| dag.next.is_some_and(|slot| slot.run_after > now - GRACE)).collect();
    upcoming.sort_by_key(|dag| dag.next.map(|slot| slot.run_after));
    let errors =
        project.broken.iter().flat_map(|file| file.errors.iter().map(move |error| (&file.file, error)));
    let count = |count: usize| if count < COUNTED { count.to_string() } else { format!("{COUNTED}+") };
    let failed_rows: Vec<_> = failed.iter().take(SHOWN).map(|run| rows::run(run, now)).collect();
    let data = json!({
        "dag_count": dag_count,
        "active_count": dags.len(),
        "failed": {"count": count(failed.len()), "rows": failed_rows},
        "running": {"count": count(running.len()), "rows": running_rows[..running_rows.len().min(SHOWN)]},
        "late": {"count": late_count, "rows": late},
        "approvals": asked[..asked.len().min(SHOWN)],
        "upcoming": upcoming.into_iter().take(SHOWN).map(rows::dag).collect::<Vec<_>>(),
        "import_errors": paging
            .of(SHOWN, errors)
            .map(|(file, error)| json!({"file": file, "line": error.line, "message": error.message})),
    });
    Ok(View::new("home.html", data).watchful(!running.is_empty()))
}

/// At most one for each DAG. A backfill's runs are queued on purpose.
fn not_started(active_dags: &[DagSummary], queued: &[RunSummary], now: Time) -> Vec<Late> {
    let waiting = queued.iter().filter(|run| run.info.backfill.is_none());
    let oldest: std::collections::HashMap<_, _> = waiting.map(|run| (&run.info.dag_id, &run.info)).collect();
    let late = |dag: &DagSummary| {
        let run = oldest.get(&dag.card.dag_id);
        let due = run.map(|run| run.run_after.max(run.queued_at)).or(dag.next.map(|slot| slot.run_after))?;
        let run_id = run.map(|run| run.run_id.to_string());
        (due + GRACE < now).then(|| Late { dag_id: dag.card.dag_id.to_string(), run_id, due, reason: None })
    };
    active_dags.iter().filter_map(late).collect()
}

/// The earliest deadline or SLA that a running run has missed.
fn overdue(run: &Run, now: Time) -> Option<Late> {
    let (info, graph) = (run.info(), run.graph());
    let deadlines = graph.def.deadlines.iter().filter_map(|deadline| {
        let from = match deadline.reference {
            DeadlineReference::LogicalDate => info.logical_date?,
            DeadlineReference::QueuedAt => info.queued_at,
            DeadlineReference::Fixed(at) => at,
        };
        Some((from + deadline.interval, "The run is past its deadline.".to_owned()))
    });
    let slas = (0..graph.len()).filter(|&task| run.tally(task).unfinished() > 0).filter_map(|task| {
        let def = graph.task(task);
        Some((info.run_after + def.sla?, format!("Task '{}' is past its SLA.", def.task_id)))
    });
    let (due, reason) =
        deadlines.chain(slas).min().filter(|(due, _)| *due < now && info.backfill.is_none())?;
    Some(Late {
        dag_id: info.dag_id.to_string(),
        run_id: Some(info.run_id.to_string()),
        due,
        reason: Some(reason),
    })
}

async fn explain(engine: &Engine, late: Late) -> Result<Late> {
    let dag_id = late.dag_id.as_str().into();
    let why = match (&late.reason, &late.run_id) {
        (Some(_), _) => return Ok(late),
        (None, Some(run_id)) => {
            engine.why_run(&engine.find_run(&dag_id, &run_id.as_str().into()).await?, 0).await?.why
        }
        (None, None) => engine.why_dag(&dag_id).await?,
    };
    Ok(Late { reason: Some(why.reason), ..late })
}

fn approvals(run: &Run, now: Time) -> Vec<Value> {
    let asking = run.instances().filter_map(|place| {
        let Until::Approval(approval) = &place.2.waiting.as_ref()?.wait.until else { return None };
        let run_row = json!({"dag_id": run.info().dag_id, "run_id": run.info().run_id});
        Some(
            json!({"run": run_row, "instance": rows::instance(run, place, now), "subject": approval.subject}),
        )
    });
    asking.take(SHOWN.min(run.total_tally().count(TaskState::Deferred) as usize)).collect()
}
