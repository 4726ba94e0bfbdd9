//! Executes a DAG file in a fresh process, ready for turns or questions.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use leeward_core::json::Json;
use leeward_core::model::DagDef;
use leeward_engine::runner::Job;
use tokio::time::{Instant, sleep};

use crate::load::is_yaml;
use crate::masks::Masks;
use crate::process::{Child, Command, Conversation, Death, Libraries, Message};
use crate::runtime::{FileVersion, Runtime};
use crate::secrets::{Reads, UserSecrets, unchanged};

/// A DAG, and on whose behalf it is wanted.
pub struct Subject<'a> {
    pub runtime: &'a Runtime,
    pub file: FileVersion,
    pub dag_id: &'a str,
    pub definition: Option<&'a DagDef>,
    pub secrets: &'a UserSecrets,
    pub job: Option<&'a Job>,
}

/// What is known of a process that has executed a file.
pub struct Execution {
    pub began: Instant,
    pub is_forkable: bool,
    /// It had to import libraries that the next execution will find warm.
    pub was_cold: bool,
    pub libraries: Arc<Libraries>,
    pub masks: Masks,
    reads: Reads,
}

impl Subject<'_> {
    pub fn conversation(&self) -> Conversation<'_> {
        let grace = self.runtime.project.settings.kill_grace;
        // The worker's own limit leaves no room for a long grace.
        let limited = self.job.is_some_and(|job| job.deadline.is_some());
        let grace = if limited { grace.min(Duration::from_secs(8)) } else { grace };
        Conversation { secrets: self.secrets, place: &self.runtime.place, job: self.job, grace }
    }

    pub async fn execute(&self, to_share: bool) -> Result<(Child, Execution)> {
        let (runtime, (code, file)) = (self.runtime, &self.file);
        let definition = self.definition.filter(|_| is_yaml(file));
        let is_native =
            definition.is_some_and(|definition| leeward_native::yaml::python_part(definition).is_none());
        let sources = if is_native { Json::empty_object() } else { runtime.code.sources(code).await? };
        let command = Command::Execute { file, dag_id: self.dag_id, sources: &sources, definition, to_share };
        let limit = runtime.project.settings.import_timeout;
        let mut may_retry = true;
        loop {
            let mut child = runtime.fork(&runtime.libraries(&self.file)).await?;
            let began = Instant::now();
            let conversation = Conversation { grace: Duration::ZERO, ..self.conversation() };
            let ending = conversation.hold(&mut child, &command, sleep(limit)).await;
            match ending.reply {
                _ if ending.interrupted.is_some() => bail!("importing {file} took more than {limit:?}"),
                Ok(Message::Executed { forkable, libraries }) => {
                    let execution = Execution {
                        began,
                        is_forkable: forkable,
                        was_cold: runtime.learn(&self.file, &libraries),
                        libraries: runtime.libraries(&self.file),
                        masks: self.secrets.masks(),
                        reads: self.secrets.take_reads(),
                    };
                    return Ok((child, execution));
                }
                Ok(Message::Failed(message)) => bail!("{message}"),
                Ok(_) => bail!("the process that imported {file} replied out of turn"),
                Err(Death::Unborn) if may_retry => may_retry = false,
                Err(death) => bail!("the process that imported {file} {death}"),
            }
        }
    }

    /// Whether an earlier execution would come out the same now. If so, its secrets are masked here too.
    pub async fn adopt(&self, execution: &Execution) -> bool {
        self.secrets.inherit(&execution.masks);
        unchanged(&execution.reads, &*self.secrets.stored).await
    }
}
