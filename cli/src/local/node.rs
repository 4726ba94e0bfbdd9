//! An engine and a runner, joined by the in-process queue and launcher.

use std::sync::{Arc, Weak};
use std::time::Duration;

use anyhow::{Context, Result};
use async_trait::async_trait;
use leeward_core::time::Span;
use leeward_core::turn::Launch;
use leeward_engine::ports::{Blobs, Envelope, Ports, Queue, Store, SystemClock};
use leeward_engine::runner::{Answer, Job, Question, RawReport, Runner, Secrets};
use leeward_engine::{Engine, Settings};
use leeward_local::{LocalLauncher, LocalQueue, Worker};
use leeward_runner::{Code, Loader, Project, Runtime};
use parking_lot::RwLock;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

const TICK: Duration = Duration::from_secs(60);
/// Seconds between attempts to apply a message. After the last, its sender's watchdog sends it again.
const REDELIVERY_PAUSES: [u64; 5] = [1, 2, 4, 8, 16];

pub struct Node {
    pub engine: Engine,
    pub launcher: LocalLauncher,
    /// Replaced when the project's settings change. A turn keeps the one that it began with.
    runtime: RwLock<Arc<Runtime>>,
    stopping: CancellationToken,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Duty {
    /// Delivers messages and runs tasks.
    Work,
    /// Only records what it is told. The next server to start sends the messages and launches again.
    Record,
}

impl Node {
    pub fn new(
        project: Project,
        store: Arc<dyn Store>,
        blobs: Arc<dyn Blobs>,
        settings: Settings,
        duty: Duty,
    ) -> Arc<Self> {
        Arc::new_cyclic(|node| {
            let launcher = LocalLauncher::new(project.settings.parallelism.get());
            launcher.work_with(Arc::new(Handle(node.clone())));
            let queue: Arc<dyn Queue> = if duty == Duty::Work {
                let (queue, node) = (LocalQueue::default(), node.clone());
                queue.deliver_to(move |bodies| Handle(node.clone()).dispatch(bodies));
                Arc::new(queue)
            } else {
                launcher.close();
                Arc::new(Undelivered)
            };
            let runtime = RwLock::new(super::runtime(project, Code::Kept(blobs.clone())));
            let ports = Ports {
                store,
                blobs,
                queue,
                launcher: Arc::new(launcher.clone()),
                clock: Arc::new(SystemClock),
            };
            Self {
                engine: Engine::new(ports, settings),
                launcher,
                runtime,
                stopping: CancellationToken::new(),
            }
        })
    }

    pub fn runtime(&self) -> Arc<Runtime> {
        self.runtime.read().clone()
    }

    /// Later loadings and turns get this project's settings.
    pub fn adopt(&self, project: Project) {
        *self.runtime.write() = super::runtime(project, Code::Kept(self.engine.ports.blobs.clone()));
    }

    pub fn loader(&self) -> Loader {
        Loader::new(self.runtime(), self.engine.secrets())
    }

    /// The scheduler. It never returns.
    pub async fn keep_time(&self) {
        loop {
            if let Err(error) = self.engine.tick().await {
                tracing::error!("the scheduler failed, and will try again in a minute: {error}");
            }
            sleep(TICK).await;
        }
    }

    /// Stops the running turns, waits until their ends are recorded, and ends every process.
    pub async fn stop(&self) {
        self.launcher.close();
        self.stopping.cancel();
        self.launcher.drained().await;
        self.runtime().shut_down().await;
    }
}

#[async_trait]
impl Runner for Node {
    async fn run(&self, job: Job) -> RawReport {
        let (runtime, stop, host) = (self.runtime(), job.stop.clone(), job.host.clone());
        let mut turn = runtime.run(job);
        if let Some(report) = self.stopping.run_until_cancelled(&mut turn).await {
            return report;
        }
        let explain = async {
            host.log(b"Leeward is stopping, so this try is cut short.\n").await;
            stop.cancel();
        };
        tokio::join!(turn, explain).0
    }

    async fn answer(&self, question: Question, secrets: Arc<dyn Secrets>) -> Result<Answer> {
        self.runtime().answer(question, secrets).await
    }
}

/// The node, as its own queue and launcher hold it. A strong hold would keep the database from ever closing.
struct Handle(Weak<Node>);

impl Handle {
    async fn dispatch(self, mut bodies: Vec<String>) {
        let Some(node) = self.0.upgrade() else { return };
        for pause in REDELIVERY_PAUSES {
            let failed = node.engine.dispatch(bodies.clone()).await;
            if failed.is_empty() {
                return;
            }
            bodies = failed.into_iter().map(|position| std::mem::take(&mut bodies[position])).collect();
            sleep(Duration::from_secs(pause)).await;
        }
    }
}

#[async_trait]
impl Worker for Handle {
    async fn work(&self, launch: Launch) {
        let (Some(node), dag_id) = (self.0.upgrade(), launch.run.dag_id.clone()) else { return };
        if let Err(error) = node.engine.work(launch, &*node, None).await {
            tracing::error!("a task of {dag_id} could not be run or recorded: {error:#}");
        }
    }

    async fn answer(&self, question: Question) -> Result<Answer> {
        let node = self.0.upgrade().context("Leeward is stopping")?;
        node.answer(question, node.engine.secrets()).await
    }
}

struct Undelivered;

#[async_trait]
impl Queue for Undelivered {
    async fn send(&self, _: Vec<Envelope>) -> Result<()> {
        Ok(())
    }

    async fn send_later(&self, _: Vec<(Span, Envelope)>) -> Result<()> {
        Ok(())
    }
}
