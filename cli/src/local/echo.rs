//! What the engine shows on stderr as it works.

use std::io::{self, Write};

use async_trait::async_trait;
use leeward_core::ids::{RunKey, TurnId, UNMAPPED};
use leeward_core::turn::{Launch, Outcome, Until, Work};
use leeward_engine::{Observation, Observer};
use parking_lot::Mutex;

/// A server's log: a line for each run, and for each try that fails.
pub struct RunLog;

#[async_trait]
impl Observer for RunLog {
    async fn observe(&self, observation: Observation<'_>) {
        match observation {
            Observation::Run(run) => tracing::info!("{} {}: {}", run.info.dag_id, run.info.run_id, run.state),
            Observation::TurnEnded(launch, ending) => {
                if let Outcome::Failed { reason, .. } = &ending.report.outcome {
                    let reason = reason.lines().next().unwrap_or_default();
                    tracing::info!(
                        "{} {}: {} failed: {reason}",
                        launch.run.dag_id,
                        launch.run.run_id,
                        label(launch)
                    );
                }
            }
            Observation::WorkerLost | Observation::Alert(_) => {}
        }
    }
}

/// A rehearsal's log: every task's own, with each line marked as whose it is.
#[derive(Default)]
pub struct TaskLogs {
    /// The turn that has left a line unfinished.
    open_line: Mutex<Option<(RunKey, TurnId)>>,
}

impl TaskLogs {
    fn write(&self, launch: &Launch, bytes: &[u8]) {
        let (turn, mark) = ((launch.run.key.clone(), launch.turn), format!("[{}] ", label(launch)));
        let (mut open_line, mut text) = (self.open_line.lock(), Vec::new());
        if open_line.take_if(|other| *other != turn).is_some() {
            text.push(b'\n');
        }
        for line in bytes.split_inclusive(|&byte| byte == b'\n') {
            if open_line.is_none() {
                text.extend(mark.as_bytes());
            }
            text.extend(line);
            *open_line = (!line.ends_with(b"\n")).then(|| turn.clone());
        }
        let _ = io::stderr().write_all(&text);
    }
}

#[async_trait]
impl Observer for TaskLogs {
    async fn observe(&self, observation: Observation<'_>) {
        let Observation::TurnEnded(launch, ending) = observation else { return };
        let word = match &ending.report.outcome {
            Outcome::Success => "succeeded",
            Outcome::Skipped => "skipped",
            Outcome::Failed { .. } => "failed",
            Outcome::Waiting(wait) if wait.until == Until::Signal => {
                "waiting for a callback, which only a server can take: try it under `leeward standalone`"
            }
            Outcome::Waiting(_) => "waiting",
        };
        let start = if self.open_line.lock().is_some() { "\n" } else { "" };
        self.write(launch, format!("{start}-- {word}\n").as_bytes());
    }

    fn log(&self, launch: &Launch, bytes: &[u8]) {
        self.write(launch, bytes);
    }
}

fn label(launch: &Launch) -> String {
    match (&launch.work, &launch.task) {
        (_, None) => "callback".to_owned(),
        (Work::Callback(_), Some(task)) => format!("callback of {}", task.task_id),
        (_, Some(task)) if task.map_index == UNMAPPED => task.task_id.to_string(),
        (_, Some(task)) => format!("{} {}", task.task_id, task.map_index),
    }
}
