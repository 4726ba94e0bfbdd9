//! A run that does not exist, in which a template can be tried. Whatever only a real run knows is `None`.

use std::sync::Arc;

use anyhow::{Result, bail};
use async_trait::async_trait;
use leeward_core::ids::{TaskIndex, UNMAPPED};
use leeward_core::json::Json;
use leeward_core::model::Graph;
use leeward_core::schedule::Interval;
use leeward_core::turn::{Launch, TaskTry};
use leeward_engine::runner::Secrets;
use leeward_engine::vault::Connection;

use super::{Fault, Mode, Response, Scene};

impl Scene {
    pub(crate) fn made_up(graph: Arc<Graph>, task: TaskIndex, has_item: bool, has_response: bool) -> Self {
        let (mut launch, now) = (Launch::default(), chrono::Utc::now());
        launch.run.logical_date = Some(now);
        launch.run.interval = Some(Interval { start: now, end: now });
        let task_id = graph.task(task).task_id.clone();
        launch.task = Some(TaskTry {
            task_id,
            map_index: UNMAPPED,
            try_number: 1,
            max_tries: 0,
            started_at: None,
            waits: 0,
        });
        let response =
            || Arc::new(Response { status: 200, headers: Vec::new(), text: "null".into(), is_binary: false });
        let (item, response) = (has_item.then(Json::default), has_response.then(response));
        Self { launch: Arc::new(launch), graph, task, secrets: Arc::new(Blanks), host: None, item, response }
    }

    /// What of `source` would need Python in a real run too.
    pub(crate) async fn need_of_python(&self, source: &Json, mode: Mode) -> Option<Fault> {
        let fault = self.render(source, mode).await.err();
        fault.filter(|fault| matches!(fault, Fault::NeedsPython(feature) if !feature.contains("None")))
    }
}

struct Blanks;

#[async_trait]
impl Secrets for Blanks {
    async fn variable(&self, _: &str) -> Result<Option<String>> {
        Ok(Some("null".into()))
    }

    async fn set_variable(&self, _: &str, _: String, _: Option<String>) -> Result<()> {
        bail!("a template cannot set a Variable")
    }

    async fn delete_variable(&self, _: &str) -> Result<()> {
        bail!("a template cannot delete a Variable")
    }

    async fn connection(&self, _: &str) -> Result<Option<Connection>> {
        Ok(Some(Connection::default()))
    }
}
