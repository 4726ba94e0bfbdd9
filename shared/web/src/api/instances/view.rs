//! A task instance as the API shows it, and the fields that lists of them can use.

use std::sync::Arc;

use leeward_core::ids::{MapIndex, TaskIndex, UNMAPPED};
use leeward_core::model::{Graph, TaskDef};
use leeward_core::run::{Instance, InstanceKey, Run, Try};
use leeward_core::state::TaskState;
use leeward_core::time::Time;
use leeward_core::turn::{RunInfo, Until};
use serde::Serialize;
use utoipa::ToSchema;

use crate::api::dags::DagVersion;
use crate::api::runs::duration;
use crate::api::tasks;
use crate::http::Kind::{self, Integer, Number, OneOf, Text};
use crate::http::Use::{Is, Pattern, Range, Sort};
use crate::http::{Cell, Fields, Instant, Listed, Object, Plural, uuid_for};

pub const TASK_STATE: Kind = OneOf(
    "none no_status removed scheduled queued running success restarting failed up_for_retry up_for_reschedule \
     upstream_failed skipped deferred awaiting_input",
);

/// What the rows of one run share.
pub struct Setting {
    pub info: RunInfo,
    pub graph: Arc<Graph>,
}

/// A copy of one instance, which outlives the look at its run.
#[derive(Clone)]
pub struct Row {
    pub run: Arc<Setting>,
    pub task: TaskIndex,
    pub map_index: MapIndex,
    pub max_tries: u32,
    pub instance: Instance,
}

/// Copies the instances at `places`.
fn copy<'a>(run: &'a Run, places: impl Iterator<Item = (TaskIndex, MapIndex, &'a Instance)>) -> Vec<Row> {
    let setting = Arc::new(Setting { info: run.info().clone(), graph: run.graph().clone() });
    let row = |(task, map_index, instance): (_, _, &Instance)| Row {
        run: setting.clone(),
        task,
        map_index,
        max_tries: run.max_tries(task, instance),
        instance: instance.clone(),
    };
    places.map(row).collect()
}

impl Row {
    /// The instances of one task, or of all.
    pub fn all(run: &Run, task_id: Option<&str>) -> Vec<Self> {
        let Some(task_id) = task_id else { return copy(run, run.instances()) };
        let of = |task| run.instances_of(task).map(move |(map_index, instance)| (task, map_index, instance));
        copy(run, run.graph().index_of(task_id).into_iter().flat_map(of))
    }

    /// Keys that the run does not have are passed over.
    pub fn at(run: &Run, keys: &[InstanceKey]) -> Vec<Self> {
        let place = |(task_id, map_index): &InstanceKey| {
            Some((run.graph().index_of(task_id)?, *map_index, run.instance(task_id, *map_index)?))
        };
        copy(run, keys.iter().filter_map(place))
    }

    pub fn def(&self) -> &TaskDef {
        self.run.graph.task(self.task)
    }

    pub fn key(&self) -> InstanceKey {
        (self.def().task_id.clone(), self.map_index)
    }

    pub fn state(&self) -> Option<&'static str> {
        let waiting = self.instance.waiting.as_ref().filter(|waiting| waiting.cause.is_none());
        match waiting.map(|waiting| &waiting.wait.until) {
            Some(Until::Approval(_)) => Some("awaiting_input"),
            _ => state_name(self.instance.state),
        }
    }

    pub fn state_cell(&self) -> Cell<'_> {
        self.state().map_or_else(|| ["none", "no_status"].into_iter().collect(), Cell::from)
    }

    fn rendered_map_index(&self) -> Option<String> {
        self.instance
            .label
            .clone()
            .or_else(|| (self.map_index != UNMAPPED).then(|| self.map_index.to_string()))
    }

    pub fn updated_at(&self) -> Time {
        let Instance { ended_at, started_at, queued_at, .. } = self.instance;
        ended_at.or(started_at).or(queued_at).unwrap_or(self.run.info.queued_at)
    }

    fn pools(&self) -> Cell<'_> {
        let others = self.def().pools.iter().skip(1).map(|claim| claim.pool.as_str());
        others.chain([tasks::pool(self.def()).0]).collect()
    }
}

