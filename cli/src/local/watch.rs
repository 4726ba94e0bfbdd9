//! Keeps a server's DAGs in step with the project's files.

use std::collections::HashSet;
use std::iter;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use leeward_engine::runner::LoadedFile;
use leeward_engine::service::OnBroken;
use leeward_runner::{Changes, Loader, Project, SettingsStamps};
use notify::{Config, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher as _};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::{Instant, sleep, timeout};

use super::Node;
use crate::output::count;

/// An editor saves in several steps, and a checkout changes many files.
const SETTLING: Duration = Duration::from_millis(50);
/// A file that takes longer to import holds up no other.
const PATIENCE: Duration = Duration::from_secs(2);
/// Events miss modules outside the watched folders, and network file systems.
const LOOK_INTERVAL: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    Changed,
    /// The engine is given every file, changed or not.
    All,
}

#[derive(Clone, Copy)]
enum Progress {
    Complete,
    Pending,
}

struct Request {
    extent: Extent,
    reply: Option<oneshot::Sender<Result<(), String>>>,
}

/// Asks the watcher to look now.
#[derive(Clone)]
pub struct Reloads {
    requests: mpsc::UnboundedSender<Request>,
    loaded: watch::Sender<bool>,
    /// Something has changed, and the engine does not have it yet.
    behind: watch::Sender<bool>,
}

impl Reloads {
    pub fn begin(&self, extent: Extent) {
        self.behind
            .send_modify(|behind| *behind = self.requests.send(Request { extent, reply: None }).is_ok());
    }

    pub async fn complete(&self) -> Result<()> {
        let (reply, replied) = oneshot::channel();
        let _ = self.requests.send(Request { extent: Extent::Changed, reply: Some(reply) });
        replied.await.context("the server is stopping")?.map_err(anyhow::Error::msg)
    }

    /// Whether every file has been read once.
    pub fn has_loaded(&self) -> bool {
        *self.loaded.borrow()
    }

    pub async fn loaded(&self) {
        let _ = self.loaded.subscribe().wait_for(|loaded| *loaded).await;
    }

    /// Waits for the first loading, and a little for a change that has been noticed.
    pub async fn caught_up(&self) {
        self.loaded().await;
        let _ = timeout(PATIENCE * 2, self.behind.subscribe().wait_for(|behind| !behind)).await;
    }
}

pub struct Watcher {
    node: Arc<Node>,
    reloads: Reloads,
    requests: mpsc::UnboundedReceiver<Request>,
    /// `None` when every file must be read again.
    loader: Option<Loader>,
    /// In the order of their paths.
    files: Vec<LoadedFile>,
    is_published: bool,
    settings: SettingsStamps,
    events: Option<RecommendedWatcher>,
}

impl Watcher {
    pub fn new(node: Arc<Node>) -> Self {
        let (sender, requests) = mpsc::unbounded_channel();
        Self {
            reloads: Reloads {
                requests: sender,
                loaded: watch::Sender::new(false),
                behind: watch::Sender::new(false),
            },
            settings: SettingsStamps::of(node.runtime().project()),
            loader: None,
            files: Vec::new(),
            is_published: false,
            events: None,
            requests,
            node,
        }
    }

    pub fn reloads(&self) -> Reloads {
        self.reloads.clone()
    }

    /// It never returns.
    pub async fn run(mut self) {
        let (mut secrets, mut pause) = (self.node.engine.vault().changes(), Duration::ZERO);
        loop {
            let first = tokio::select! {
                request = self.requests.recv() => request,
                _ = secrets.changed() => Some(Request { extent: Extent::Changed, reply: None }),
                () = sleep(pause) => None,
            };
            if first.as_ref().is_some_and(|request| request.reply.is_none()) {
                sleep(SETTLING).await;
            }
            let requests: Vec<_> =
                first.into_iter().chain(iter::from_fn(|| self.requests.try_recv().ok())).collect();
            self.is_published &= requests.iter().all(|request| request.extent != Extent::All);
            let replies: Vec<_> = requests.into_iter().filter_map(|request| request.reply).collect();

            let began = Instant::now();
            let outcome =
                self.look(replies.is_empty().then_some(PATIENCE)).await.map_err(|error| format!("{error:#}"));
            replies.into_iter().for_each(|reply| drop(reply.send(outcome.clone().map(drop))));
            pause = match outcome {
                Ok(Progress::Pending) => SETTLING * 4,
                // In a huge project, looking must still be a small part of an idle server's time.
                Ok(Progress::Complete) => (began.elapsed() * 100).clamp(LOOK_INTERVAL, LOOK_INTERVAL * 6),
                Err(error) => {
                    tracing::error!("cannot load the DAG files: {error}");
                    LOOK_INTERVAL
                }
            };
            self.reloads.behind.send_modify(|behind| *behind = !self.requests.is_empty());
            if self.is_published {
                self.reloads.loaded.send_replace(true);
            }
        }
    }

