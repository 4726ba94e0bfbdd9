//! The runner for one project.

use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use async_trait::async_trait;
use leeward_core::ids::CodeId;
use leeward_engine::runner::{Answer, Job, Question, RawReport, Runner, Secrets};
use leeward_native::Workplace;
use leeward_native::cloud::Cloud;
use lru::LruCache;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use parking_lot::Mutex;

use crate::code::{Code, CodeStore};
use crate::environment::{Interpreter, Requirements};
use crate::masks::Masks;
use crate::process::{Child, Libraries, Module, Warm};
use crate::project::Project;
use crate::secrets::{UserSecrets, masks_for};
use crate::turn::{self, Parents, Workers};

pub struct Options {
    pub code: Code,
    /// With none, the project's own environment is installed when Python is first needed.
    pub python: Option<Interpreter>,
    pub cloud: Option<Arc<dyn Cloud>>,
}

/// One version of one DAG file.
pub(crate) type FileVersion = (CodeId, String);

pub struct Runtime {
    pub(crate) project: Arc<Project>,
    pub(crate) place: Workplace,
    pub(crate) code: CodeStore,
    pub(crate) parents: Parents,
    pub(crate) workers: Workers,
    pub(crate) warm: Arc<Warm>,
    libraries: Mutex<LruCache<FileVersion, Arc<Libraries>>>,
    masks: Masks,
    /// With none, a Bash task has no use for Python.
    has_packages: bool,
    is_tidying: AtomicBool,
    this: Weak<Self>,
}

impl Runtime {
    /// Starts no process.
    pub fn new(project: Project, options: Options) -> Arc<Self> {
        allow_descriptors(project.settings.parallelism.get());
        let project = Arc::new(project);
        let environment = Arc::new(project.native_variables());
        Arc::new_cyclic(|this| Self {
            has_packages: Requirements::of(&project).is_ok_and(|requirements| requirements.has_own),
            masks: masks_for(&environment),
            place: Workplace { root: project.root.clone(), environment, cloud: options.cloud },
            code: CodeStore::new(options.code),
            parents: Parents::default(),
            workers: Workers::default(),
            warm: Warm::new(project.clone(), options.python),
            libraries: Mutex::new(LruCache::new(const { NonZeroUsize::new(512).unwrap() })),
            is_tidying: AtomicBool::new(false),
            this: this.clone(),
            project,
        })
    }

    pub fn project(&self) -> &Project {
        &self.project
    }

    /// The project's Python, in which `airflow` and the project's own modules can be imported.
    pub async fn python_command(&self) -> Result<std::process::Command> {
        self.warm.environment().await?.script_command(&self.project)
    }

    /// Ends the idle processes. They also end by themselves when this program does, however it ends.
    pub async fn shut_down(&self) {
        self.parents.clear();
        self.workers.clear();
        self.warm.shut_down().await;
    }

    /// For a native Bash task, which may run a command that the project's packages install.
    pub(crate) async fn shell(&self) -> Result<Workplace> {
        let mut place = self.place.clone();
        if self.has_packages {
            place.environment = self.warm.environment().await?.shell_variables;
        }
        Ok(place)
    }

    pub(crate) fn secrets(&self, stored: Arc<dyn Secrets>) -> Arc<UserSecrets> {
        Arc::new(UserSecrets::new(stored, self.place.environment.clone(), self.masks.clone()))
    }

    pub(crate) async fn fork(&self, libraries: &Arc<Libraries>) -> Result<Child> {
        let child = self.warm.fork(libraries).await;
        if !self.is_tidying.swap(true, Ordering::SeqCst) {
            tokio::spawn(tidy(self.this.clone()));
        }
        child
    }

    pub(crate) fn libraries(&self, file: &FileVersion) -> Arc<Libraries> {
        self.libraries.lock().get_or_insert(file.clone(), Arc::default).clone()
    }

    /// Notes modules that a process had to import. Whether any of them was news.
    pub(crate) fn learn(&self, file: &FileVersion, modules: &[Module]) -> bool {
        if modules.is_empty() {
            return false;
        }
        let mut libraries = self.libraries.lock();
        let known = libraries.get_or_insert_mut(file.clone(), Arc::default);
        known.with(modules).map(|more| *known = Arc::new(more)).is_some()
    }
}

/// Runs for as long as there are Python processes.
async fn tidy(runtime: Weak<Runtime>) {
    loop {
        tokio::time::sleep(Duration::from_secs(1)).await;
        let Some(runtime) = runtime.upgrade() else { return };
        runtime.parents.tidy();
        runtime.workers.tidy();
        // Cleared first, so that a process started meanwhile is either seen here or starts another loop.
        runtime.is_tidying.store(false, Ordering::SeqCst);
        if !runtime.warm.tidy() || runtime.is_tidying.swap(true, Ordering::SeqCst) {
            return;
        }
    }
}

/// The usual soft limit on open files is too low for hundreds of processes.
fn allow_descriptors(parallelism: usize) {
    let wanted = (parallelism as u64 * 8).min(1 << 16) + 768;
    if let Ok((soft, hard)) = getrlimit(Resource::RLIMIT_NOFILE)
        && soft < wanted
        && let Err(error) = setrlimit(Resource::RLIMIT_NOFILE, wanted.min(hard), hard)
    {
        tracing::warn!(%error, "cannot raise the limit on open files");
    }
}

#[async_trait]
impl Runner for Runtime {
    async fn run(&self, job: Job) -> RawReport {
        turn::run(self, job).await
    }

    async fn answer(&self, question: Question, secrets: Arc<dyn Secrets>) -> Result<Answer> {
        let secrets = self.secrets(secrets);
        let answer = async {
            if let Question::Render { launch, definition } = &question {
                let task_id = &launch.task.as_ref().context("there is no task to render")?.task_id;
                let Some(task) = definition.tasks.iter().find(|task| task.task_id == *task_id) else {
                    bail!("the DAG has no task '{task_id}'");
                };
                if leeward_native::handles(launch, Some(task)) {
                    let fields = leeward_native::render(launch, definition, secrets.clone(), &self.place);
                    if let Some(fields) = fields.await? {
                        return Ok(Answer::Rendered(fields));
                    }
                }
            }
            turn::answer(self, &question, &secrets).await
        };
        match answer.await {
            Ok(Answer::Rendered(fields)) => Ok(Answer::Rendered(secrets.masks().json(&fields))),
            other => other.map_err(|error| anyhow!(secrets.masks().text(&format!("{error:#}")))),
        }
    }
}
