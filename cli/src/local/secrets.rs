//! A home's Variables and Connections, for a process that does not hold the home.

use std::sync::{Arc, OnceLock};

use anyhow::Result;
use async_trait::async_trait;
use leeward_engine::runner::Secrets;
use leeward_engine::vault::{Connection, Vault};
use leeward_local::{Access, Database, Home, Table};

use crate::client::Client;
use crate::commands::set_variable;

/// Reads go straight to the database. A write takes the home for a moment, or goes to its server.
pub struct HomeSecrets {
    home: Home,
    reader: OnceLock<Vault>,
}

enum Writer {
    Direct(Vault),
    Through(Client),
}

impl HomeSecrets {
    pub fn new(home: Home) -> Self {
        Self { home, reader: OnceLock::new() }
    }

    /// `None` while the home has no database.
    fn reader(&self) -> Result<Option<&Vault>> {
        if self.reader.get().is_none()
            && let Some(database) = self.home.read()?
        {
            let _ = self.reader.set(self.vault(&database)?);
        }
        Ok(self.reader.get())
    }

    async fn writer(&self) -> Result<Writer> {
        Ok(match self.home.access().await? {
            Access::Owned(ownership) => Writer::Direct(self.vault(&ownership.open()?)?),
            Access::Served(server) => Writer::Through(Client::over_http(&server.url, Some(server.token))?),
        })
    }

    fn vault(&self, database: &Arc<Database>) -> Result<Vault> {
        Ok(Vault::new(database.store(Table::State), Arc::new(self.home.blobs()), self.home.key()?))
    }
}

#[async_trait]
impl Secrets for HomeSecrets {
    async fn variable(&self, key: &str) -> Result<Option<String>> {
        let Some(vault) = self.reader()? else { return Ok(None) };
        vault.variable(key).await
    }

    async fn connection(&self, id: &str) -> Result<Option<Connection>> {
        let Some(vault) = self.reader()? else { return Ok(None) };
        vault.connection(id).await
    }

    async fn set_variable(&self, key: &str, value: String, description: Option<String>) -> Result<()> {
        match self.writer().await? {
            Writer::Direct(vault) => vault.set_variable(key, value, description).await,
            Writer::Through(api) => set_variable(&api, key, value, description).await,
        }
    }

    async fn delete_variable(&self, key: &str) -> Result<()> {
        match self.writer().await? {
            Writer::Direct(vault) => vault.delete_variable(key).await,
            Writer::Through(api) => api.delete(&["variables", key]).find().await.map(drop),
        }
    }
}