    /// Reads what has changed, and tells the engine. Files slower than `patience` are left for a later look.
    async fn look(&mut self, mut patience: Option<Duration>) -> Result<Progress> {
        self.follow_settings();
        let mut loader = self.loader.take().unwrap_or_else(|| {
            self.events = self.listen(self.node.runtime().project());
            // The engine would take a file that was left for later to be gone.
            (self.files, self.is_published, patience) = (Vec::new(), false, None);
            self.node.loader()
        });
        let changes = loader.refresh(patience).await?;
        self.loader = Some(loader);
        describe(&changes);

        let Changes { loaded, removed, pending } = changes;
        if !(loaded.is_empty() && removed.is_empty()) {
            let outdated: HashSet<_> = loaded.iter().map(|file| &file.file).chain(&removed).collect();
            self.files.retain(|file| !outdated.contains(&file.file));
            self.files.extend(loaded);
            self.files.sort_by(|one, other| one.file.cmp(&other.file));
            self.is_published = false;
        }
        if !self.is_published {
            self.node.engine.publish(&self.files, OnBroken::default()).await?;
            self.is_published = true;
        }
        Ok(if pending { Progress::Pending } else { Progress::Complete })
    }

    fn follow_settings(&mut self) {
        let runtime = self.node.runtime();
        let settings = SettingsStamps::of(runtime.project());
        if std::mem::replace(&mut self.settings, settings) == self.settings {
            return;
        }
        match Project::open(&runtime.project().root) {
            Ok(project) => {
                tracing::info!("The project's settings changed, so every DAG file is loaded again");
                self.node.adopt(project);
                self.loader = None;
            }
            Err(error) => tracing::error!("{error:#}. The earlier settings stay in force"),
        }
    }

    /// The root is not watched in depth, as it may hold a virtual environment or much data.
    fn listen(&self, project: &Project) -> Option<RecommendedWatcher> {
        let (reloads, home) = (self.reloads(), project.home.clone());
        let on_event = move |event: notify::Result<notify::Event>| {
            if event.is_ok_and(|event| {
                event.paths.iter().any(|path| !path.starts_with(&home) && may_matter(path))
            }) {
                reloads.begin(Extent::Changed);
            }
        };
        let listening =
            RecommendedWatcher::new(on_event, Config::default().with_event_kinds(EventKindMask::CORE));
        let listening = listening.and_then(|mut watcher| {
            watcher.watch(&project.root, RecursiveMode::NonRecursive)?;
            for folder in
                [&project.dags_folder, &project.plugins_folder].into_iter().filter(|folder| folder.is_dir())
            {
                watcher.watch(folder, RecursiveMode::Recursive)?;
            }
            Ok(watcher)
        });
        listening
            .inspect_err(|error| {
                tracing::warn!("changes to files will take some seconds to be noticed: {error}")
            })
            .ok()
    }
}

/// Tasks may write their data in the project all the time.
fn may_matter(path: &Path) -> bool {
    let is_hidden = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    match path.extension().and_then(|extension| extension.to_str()) {
        Some(extension) => {
            ["py", "yaml", "yml", "toml", "cfg"].contains(&extension) || path.ends_with("requirements.txt")
        }
        None => is_hidden || !path.is_file(),
    }
}

fn describe(changes: &Changes) {
    for error in changes.loaded.iter().flat_map(|file| &file.errors) {
        tracing::warn!("{}", error.message);
    }
    let dags = count(changes.loaded.iter().map(|file| file.dags.len()).sum(), "DAG");
    match &changes.loaded[..] {
        [] => {}
        [file] => tracing::info!("Loaded {dags} from {}", file.file),
        files => tracing::info!("Loaded {dags} from {} files", files.len()),
    }
    for file in &changes.removed {
        tracing::info!("{file} defines no DAG any more");
    }
}
