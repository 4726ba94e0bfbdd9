//! What a command works on: the project, and an API found when first needed.

use std::path::PathBuf;
use std::sync::OnceLock;

use anyhow::Result;
use leeward_local::{Access, Home};
use leeward_runner::Project;
use tokio::sync::OnceCell;

use crate::client::Client;
use crate::failure::Failure;
use crate::local::{Brief, RELOAD};
use crate::output::{Format, tell};

pub struct Context {
    pub output: Format,
    pub directory: PathBuf,
    ignores_url: bool,
    project: OnceLock<Project>,
    link: OnceCell<Link>,
}

struct Link {
    client: Client,
    /// The engine behind the client, if that is in this process.
    brief: Option<Brief>,
}

impl Context {
    pub fn new(directory: PathBuf, output: Format, ignores_url: bool) -> Self {
        Self { output, directory, ignores_url, project: OnceLock::new(), link: OnceCell::new() }
    }

    pub fn project(&self) -> Result<&Project> {
        if let Some(project) = self.project.get() {
            return Ok(project);
        }
        let project =
            Project::open(&self.directory).map_err(|error| Failure::wrong_call(format!("{error:#}")))?;
        Ok(self.project.get_or_init(|| project))
    }

    pub fn home(&self) -> Result<Home> {
        Home::at(&self.project()?.home)
    }

    /// LEEWARD_URL, if the command goes there.
    pub fn remote_url(&self) -> Option<&str> {
        self.project().ok()?.variable("LEEWARD_URL").filter(|_| !self.ignores_url)
    }

    pub fn is_remote(&self) -> bool {
        self.remote_url().is_some()
    }

    /// A variable of the environment that tasks get, which is unknown for a server elsewhere.
    pub fn task_variable(&self, name: &str) -> Result<Option<String>> {
        Ok(self.project()?.variable(name).filter(|_| !self.is_remote()).map(str::to_owned))
    }

    pub async fn client(&self) -> Result<&Client> {
        Ok(&self.link().await?.client)
    }

    /// For a command that needs the DAGs as their files now have them. A server sees to that by itself.
    pub async fn client_with_dags(&self) -> Result<&Client> {
        let Link { client, brief } = self.link().await?;
        if let Some(brief) = brief {
            brief.load().await?;
        }
        Ok(client)
    }

    /// Loads the project's files now, whoever has the home.
    pub async fn reload(&self) -> Result<&Client> {
        let Link { client, brief } = self.link().await?;
        if let Some(brief) = brief {
            brief.forget_loading().await?;
        } else if client.post(&[RELOAD]).find().await?.is_none() {
            let failure = Failure::wrong_call("that server does not watch files");
            return Err(failure.hint("on AWS, run `leeward deploy`, or `leeward deploy --reread`").into());
        }
        self.client_with_dags().await
    }

    /// After a DAG is deleted: as in Airflow, it comes back with no history if its file is still there.
    pub async fn forget_loading(&self) -> Result<()> {
        match &self.link().await?.brief {
            Some(brief) => brief.forget_loading().await,
            None => Ok(()),
        }
    }

    pub async fn close(self) {
        if let Some(brief) = self.link.into_inner().and_then(|link| link.brief) {
            brief.close().await;
        }
    }

    async fn link(&self) -> Result<&Link> {
        self.link.get_or_try_init(|| self.connect()).await
    }

    async fn connect(&self) -> Result<Link> {
        let (project, home) = (self.project()?, self.home()?);
        let over_http = |url: &str, token| Ok(Link { client: Client::over_http(url, token)?, brief: None });
        if let Some(url) = self.remote_url() {
            return over_http(url, project.variable("LEEWARD_TOKEN").map(str::to_owned));
        }
        if !self.ignores_url && project.variable("LEEWARD_STACK").is_some() {
            tell("note: this command uses local state: it reaches a stack only by LEEWARD_URL");
        }
        match home.access().await? {
            Access::Served(server) => over_http(&server.url, Some(server.token)),
            Access::Owned(ownership) => {
                let brief = Brief::open(project, &home, &ownership)?;
                Ok(Link { client: Client::InProcess(brief.router()), brief: Some(brief) })
            }
        }
    }
}