fn state_name(state: TaskState) -> Option<&'static str> {
    (state != TaskState::None).then(|| state.into())
}

/// One try of a task.
#[derive(Serialize, ToSchema)]
pub struct TaskTry {
    task_id: String,
    dag_id: String,
    dag_run_id: String,
    map_index: MapIndex,
    start_date: Option<Instant>,
    end_date: Option<Instant>,
    duration: Option<f64>,
    state: Option<&'static str>,
    try_number: u32,
    max_tries: u32,
    task_display_name: String,
    dag_display_name: String,
    hostname: Option<String>,
    unixname: Option<String>,
    pool: String,
    pool_slots: u32,
    queue: String,
    priority_weight: i64,
    operator: String,
    operator_name: String,
    queued_when: Option<Instant>,
    scheduled_when: Option<Instant>,
    pid: Option<u32>,
    executor: Option<String>,
    executor_config: String,
    dag_version: DagVersion,
    /// Why it failed or was skipped. Airflow does not give it.
    reason: Option<String>,
}

impl Plural for TaskTry {
    const PLURAL: &str = "task_instances";
}

impl TaskTry {
    pub fn of(row: &Row, attempt: Try, version: DagVersion) -> Self {
        let (task, info) = (row.def(), &row.run.info);
        let (pool, pool_slots) = tasks::pool(task);
        let is_latest = attempt.number == row.instance.try_number && attempt.state == row.instance.state;
        Self {
            task_id: task.task_id.to_string(),
            dag_id: info.dag_id.to_string(),
            dag_run_id: info.run_id.to_string(),
            map_index: row.map_index,
            start_date: attempt.started_at.map(Instant),
            end_date: attempt.ended_at.map(Instant),
            duration: duration(attempt.started_at, attempt.ended_at),
            state: if is_latest { row.state() } else { state_name(attempt.state) },
            try_number: attempt.number,
            max_tries: row.max_tries,
            task_display_name: tasks::display_name(task).to_owned(),
            dag_display_name: version.dag_display_name.clone(),
            hostname: None,
            unixname: None,
            pool: pool.to_owned(),
            pool_slots,
            queue: tasks::queue(task).to_owned(),
            priority_weight: row.run.graph.priority(row.task),
            operator: task.operator.clone(),
            operator_name: task.operator.clone(),
            queued_when: attempt.queued_at.map(Instant),
            scheduled_when: attempt.queued_at.map(Instant),
            pid: None,
            executor: None,
            executor_config: task
                .details
                .get("executor_config")
                .map_or("{}", |config| config.text())
                .to_owned(),
            dag_version: version,
            reason: attempt.reason,
        }
    }

    /// The instance as it is now, even if it has not been tried.
    pub fn current(row: &Row, version: DagVersion) -> Self {
        let Instance { try_number: number, state, queued_at, started_at, ended_at, .. } = row.instance;
        let reason = row.instance.reason.clone();
        Self::of(row, Try { number, state, queued_at, started_at, ended_at, reason }, version)
    }
}

#[derive(Serialize, ToSchema)]
pub struct TaskInstance {
    #[schema(format = "uuid")]
    id: String,
    #[serde(flatten)]
    current: TaskTry,
    logical_date: Option<Instant>,
    run_after: Instant,
    note: Option<String>,
    rendered_map_index: Option<String>,
    /// Given for a single instance, and empty in lists.
    pub rendered_fields: Object,
    trigger: Option<Object>,
    triggerer_job: Option<Object>,
}

impl Plural for TaskInstance {
    const PLURAL: &str = "task_instances";
}

