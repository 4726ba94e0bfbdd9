//! Runs one turn, or answers one question, wherever its code lives.

mod execution;
mod host;
mod limits;
mod parents;
mod workers;

use std::pin::pin;
use std::sync::Arc;

use anyhow::{Result, bail};
use chrono::Utc;
use leeward_core::model::{Body, TaskDef};
use leeward_core::time::Span;
use leeward_core::turn::Outcome;
use leeward_engine::runner::{Answer, Job, Question, RawReport};
use leeward_engine::vault::masking::secrets_in;
use tokio::time::{sleep, timeout};

use self::execution::Subject;
use self::host::MaskingHost;
use self::limits::{Interruption, interruption, last_moment};
pub use self::parents::Parents;
pub use self::workers::Workers;
use crate::process::{Command, Death, Message};
use crate::runtime::Runtime;
use crate::secrets::UserSecrets;

/// Python enforces `execution_timeout` itself, and runs the callbacks. We step in when it cannot.
const PYTHON_SLACK: Span = Span::seconds(3);

pub async fn run(runtime: &Runtime, job: Job) -> RawReport {
    let host = Arc::new(MaskingHost::new(job.host.clone(), runtime.secrets(job.host.secrets())));
    if let Some(Ok(conf)) = job.launch.run.conf.as_ref().map(|conf| conf.read()) {
        host.secrets.hide(&secrets_in("conf", &conf));
    }
    let job = Job { host: host.clone(), ..job };
    let task = job.launch.task.as_ref().and_then(|task| job.graph.index_of(&task.task_id));
    let task = task.map(|task| job.graph.task(task));
    let subject = Subject {
        runtime,
        file: (job.launch.run.release.code.clone(), job.graph.def.file.clone()),
        dag_id: &job.graph.def.dag_id,
        definition: Some(&job.graph.def),
        secrets: &host.secrets,
        job: Some(&job),
    };
    let native = match leeward_native::handles(&job.launch, task) {
        true => Box::pin(in_rust(&subject, &job, task)).await.transpose(),
        false => None,
    };
    let result = match native {
        Some(result) => result,
        None => Box::pin(in_python(&subject, &job, task.is_some_and(|task| task.reuse_process))).await,
    };
    let mut report = match result {
        Ok(report) => report,
        Err(error) => {
            let reason = format!("{error:#}");
            log_error(&job, &reason).await;
            Outcome::failed(reason.lines().next().unwrap_or_default()).into()
        }
    };
    host.finish().await;
    let masks = host.secrets.masks();
    if let Outcome::Failed { reason, .. } = &mut report.outcome {
        *reason = masks.text(reason);
    }
    report.map_label = report.map_label.map(|label| masks.text(&label));
    report
}

/// `None` if a template needs Python.
async fn in_rust(subject: &Subject<'_>, job: &Job, task: Option<&TaskDef>) -> Result<Option<RawReport>> {
    let grace = subject.conversation().grace;
    let mut place = subject.runtime.place.clone();
    if task.is_some_and(|task| matches!(&task.body, Body::Native(call) if call.operator == "bash")) {
        match job.stop.run_until_cancelled(subject.runtime.shell()).await {
            Some(Ok(shell)) => place = shell,
            Some(Err(error)) => {
                log_error(job, &format!("The command runs without the project's packages: {error:#}")).await
            }
            None => bail!("{}", Interruption::Stopped),
        }
    }
    let inner = Job { stop: job.stop.child_token(), ..job.clone() };
    let mut turn = pin!(leeward_native::run(&inner, &place));
    let report = tokio::select! {
        biased;
        report = &mut turn => report,
        why = interruption(job, last_moment(job, grace), Some(Span::ZERO)) => {
            inner.stop.cancel();
            let Ok(Some(mut report)) = timeout(grace, turn).await else { bail!("{why}") };
            why.explain(&mut report);
            Some(report)
        }
    };
    if let Some(RawReport { outcome: Outcome::Failed { reason, .. }, .. }) = &report {
        log_error(job, reason).await;
    }
    Ok(report)
}

async fn in_python(subject: &Subject<'_>, job: &Job, reuse: bool) -> Result<RawReport> {
    let (runtime, conversation) = (subject.runtime, subject.conversation());
    let last_moment = last_moment(job, conversation.grace);
    let deadline = last_moment.map(|moment| moment.timestamp_micros() as f64 / 1e6);
    let command = Command::Turn { launch: &job.launch, deadline, is_last: !reuse };
    let mut may_retry = true;
    loop {
        let process = async {
            anyhow::Ok(if reuse {
                runtime.workers.take(subject, job).await.map(|(child, shift)| (child, Some(shift)))?
            } else {
                (runtime.parents.fresh_process(subject, job).await?, None)
            })
        };
        let (mut child, shift) = tokio::select! {
            biased;
            why = interruption(job, last_moment, None) => bail!("{why}"),
            process = process => process?,
        };
        let ending =
            conversation.hold(&mut child, &command, interruption(job, last_moment, Some(PYTHON_SLACK))).await;
        let (mut report, libraries) = match (ending.reply, ending.interrupted) {
            (Ok(Message::Reported { report, libraries }), _) => (*report, libraries),
            (_, Some(why)) => bail!("{why}"),
            (Ok(_), None) => bail!("The task's process replied out of turn"),
            // An idle process was killed. The task has not begun, so it can go to another.
            (Err(Death::Unborn), None) if may_retry => {
                may_retry = false;
                runtime.parents.forget(job);
                runtime.workers.clear();
                continue;
            }
            (Err(death), None) => bail!("The task's process {death}"),
        };
        if !libraries.is_empty() && !runtime.learn(&subject.file, &libraries) {
            runtime.parents.renew_if_cold(subject, job);
        }
        match (shift, ending.interrupted) {
            (_, Some(why)) => {
                child.kill().await;
                if why.explain(&mut report) {
                    log_error(job, &why.to_string()).await;
                }
            }
            (Some(shift), None) => shift.end(child, subject),
            (None, None) => child.may_leave_strays = false,
        }
        return Ok(report);
    }
}

pub async fn answer(runtime: &Runtime, question: &Question, secrets: &UserSecrets) -> Result<Answer> {
    let (release, file, dag_id, definition) = match question {
        Question::Plan { dag, .. } | Question::ManualInterval { dag, .. } => {
            (&dag.release, &dag.file, &dag.dag_id, None)
        }
        Question::Render { launch, definition } => {
            (&launch.run.release, &definition.file, &definition.dag_id, Some(&**definition))
        }
    };
    let subject = Subject {
        runtime,
        file: (release.code.clone(), file.clone()),
        dag_id,
        definition,
        secrets,
        job: None,
    };
    let (mut child, _) = subject.execute(false).await?;
    let limit = runtime.project.settings.import_timeout;
    let ending = subject.conversation().hold(&mut child, &Command::Answer { question }, sleep(limit)).await;
    match ending.reply {
        _ if ending.interrupted.is_some() => bail!("the code in {file} gave no answer in {limit:?}"),
        Ok(Message::Answered(answer)) => Ok(answer),
        Ok(Message::Failed(message)) => bail!("{message}"),
        Ok(_) => bail!("the process for {file} replied out of turn"),
        Err(death) => bail!("the process for {file} {death}"),
    }
}

/// In the form of Python's log lines.
async fn log_error(job: &Job, message: &str) {
    let line = format!("[{}] ERROR - {message}\n", Utc::now().format("%Y-%m-%dT%H:%M:%S%.3fZ"));
    job.host.log(line.as_bytes()).await;
}
