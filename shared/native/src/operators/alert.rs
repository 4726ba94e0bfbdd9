//! The email for a native task that failed or will be tried again.

use anyhow::{Context, Result};
use leeward_core::state::TaskState;
use leeward_core::turn::{Callback, Outcome};
use leeward_engine::runner::{Job, RawReport};
use minijinja::HtmlEscape;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::email;
use crate::Workplace;
use crate::spec::TaskSpec;

pub async fn alert(callback: &Callback, spec: &TaskSpec, job: &Job, place: &Workplace) -> Result<RawReport> {
    let (event, reason) = match callback {
        Callback::Task { state: TaskState::Failed, reason } if spec.email_on_failure => ("failed", reason),
        Callback::Task { state: TaskState::UpForRetry, reason } if spec.email_on_retry => {
            ("will be tried again", reason)
        }
        _ => return Ok(Outcome::Success.into()),
    };
    let (run, attempt) = (&job.launch.run, job.launch.task.as_ref().context("the alert names no task")?);
    let task = job.graph.index_of(&attempt.task_id).map(|task| job.graph.task(task));
    let recipients =
        task.and_then(|task| task.details.get("email")).context("the task has no email")?.read()?;
    let subject = format!("Task {}.{} {event} ({})", run.dag_id, attempt.task_id, run.run_id);
    let link = format!(
        "{}/dags/{}/runs/{}/tasks/{}",
        job.host.base_url(),
        run.dag_id,
        utf8_percent_encode(&run.run_id, NON_ALPHANUMERIC),
        attempt.task_id
    );
    let body = format!(
        "<p>{}</p>\n<p>Try {} of {}: {}</p>\n<p><a href=\"{}\">Read its log</a></p>",
        HtmlEscape(&subject),
        attempt.try_number,
        attempt.max_tries + 1,
        HtmlEscape(reason.as_deref().unwrap_or("no reason was recorded")),
        link.replace('"', "%22"),
    );
    email::send(email::Arguments::plain(recipients, subject, body), job, place).await?;
    Ok(Outcome::Success.into())
}
