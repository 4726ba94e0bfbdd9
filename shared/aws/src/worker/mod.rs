//! A worker: one process with a `/tmp` of its own, that does one thing at a time.

mod deploying;
mod queue;
mod task_role;
mod workshop;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use leeward_core::json::Json;
use leeward_core::time::{Span, Time};
use leeward_engine::runner::Runner;
use leeward_native::scratch;

pub use self::queue::QueueWorker;
use self::workshop::Workshop;
use crate::deploy::environment::Environment;
use crate::deploy::prune;
use crate::files::Wave;
use crate::monitoring::Metric;
use crate::request::{Assignment, Reply, Request};
use crate::{AwsHome, Role, versioned};

pub struct Worker {
    home: AwsHome,
    workshop: Workshop,
}

impl Worker {
    pub async fn on_lambda() -> Result<Self> {
        Self::new(AwsHome::of_this_function(Role::LambdaWorker).await?, &lambda_tmp()?, Role::LambdaWorker)
            .await
    }

    async fn new(home: AwsHome, tmp: &Path, role: Role) -> Result<Self> {
        Ok(Self { workshop: Workshop::new(&home, tmp, role).await?, home })
    }

    /// `deadline` is when this process will be stopped.
    pub async fn handle(&self, request: &[u8], deadline: Option<Time>) -> Reply<Json> {
        let reply = async { self.perform(versioned::decode(request)?, deadline).await }.await;
        self.home.monitor.flush().await;
        reply.map_err(|error| format!("{error:#}")).inspect_err(|error| tracing::error!("{error}"))
    }

    async fn perform(&self, request: Request, deadline: Option<Time>) -> Result<Json> {
        let engine = &self.home.engine;
        Ok(match request {
            Request::Work(assignment) => {
                let Assignment { launch, sent_at } = *assignment;
                self.home.monitor.metrics.time(Metric::QueueDelay, Span::between(sent_at, engine.now()));
                self.workshop.expect(Wave { run: launch.run.key.clone(), sent_at }).await;
                Json::of(&engine.work(launch, &self.workshop, deadline).await?)
            }
            Request::Stored(name) => {
                let stored = engine.ports.blobs.get(&name).await?;
                let stored =
                    stored.with_context(|| format!("the launch {name} is not in the stack's bucket"))?;
                Box::pin(self.perform(versioned::decode(&stored)?, deadline)).await?
            }
            Request::Ask(question) => Json::of(&self.workshop.answer(*question, engine.secrets()).await?),
            Request::Status => Json::of(&self.status().await?),
            Request::Compile(environment) => Json::of(&self.workshop.compile(&environment).await?),
            Request::Propose(archives) => Json::of(&self.propose(archives).await?),
            Request::Switch(switch) => Json::of(&self.switch(*switch).await?),
            Request::Reread { only_if_due: true } => Json::of(&self.reread_while_due().await?),
            Request::Reread { only_if_due: false } => Json::of(&self.reread_now().await?),
            Request::NeededArchives => Json::of(&prune::needed(engine).await?),
            Request::ChangeEnvironment(changes) => {
                let environment = Environment::change(engine, changes).await?;
                self.home.reread_if_due().await?;
                Json::of(&Vec::from_iter(environment.variables.into_keys()))
            }
        })
    }
}

/// Whatever appears in this folder may be deleted. An emulator may run functions as plain processes, and
/// the `/tmp` of its machine must be left alone.
fn lambda_tmp() -> Result<PathBuf> {
    let tmp = std::env::temp_dir();
    let is_in_sandbox = std::env::var_os("LAMBDA_TASK_ROOT").is_some_and(|root| root == "/var/task");
    if is_in_sandbox || scratch::is_empty(&tmp)? {
        Ok(tmp)
    } else {
        Ok(scratch::folder("leeward-worker-")?.keep())
    }
}
