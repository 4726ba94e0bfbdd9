//! What a handler is given.

use std::str::FromStr;
use std::sync::Arc;

use axum::http::{HeaderMap, header};
use bytes::Bytes;
use leeward_core::ids::{DagId, RunId, TaskId};
use leeward_engine::Engine;
use parking_lot::Mutex;
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::{Operation, QueryString};
use crate::App;
use crate::auth::User;
use crate::error::{ApiError, Result};
use crate::origin::Origin;

/// In a path, stands for every DAG, run or task.
const WILDCARD: &str = "~";

#[derive(Clone)]
pub struct Call {
    pub app: App,
    pub user: User,
    pub origin: Origin,
    pub headers: HeaderMap,
    pub is_v1: bool,
    pub(super) path: Vec<(String, String)>,
    /// What the handler adds to this request's entry in the audit log.
    pub(crate) remarks: Arc<Mutex<Map<String, Value>>>,
}

impl Call {
    pub(super) fn new(
        app: App,
        user: User,
        origin: Origin,
        headers: HeaderMap,
        path: Vec<(String, String)>,
    ) -> Self {
        Self { app, user, origin, headers, is_v1: false, path, remarks: Arc::default() }
    }

    pub fn engine(&self) -> &Engine {
        &self.app.engine
    }

    /// Adds a fact to the audit log's entry. It must not be a secret.
    pub fn remark(&self, name: &str, value: impl Serialize) {
        self.remarks.lock().insert(name.to_owned(), json!(value));
    }

    /// Whether this is a dry run, as it is unless the caller says otherwise. One is not audited.
    pub fn dry_run(&self, asked: Option<bool>) -> bool {
        self.remark("dry_run", asked != Some(false));
        asked != Some(false)
    }

    pub fn path_parts(&self) -> &[(String, String)] {
        &self.path
    }

    pub fn path_part(&self, name: &str) -> Option<&str> {
        self.path.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    pub fn path(&self, name: &str) -> &str {
        self.path_part(name).unwrap_or_default()
    }

    /// `None` for the wildcard.
    pub fn selected(&self, name: &str) -> Option<&str> {
        self.path_part(name).filter(|value| *value != WILDCARD)
    }

    pub fn number<T: FromStr>(&self, name: &str) -> Result<T> {
        self.path(name)
            .parse()
            .map_err(|_| ApiError::invalid("path", name, "Expected a whole number in range."))
    }

    pub fn dag_id(&self) -> DagId {
        self.path("dag_id").into()
    }

    pub fn run_id(&self) -> RunId {
        self.path("dag_run_id").into()
    }

    pub fn task_id(&self) -> TaskId {
        self.path("task_id").into()
    }

    pub fn header(&self, name: impl header::AsHeaderName) -> &str {
        self.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
    }

    /// Whether the caller's first choice is this media type.
    pub fn prefers(&self, media_type: &str) -> bool {
        self.header(header::ACCEPT).starts_with(media_type)
    }
}

/// The parts of a request that inputs are read from.
pub struct Raw {
    pub query: QueryString,
    pub body: Bytes,
}

impl Raw {
    pub fn take_body(&mut self) -> Bytes {
        std::mem::take(&mut self.body)
    }

    /// To ignore a filter would give more than was asked for, and to ignore `dry_run` would do more.
    pub(super) fn refuse_the_rest(&self) -> Result<()> {
        if let Some((name, _)) = self.query.0.iter().find(|(_, value)| !value.is_empty()) {
            return Err(ApiError::invalid("query", name, "This route has no such parameter."));
        }
        match serde_json::from_slice::<Map<String, Value>>(&self.body).unwrap_or_default().keys().next() {
            Some(name) => Err(ApiError::invalid("body", name, "This route takes no body.")),
            None => Ok(()),
        }
    }
}

pub trait Input: Sized + Send + 'static {
    /// Takes its own parameters out of the query. Any that nothing takes are refused.
    fn read(raw: &mut Raw) -> Result<Self>;
    fn describe(operation: &mut Operation);
}

impl Input for () {
    fn read(_: &mut Raw) -> Result<Self> {
        Ok(())
    }

    fn describe(_: &mut Operation) {}
}

impl<A: Input, B: Input> Input for (A, B) {
    fn read(raw: &mut Raw) -> Result<Self> {
        Ok((A::read(raw)?, B::read(raw)?))
    }

    fn describe(operation: &mut Operation) {
        A::describe(operation);
        B::describe(operation);
    }
}
