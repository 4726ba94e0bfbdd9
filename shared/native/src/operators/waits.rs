//! The operators that wait. The engine does the waiting, so none of them holds a process meanwhile.

use anyhow::{Context, Result, bail, ensure};
use leeward_core::ids::{DagId, GroupId, TaskId};
use leeward_core::model::NativeCall;
use leeward_core::state::TaskState;
use leeward_core::time::{Span, Time, isoformat};
use leeward_core::turn::{Cause, Outcome, RunSelector, Until, Verdict, Wait, Watch};
use leeward_engine::ports::{Clock, SystemClock};
use leeward_engine::runner::{Job, RawReport};
use serde::Deserialize;

use super::{Turn, http, read, say, success};
use crate::catalog::PATIENCE;
use crate::spec::{Fields, TaskSpec};
use crate::{suggest, times};

/// Airflow's `[sensors] default_timeout`.
const WEEK: Span = Span::seconds(7 * 86_400);

#[derive(Default, Deserialize)]
#[serde(default)]
struct Patience {
    timeout: Option<Span>,
    soft_fail: bool,
    poke_interval: Option<Span>,
    exponential_backoff: bool,
    max_wait: Option<Span>,
}

impl Patience {
    fn take(arguments: &mut Fields) -> Result<Self> {
        read(PATIENCE.iter().filter_map(|(name, ..)| arguments.shift_remove_entry(*name)).collect())
    }

    fn pause(&self, waits: u32) -> Span {
        let factor = if self.exponential_backoff { 2f64.powi(waits.min(40).cast_signed()) } else { 1.0 };
        let pause = Span::from(self.poke_interval.map_or(60.0, Span::as_seconds) * factor);
        self.max_wait.filter(|_| self.exponential_backoff).map_or(pause, |longest| pause.min(longest))
    }

    fn give_up(&self, reason: &str, retry: bool) -> RawReport {
        if self.soft_fail {
            Outcome::Skipped
        } else {
            Outcome::Failed { reason: reason.into(), retry, delay: None }
        }
        .into()
    }
}

pub async fn begin(operator: &str, mut arguments: Fields, turn: &Turn<'_>) -> Result<RawReport> {
    let (job, now) = (turn.job, SystemClock.now());
    let patience = Patience::take(&mut arguments)?;
    let attempt = job.launch.task.as_ref().context("the launch names no task")?;
    let until = match operator {
        "callback" => Until::Signal,
        "external_task" => Until::Seen(watch(read(arguments)?, job).await?),
        "http_sensor" => match http::poke(read(arguments)?, turn).await? {
            true => return Ok(Outcome::Success.into()),
            false => Until::Poke(SystemClock.now() + patience.pause(attempt.waits)),
        },
        "wait" => {
            let end = end_of_wait(read(arguments)?, job, now)?;
            say(job, &format!("Waiting until {}", isoformat(end))).await;
            if end <= now {
                return Ok(Outcome::Success.into());
            }
            Until::Time(end)
        }
        _ => bail!("there is no native operator '{operator}'"),
    };
    let usual = turn.place.setting("sensors", "default_timeout").and_then(times::span).unwrap_or(WEEK);
    // A wait for a time is sure to end.
    let timeout = patience.timeout.or((operator != "wait").then_some(usual));
    let timeout_at = timeout.map(|timeout| attempt.started_at.unwrap_or(now) + timeout);
    Ok(Outcome::Waiting(Wait { until, timeout_at, state: None }).into())
}

/// When `execution_timeout` ends a try that waits. As in Airflow, with `mode: reschedule` it only limits each look.
pub fn end_of_try(spec: &TaskSpec, job: &Job) -> Option<Time> {
    let began = job.launch.task.as_ref()?.started_at.unwrap_or_else(|| SystemClock.now());
    job.launch.timeout.filter(|_| !spec.reschedules).map(|limit| began + limit)
}