impl TaskInstance {
    pub fn of(row: &Row, version: DagVersion) -> Self {
        let info = &row.run.info;
        Self {
            id: uuid_for(&format!("{} {} {}", info.key, row.def().task_id, row.map_index)),
            current: TaskTry::current(row, version),
            logical_date: info.logical_date.map(Instant),
            run_after: info.run_after.into(),
            note: row.instance.note.clone(),
            rendered_map_index: row.rendered_map_index(),
            rendered_fields: Object::default(),
            trigger: None,
            triggerer_job: None,
        }
    }
}

impl AsRef<Row> for Row {
    fn as_ref(&self) -> &Row {
        self
    }
}

/// The fields of any list whose rows belong to task instances.
pub fn place_fields<T: AsRef<Row>>() -> Fields<T> {
    Fields::<T>::new()
        .with("dag_id", &[Sort, Pattern], |row| row.as_ref().run.info.dag_id.as_str().into())
        .with("dag_ids", &[Is(Text)], |row| row.as_ref().run.info.dag_id.as_str().into())
        .with("run_id", &[Sort, Pattern], |row| row.as_ref().run.info.run_id.as_str().into())
        .with("run_ids", &[Is(Text)], |row| row.as_ref().run.info.run_id.as_str().into())
        .with("task_id", &[Sort, Is(Text), Pattern], |row| row.as_ref().def().task_id.as_str().into())
        .with("task_display_name", &[Sort, Pattern], |row| tasks::display_name(row.as_ref().def()).into())
        .with("map_index", &[Sort, Is(Integer)], |row| row.as_ref().map_index.into())
        .with("run_after", &[Sort, Range(Kind::Time)], |row| row.as_ref().run.info.run_after.into())
        .with("logical_date", &[Sort, Range(Kind::Time)], |row| row.as_ref().run.info.logical_date.into())
}

impl Listed for Row {
    const ORDER: &[&str] = &["map_index"];
    const IDENTITY: &[&str] = &["id", "dag_id", "run_id", "task_id", "map_index"];

    fn fields() -> Fields<Self> {
        place_fields::<Self>()
            .with("id", &[Sort], |row| row.run.info.run_after.into())
            .with("state", &[Sort, Is(TASK_STATE)], Row::state_cell)
            .with("start_date", &[Sort, Range(Kind::Time)], |row| row.instance.started_at.into())
            .with("end_date", &[Sort, Range(Kind::Time)], |row| row.instance.ended_at.into())
            .with("updated_at", &[Range(Kind::Time)], |row| row.updated_at().into())
            .with("duration", &[Sort, Range(Number)], |row| {
                duration(row.instance.started_at, row.instance.ended_at).into()
            })
            .with("data_interval_start", &[Sort], |row| {
                row.run.info.interval.map(|interval| interval.start).into()
            })
            .with("data_interval_end", &[Sort], |row| {
                row.run.info.interval.map(|interval| interval.end).into()
            })
            .with("task_group_id", &[Is(Text)], |row| {
                row.run.graph.groups_of(row.task).map(|group| group.group_id.as_str()).collect()
            })
            .with("pool", &[Is(Text)], Row::pools)
            .with("pool_name", &[Pattern], Row::pools)
            .with("queue", &[Is(Text)], |row| tasks::queue(row.def()).into())
            .with("queue_name", &[Pattern], |row| tasks::queue(row.def()).into())
            .with("operator", &[Sort, Is(Text)], |row| (&row.def().operator).into())
            .with("operator_name", &[Pattern], |row| (&row.def().operator).into())
            .with("version_number", &[Is(Integer)], |row| row.run.info.release.version.into())
            .with("try_number", &[Sort, Is(Integer)], |row| row.instance.try_number.into())
            .with("rendered_map_index", &[Pattern], |row| row.rendered_map_index().into())
            // Labels in their order, and plain indexes as numbers.
            .with("rendered_map_index", &[Sort], |row| {
                row.instance.label.as_ref().map_or(row.map_index.into(), Cell::from)
            })
    }
}
