//! Follows the files that declare a project's dependencies, while it is being served.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use tokio::task::JoinHandle;
use tokio::time::{Instant, timeout_at};

use super::file::stamp;
use crate::environment::declaring_files;
use crate::process::Stamp;
use crate::project::Project;
use crate::runtime::Runtime;

pub struct Setup {
    pub dependencies: Vec<(PathBuf, Stamp)>,
    installing: Option<JoinHandle<Result<bool>>>,
}

impl Setup {
    pub fn of(project: &Project) -> Self {
        let stamped = |path: PathBuf| (path.clone(), stamp(&path));
        Self { dependencies: declaring_files(project).into_iter().map(stamped).collect(), installing: None }
    }

    pub fn is_installing(&self) -> bool {
        self.installing.is_some()
    }

    /// Whether Python now has other libraries. An installation goes on past the deadline.
    pub async fn follow(&mut self, runtime: &Arc<Runtime>, deadline: Option<Instant>) -> bool {
        if self.installing.is_none() && !changed(&mut self.dependencies).is_empty() {
            let warm = runtime.warm.clone();
            self.installing = Some(tokio::spawn(async move { warm.renew_environment().await }));
        }
        let Some(installing) = &mut self.installing else { return false };
        let result = match deadline {
            Some(deadline) => timeout_at(deadline, installing).await.ok(),
            None => Some(installing.await),
        };
        let Some(result) = result else { return false };
        self.installing = None;
        result.unwrap_or_else(|error| Err(error.into())).unwrap_or_else(|error| {
            tracing::error!("tasks keep the packages that they had: {error:#}");
            false
        })
    }
}

fn changed(files: &mut [(PathBuf, Stamp)]) -> Vec<PathBuf> {
    let differs = |(path, then): &mut (PathBuf, Stamp)| {
        let now = stamp(path);
        (std::mem::replace(then, now) != now).then(|| path.clone())
    };
    files.iter_mut().filter_map(differs).collect()
}