/// `None` if the operator must look again.
pub fn after_wait(call: &NativeCall, cause: &Cause, spec: &TaskSpec, job: &Job) -> Result<Option<RawReport>> {
    let mut arguments = call.arguments.read()?;
    let patience = Patience::take(&mut arguments)?;
    Ok(Some(match cause {
        Cause::Due if call.operator == "http_sensor" => return Ok(None),
        Cause::Due | Cause::Seen(Verdict::Allowed) => Outcome::Success.into(),
        Cause::Answered(payload) => success(payload.clone()),
        Cause::Seen(Verdict::Skipped) => Outcome::Skipped.into(),
        Cause::Seen(Verdict::Failed) if !arguments.contains_key("failed_states") => {
            patience.give_up("the run that it waited for failed", true)
        }
        Cause::Seen(Verdict::Failed) => {
            patience.give_up("what it waited for ended in one of its failed_states", true)
        }
        Cause::TimedOut if end_of_try(spec, job).is_some_and(|end| end <= SystemClock.now()) => {
            patience.give_up("the wait timed out at the task's execution_timeout", true)
        }
        Cause::TimedOut => patience.give_up("the wait timed out", false),
    }))
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum End {
    #[serde(alias = "time_to_wait")]
    Duration(Span),
    Delta(Span),
    TargetTime(String),
}

fn end_of_wait(end: End, job: &Job, now: Time) -> Result<Time> {
    let (run, zone) = (&job.launch.run, job.graph.def.timetable.timezone);
    match end {
        End::Duration(length) => Ok(now + length),
        End::Delta(length) => Ok(run.interval.map_or(run.run_after, |interval| interval.end) + length),
        End::TargetTime(text) => match times::time_of_day(text.trim()) {
            Some(time) => Ok(zone.resolve(zone.to_wall(now).date().and_time(time))),
            // As in Airflow, a date with no offset is in UTC.
            None => times::instant(&text, Default::default())
                .with_context(|| format!("target_time {text:?} is not a time")),
        },
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct External {
    external_dag_id: DagId,
    external_task_id: Option<TaskId>,
    external_task_ids: Vec<TaskId>,
    external_task_group_id: Option<GroupId>,
    execution_delta: Span,
    allowed_states: Vec<TaskState>,
    failed_states: Vec<TaskState>,
    skipped_states: Vec<TaskState>,
    check_existence: bool,
}

async fn watch(external: External, job: &Job) -> Result<Watch> {
    let (dag_id, group) = (external.external_dag_id, external.external_task_group_id);
    let tasks: Vec<_> = external.external_task_id.into_iter().chain(external.external_task_ids).collect();
    ensure!(tasks.is_empty() || group.is_none(), "give tasks or a group to wait for, not both");
    let own_date =
        job.launch.run.logical_date.context("this run has no logical date to find the other run by")?;
    let missing = match job.host.dag(&dag_id).await? {
        None => Some(format!("there is no DAG '{dag_id}'")),
        Some((graph, _)) => {
            let task = tasks.iter().find(|task| graph.index_of(task).is_none()).map(TaskId::as_str);
            task.or(group.as_deref().filter(|group| graph.members(group).is_empty())).map(|name| {
                let hint = suggest::hint(name, graph.def.tasks.iter().map(|task| task.task_id.as_str()));
                format!("DAG '{dag_id}' has no '{name}'{hint}")
            })
        }
    };
    match missing {
        Some(missing) if external.check_existence => bail!(missing),
        Some(missing) => say(job, &format!("As yet {missing}")).await,
        None => {}
    }
    let date = own_date - external.execution_delta;
    let allowed = Some(external.allowed_states).filter(|states| !states.is_empty());
    let allowed = allowed.unwrap_or(vec![TaskState::Success]);
    let names: Vec<_> = tasks.iter().map(TaskId::as_str).chain(group.as_deref()).collect();
    let part = if names.is_empty() { String::new() } else { format!("all of {} in ", names.join(", ")) };
    let states = allowed.iter().map(TaskState::to_string).collect::<Vec<_>>().join(" or ");
    say(job, &format!("Waiting for {part}the run of {dag_id} for {} to reach {states}", isoformat(date)))
        .await;
    Ok(Watch {
        dag_id,
        run: RunSelector::LogicalDate(date),
        tasks,
        group,
        allowed,
        failed: external.failed_states,
        skipped: external.skipped_states,
    })
}
