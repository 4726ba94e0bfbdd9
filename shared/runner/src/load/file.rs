//! Reads one file, and gives its DAGs and what they depend on.

use std::collections::{BTreeMap, HashSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use leeward_core::json::Json;
use leeward_core::model::{DagDef, Graph};
use leeward_engine::runner::{ImportError, LoadedFile, Secrets};
use leeward_native::yaml::python_part;
use parking_lot::Mutex;
use tokio::io::AsyncReadExt;
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};

use super::{discovery, is_yaml};
use crate::process::{Command, Conversation, Death, Ending, Libraries, Loaded, Message, Module, Stamp};
use crate::runtime::Runtime;
use crate::secrets::{Reads, UserSecrets};
use crate::{code, cores};

/// An import that is found asleep after this long no longer counts against the cores. One that computes
/// goes on counting, or a folder of heavy imports would start them all at once and see them all time out.
const SLOW_IMPORT: Duration = Duration::from_secs(1);
const MOST_IMPORTS: usize = 64;
const LARGEST_FILE: u64 = 64 << 20;

/// What must stay the same for a file to give the same DAGs.
#[derive(Default)]
pub struct Inputs {
    pub stamps: BTreeMap<PathBuf, Stamp>,
    pub reads: Reads,
    /// Importing it reached the network or ran a program, or failed for a cause that may pass.
    pub is_volatile: bool,
    pub used_python: bool,
}

#[derive(Default)]
pub struct Reading {
    pub loaded: LoadedFile,
    pub inputs: Inputs,
    /// By the plugin's file. `None` if plugins were not loaded.
    pub plugin_errors: Option<BTreeMap<String, String>>,
}

pub fn stamp(path: &Path) -> Stamp {
    let status = path.metadata().ok()?;
    Some((status.ctime() * 1_000_000_000 + status.ctime_nsec(), status.size()))
}

/// Files that are read together.
pub struct Batch {
    runtime: Arc<Runtime>,
    secrets: Arc<dyn Secrets>,
    reading: Semaphore,
    computing: Semaphore,
    importing: Semaphore,
    /// The modules that one file has imported, and those that two have, which are kept warm for the rest.
    libraries: Mutex<(HashSet<String>, Arc<Libraries>)>,
    _keeps_them_warm: Arc<()>,
}

impl Batch {
    pub fn new(runtime: Arc<Runtime>, secrets: Arc<dyn Secrets>) -> Arc<Self> {
        Arc::new(Self {
            _keeps_them_warm: runtime.warm.loading.clone(),
            runtime,
            secrets,
            reading: Semaphore::new(cores()),
            computing: Semaphore::new(cores() + 1),
            importing: Semaphore::new(MOST_IMPORTS.max(2 * cores())),
            libraries: Mutex::new((HashSet::new(), Arc::new(Libraries::for_loading()))),
        })
    }

    /// `problem` is why the file cannot be read, if that is already known.
    pub async fn read(self: Arc<Self>, file: String, problem: Option<String>) -> Reading {
        let secrets = self.runtime.secrets(self.secrets.clone());
        let mut reading = Reading::default();
        reading.loaded.file.clone_from(&file);
        let result = match problem {
            Some(problem) => Err(anyhow::anyhow!(problem)),
            None => self.fill(&file, &secrets, &mut reading).await,
        };
        if let Err(error) = result {
            reading.loaded.errors.push(error_at(&file, None, &format!("{error:#}")));
            reading.inputs.is_volatile = true;
        }
        let masks = secrets.masks();
        let errors = reading.loaded.errors.iter_mut().map(|error| &mut error.message);
        for message in errors.chain(reading.plugin_errors.iter_mut().flat_map(BTreeMap::values_mut)) {
            *message = masks.text(message);
        }
        reading.inputs.reads = secrets.take_reads();
        reading
    }

