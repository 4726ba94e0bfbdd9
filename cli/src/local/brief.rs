//! The engine inside one command, when no server has the home.

use std::sync::Arc;

use anyhow::Result;
use axum::{Extension, Router};
use leeward_engine::service::OnBroken;
use leeward_engine::{Engine, Settings};
use leeward_local::{Home, Ownership, Table};
use leeward_runner::{Footprint, Project, SettingsStamps};
use leeward_web::App;
use tokio::sync::OnceCell;

use super::node::Duty;
use super::{Node, local_user};

const LOADING: &str = "loading";
/// What the DAGs in the store were loaded from, if a brief command loaded them.
const FOOTPRINT: &str = "loading/footprint";

pub struct Brief {
    node: Arc<Node>,
    app: App,
    loaded: OnceCell<()>,
}

impl Brief {
    pub fn open(project: &Project, home: &Home, ownership: &Ownership) -> Result<Self> {
        let database = ownership.open()?;
        let settings =
            Settings { key: home.key()?, base_url: super::base_url(project, None), ..Settings::default() };
        let node = Node::new(
            project.clone(),
            database.store(Table::State),
            Arc::new(home.blobs()),
            settings,
            Duty::Record,
        );
        Ok(Self {
            app: App::new(node.engine.clone(), database.store(Table::Accounts)),
            node,
            loaded: OnceCell::new(),
        })
    }

    pub fn router(&self) -> Router {
        leeward_web::api_router(self.app.clone()).layer(Extension(local_user()))
    }

    /// Brings the stored DAGs up to date with the files. If nothing has changed, it starts no Python.
    pub async fn load(&self) -> Result<()> {
        self.loaded.get_or_try_init(|| self.load_if_changed()).await.copied()
    }

    async fn load_if_changed(&self) -> Result<()> {
        let (engine, mut loader) = (&self.node.engine, self.node.loader());
        let settings = SettingsStamps::of(self.node.runtime().project());
        let stored = engine.ports.blobs.get(FOOTPRINT).await?;
        if let Some(footprint) = stored.and_then(|bytes| serde_json::from_slice::<Footprint>(&bytes).ok())
            && loader.still_holds(&footprint, &settings).await?
        {
            return Ok(());
        }
        forget_loading(engine).await?;
        engine.publish(&loader.refresh(None).await?.loaded, OnBroken::default()).await?;
        engine.ports.blobs.put(FOOTPRINT, serde_json::to_vec(&loader.footprint(&settings)?)?.into()).await
    }

    pub async fn forget_loading(&self) -> Result<()> {
        forget_loading(&self.node.engine).await
    }

    pub async fn close(self) {
        self.node.stop().await;
    }
}

/// Makes the next brief command load the files.
pub async fn forget_loading(engine: &Engine) -> Result<()> {
    engine.ports.blobs.delete_folder(LOADING).await
}
