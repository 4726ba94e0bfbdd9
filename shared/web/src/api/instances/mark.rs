//! Setting the state or the note of task instances by hand.

use async_trait::async_trait;
use axum::http::StatusCode;
use leeward_core::ids::{MapIndex, RunKey, TaskId, UNMAPPED};
use leeward_core::run::{Run, Selection};
use leeward_core::state::TaskState;
use serde::Deserialize;
use serde_with::rust::double_option;
use utoipa::ToSchema;

use super::{INSTANCE, Index, Row, TaskInstance, row, rows_at, show_all, with_neighbours};
use crate::api::bulk::{Bulk, BulkResult, Entity};
use crate::api::runs::RUN;
use crate::api::{OPERATOR, UpdateMask, tasks};
use crate::error::{ApiError, Result};
use crate::http::{Body, Call, Page, Routes};

pub fn routes(routes: &mut Routes) {
    for target in [
        INSTANCE.to_owned(),
        format!("{INSTANCE}/{{map_index}}"),
        format!("{RUN}/taskGroupInstances/{{group_id}}"),
    ] {
        routes.add(&format!("PATCH {target}"), OPERATOR, patch_task_instance);
        routes.add(&format!("PATCH {target}/dry_run"), OPERATOR, patch_task_instance_dry_run).unaudited();
    }
    routes.add(&format!("PATCH {RUN}/taskInstances"), OPERATOR, bulk_task_instances);
}

#[derive(Clone, Copy, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum TaskMark {
    Success,
    Failed,
    Skipped,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct TaskChange {
    pub new_state: Option<TaskMark>,
    #[serde(default, with = "double_option")]
    pub note: Option<Option<String>>,
    pub include_upstream: Option<bool>,
    pub include_downstream: Option<bool>,
    pub include_future: Option<bool>,
    pub include_past: Option<bool>,
}

/// The instances of one run that a change is aimed at.
pub struct Target {
    run: RunKey,
    tasks: Vec<(TaskId, Option<MapIndex>)>,
}

impl Target {
    /// With no index, all of the task's instances.
    pub async fn task(
        call: &Call,
        run: RunKey,
        task_id: TaskId,
        map_index: Option<MapIndex>,
    ) -> Result<Self> {
        match map_index {
            Some(map_index) => drop(row(call, &run, &(task_id.clone(), map_index)).await?),
            None => drop(
                call.engine().read_run_by_key(&run, |run| tasks::index_of(run.graph(), &task_id)).await??,
            ),
        }
        Ok(Self { run, tasks: vec![(task_id, map_index)] })
    }

    pub async fn in_path(call: &Call, index: &Index) -> Result<Self> {
        let run = call.run_key().await?;
        let Some(group_id) = call.path_part("group_id") else {
            return Self::task(call, run, call.task_id(), index.given(call)?).await;
        };
        let graph = call.engine().read_run_by_key(&run, |run| run.graph().clone()).await?;
        let members = graph.members(group_id).into_iter();
        let tasks: Vec<_> = members.map(|task| (graph.task(task).task_id.clone(), index.map_index)).collect();
        if tasks.is_empty() {
            return Err(ApiError::not_found(format!("The run has no task group '{group_id}'.")));
        }
        Ok(Self { run, tasks })
    }

    async fn rows(&self, call: &Call) -> Result<Vec<Row>> {
        let of = |run: &Run, (task_id, map_index): &(TaskId, Option<MapIndex>)| match map_index {
            Some(map_index) => Row::at(run, &[(task_id.clone(), *map_index)]),
            None => Row::all(run, Some(task_id)),
        };
        let look = |run: &Run| self.tasks.iter().flat_map(|task| of(run, task)).collect();
        Ok(call.engine().read_run_by_key(&self.run, look).await?)
    }
}