    async fn fill(&self, file: &str, secrets: &UserSecrets, reading: &mut Reading) -> Result<()> {
        let project = &self.runtime.project;
        let path = project.root.join(file);
        let permit = self.reading.acquire().await?;
        reading.inputs.stamps.insert(path.clone(), stamp(&path));
        let mut content = Vec::new();
        let opened = tokio::fs::File::open(&path).await.context("cannot read the file")?;
        opened.take(LARGEST_FILE + 1).read_to_end(&mut content).await.context("cannot read the file")?;

        if file.ends_with(".zip") {
            if memchr::memmem::find(&content, b".pyPK").is_some() {
                let advice = "DAGs in a zip file are not supported: unpack it, or name it in .airflowignore";
                reading.loaded.errors.push(error_at(file, None, advice));
            }
            return Ok(());
        }
        if !is_yaml(file) && !discovery::mentions_dags(&content, project) {
            return Ok(());
        }
        reading.loaded.source = String::from_utf8_lossy(&content).into_owned();
        reading.loaded.source_hash = code::hash(&content);
        if is_yaml(file) {
            self.compile(file, content, reading).await?;
            drop(permit);
            // Python builds these once now, so that a wrong path or argument is an error of the file.
            let needy: Vec<_> =
                reading.loaded.dags.extract_if(.., |dag| python_part(dag).is_some()).collect();
            if let Some(part) = needy.first().and_then(python_part) {
                reading.inputs.used_python = true;
                self.runtime.warm.environment().await.with_context(|| format!("{part} runs in Python"))?;
                self.import(file, &needy, secrets, reading).await?;
            }
        } else {
            ensure!(content.len() as u64 <= LARGEST_FILE, "the file is over the limit of 64 MiB");
            drop((permit, content));
            self.import(file, &[], secrets, reading).await?;
        }
        reading.loaded.code = self.runtime.code.id(&reading.loaded.source_hash);
        Ok(())
    }

    async fn compile(&self, file: &str, content: Vec<u8>, reading: &mut Reading) -> Result<()> {
        let (runtime, file) = (self.runtime.clone(), file.to_owned());
        let compiled = tokio::task::spawn_blocking(move || {
            let project = &runtime.project;
            let folder = project.relative(&project.dags_folder);
            leeward_native::yaml::compile(&file, &content, folder, project.airflow, &runtime.place)
        })
        .await?;
        for path in compiled.read.iter().map(|file| self.runtime.project.root.join(file)) {
            reading.inputs.stamps.entry(path).or_insert_with_key(|path| stamp(path));
        }
        (reading.loaded.dags, reading.loaded.errors) = (compiled.dags, compiled.errors);
        Ok(())
    }

    /// `definitions` take the place of a YAML file.
    async fn import(
        &self,
        file: &str,
        definitions: &[DagDef],
        secrets: &UserSecrets,
        reading: &mut Reading,
    ) -> Result<()> {
        let runtime = &self.runtime;
        reading.inputs.used_python = true;
        runtime.warm.environment().await?;
        let (ending, was_bare) = self.converse(&Command::Load { file, definitions }, secrets).await?;
        let loaded = match (ending.reply, ending.interrupted) {
            (Ok(Message::Loaded(loaded)), _) => *loaded,
            (Ok(_), _) => bail!("the process that imported it replied out of turn"),
            (Err(death), interrupted) => {
                let limit = runtime.project.settings.import_timeout;
                let cause = match interrupted {
                    Some(()) => format!(
                        "importing the file timed out after {limit:?}. Move slow work into a task, \
                         or raise `import_timeout` in leeward.toml"
                    ),
                    None => format!("the process that imported the file {death}"),
                };
                let line = line_in_dump(&ending.tail, &runtime.project.root.join(file));
                reading.loaded.errors.push(error_at(file, line, &cause));
                reading.inputs.is_volatile = true;
                return Ok(());
            }
        };

        let Loaded { dags, errors, plugin_errors, menu_links, mut sources, stamps, volatile, libraries } =
            loaded;
        if is_yaml(file) {
            sources.insert(file.to_owned(), reading.loaded.source.clone());
        }
        let hash = runtime.code.keep(file, &sources).await.context("cannot store the file's code")?;
        if was_bare {
            runtime.learn(&(runtime.code.id(&hash), file.to_owned()), &libraries);
        }
        self.share(libraries);
        let Reading { loaded, inputs, .. } = reading;
        (loaded.source_hash, loaded.menu_links) = (hash, menu_links);
        loaded.errors.extend(errors);
        loaded.source = sources.remove(file).unwrap_or_else(|| std::mem::take(&mut loaded.source));
        for dag in &dags {
            match check(dag, file) {
                Ok(dag) => loaded.dags.push(dag),
                Err(error) => loaded.errors.push(error),
            }
        }
        inputs.stamps = stamps.into_iter().chain(std::mem::take(&mut inputs.stamps)).collect();
        inputs.is_volatile = volatile;
        reading.plugin_errors = Some(plugin_errors);
        Ok(())
    }

