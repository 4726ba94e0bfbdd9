//! Stands in for the API's router until that exists: it has no routes.

use std::net::IpAddr;
use std::sync::Arc;

use axum::Router;
use leeward_engine::Engine;
use leeward_engine::ports::Store;

#[derive(Clone)]
pub struct App {
    pub accounts: Accounts,
}
#[derive(Clone)]
pub struct Accounts;
#[derive(Clone)]
pub struct User;
#[derive(Clone)]
pub struct ClientAddress(#[expect(dead_code)] pub IpAddr);

impl App {
    pub fn new(_: Engine, _: Arc<dyn Store>) -> Self {
        Self { accounts: Accounts }
    }
}
impl Accounts {
    pub async fn ensure_admin(&self, _: Option<&str>) -> anyhow::Result<Option<String>> {
        Ok(None)
    }
}
impl User {
    pub fn local(_: &str) -> Self {
        Self
    }
}
pub fn router(_: App) -> Router {
    Router::new()
}
pub use router as api_router;