impl TaskChange {
    /// Gives the instances whose state changes or, if none does, those of the target.
    pub async fn apply(
        self,
        call: &Call,
        target: Target,
        mask: &UpdateMask,
        dry_run: bool,
    ) -> Result<Vec<Row>> {
        mask.check("new_state note")?;
        let (past, future) = (self.include_past == Some(true), self.include_future == Some(true));
        let runs = with_neighbours(call, target.run.clone(), past, future).await?;
        if let Some(note) = mask.pick("note", self.note).filter(|_| !dry_run) {
            for row in target.rows(call).await? {
                call.engine().set_note(&target.run, Some(&row.key()), note.clone()).await?;
            }
        }
        let state = match mask.pick("new_state", self.new_state) {
            Some(TaskMark::Success) => TaskState::Success,
            Some(TaskMark::Failed) => TaskState::Failed,
            Some(TaskMark::Skipped) => TaskState::Skipped,
            None => return target.rows(call).await,
        };
        let selection = Selection {
            tasks: Some(target.tasks.clone()),
            upstream: self.include_upstream == Some(true),
            downstream: self.include_downstream == Some(true),
            ..Selection::default()
        };
        let mut rows = Vec::new();
        for run in &runs {
            let marked = call.engine().mark(run, &selection, state, dry_run).await?;
            rows.extend(rows_at(call, run, &marked).await?);
        }
        if rows.is_empty() && !dry_run { target.rows(call).await } else { Ok(rows) }
    }
}

type Request = ((Index, UpdateMask), Body<TaskChange>);

async fn patch(
    call: Call,
    ((index, mask), Body(change)): Request,
    dry_run: bool,
) -> Result<Page<TaskInstance>> {
    let rows = change.apply(&call, Target::in_path(&call, &index).await?, &mask, dry_run).await?;
    show_all(&call, Page::whole(rows)).await
}

async fn patch_task_instance(call: Call, request: Request) -> Result<Page<TaskInstance>> {
    patch(call, request, false).await
}

async fn patch_task_instance_dry_run(call: Call, request: Request) -> Result<Page<TaskInstance>> {
    patch(call, request, true).await
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct BulkInstance {
    task_id: String,
    map_index: Option<MapIndex>,
    /// These two are needed when the path has wildcards.
    dag_id: Option<String>,
    dag_run_id: Option<String>,
    new_state: Option<TaskMark>,
    note: Option<String>,
    include_upstream: Option<bool>,
    include_downstream: Option<bool>,
    include_future: Option<bool>,
    include_past: Option<bool>,
}

impl BulkInstance {
    fn run<'a>(&'a self, call: &'a Call) -> (&'a str, &'a str) {
        (
            self.dag_id.as_deref().unwrap_or(call.path("dag_id")),
            self.dag_run_id.as_deref().unwrap_or(call.path("dag_run_id")),
        )
    }

    async fn target(&self, call: &Call) -> Result<Target> {
        let (dag_id, run_id) = self.run(call);
        let run = call.engine().find_run(&dag_id.into(), &run_id.into()).await?;
        Target::task(call, run, self.task_id.as_str().into(), self.map_index).await
    }
}

#[async_trait]
impl Entity for BulkInstance {
    fn named(task_id: String) -> Self {
        Self { task_id, ..Self::default() }
    }

    fn name(&self, call: &Call) -> String {
        let (dag_id, run_id) = self.run(call);
        format!("{dag_id}.{run_id}.{}[{}]", self.task_id, self.map_index.unwrap_or(UNMAPPED))
    }

    async fn exists(&self, call: &Call) -> Result<bool> {
        ApiError::found(self.target(call).await)
    }

    async fn update(self, call: &Call, mask: &UpdateMask) -> Result<()> {
        let target = self.target(call).await?;
        let Self {
            new_state, note, include_upstream, include_downstream, include_future, include_past, ..
        } = self;
        let note = note.map(Some);
        let change = TaskChange {
            new_state,
            note,
            include_upstream,
            include_downstream,
            include_future,
            include_past,
        };
        change.apply(call, target, mask, false).await.map(drop)
    }

    async fn delete(self, _: &Call) -> Result<()> {
        Err(ApiError::new(
            StatusCode::METHOD_NOT_ALLOWED,
            "A task instance cannot be deleted. Clear it, or delete its run.",
        ))
    }
}

async fn bulk_task_instances(call: Call, bulk: Bulk<BulkInstance>) -> Result<BulkResult> {
    bulk.apply(&call).await
}