    /// Also says whether the process began with no library of another file's.
    async fn converse(&self, command: &Command<'_>, secrets: &UserSecrets) -> Result<(Ending<()>, bool)> {
        let _importing = self.importing.acquire().await?;
        let runtime = &self.runtime;
        let conversation =
            Conversation { secrets, place: &runtime.place, job: None, grace: Duration::from_millis(500) };
        let mut may_retry = true;
        loop {
            let computing = self.computing.acquire().await?;
            let libraries = self.libraries.lock().1.clone();
            let mut child = runtime.fork(&libraries).await?;
            let ending = {
                let (limit, pulse) = (sleep(runtime.project.settings.import_timeout), child.pulse());
                let mut ending = pin!(conversation.hold(&mut child, command, limit));
                let mut quick = timeout(SLOW_IMPORT, &mut ending).await;
                while quick.is_err() && pulse.is_busy() {
                    quick = timeout(SLOW_IMPORT, &mut ending).await;
                }
                drop(computing);
                match quick {
                    Ok(ending) => ending,
                    Err(_) => ending.await,
                }
            };
            child.may_leave_strays &= ending.reply.is_err();
            if !(matches!(ending.reply, Err(Death::Unborn)) && std::mem::take(&mut may_retry)) {
                return Ok((ending, libraries.is_empty()));
            }
        }
    }

    fn share(&self, mut modules: Vec<Module>) {
        let (seen, shared) = &mut *self.libraries.lock();
        modules.retain(|(module, _)| !seen.insert(module.clone()));
        if let Some(more) = (!modules.is_empty()).then(|| shared.with(&modules)).flatten() {
            *shared = Arc::new(more);
        }
    }
}

pub fn error_at(file: &str, line: Option<u32>, cause: &str) -> ImportError {
    let place = line.map_or_else(|| file.to_owned(), |line| format!("{file}:{line}"));
    ImportError { line, message: format!("{place}: {cause}") }
}

fn check(dag: &Json, file: &str) -> Result<DagDef, ImportError> {
    let mut definition: DagDef = serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(
        dag.text(),
    ))
    .map_err(|error| error_at(file, None, &format!("a DAG has a value that cannot be used: {error}")))?;
    definition.file = file.to_owned();
    let line = definition.line;
    Graph::new(definition)
        .map(|graph| graph.def)
        .map_err(|error| error_at(file, error.line.or(line), &error.message))
}

/// The innermost line of the file in what Python's `faulthandler` wrote.
fn line_in_dump(output: &str, path: &Path) -> Option<u32> {
    // It escapes what is not ASCII, so only the end of the path that is plain can be looked for.
    let path = path.to_string_lossy();
    let plain = path.rsplit(|letter: char| !letter.is_ascii()).next()?;
    let (_, dump) = output.rsplit_once("Current thread ")?;
    dump.split_once(&format!("{plain}\", line "))?.1.split(' ').next()?.parse().ok()
}
