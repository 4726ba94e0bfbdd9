//! Creates a run, in the engine's one transaction.

use anyhow::anyhow;
use leeward_core::ids::{DagId, RunId, RunKey, digest};
use leeward_core::json::Json;
use leeward_core::limits;
use leeward_core::machine::{Machine, Seat, Tracked};
use leeward_core::model::Flavor;
use leeward_core::run::Run;
use leeward_core::schedule::Interval;
use leeward_core::state::RunType;
use leeward_core::summary::RunSummary;
use leeward_core::time::{Time, isoformat};
use leeward_core::turn::{RunInfo, RunSelector};

use super::check_params;
use crate::journal::{Entry, Hosted, wake_time};
use crate::keys::{self, Address};
use crate::ports::{Condition, Item, Key, Write, Written};
use crate::wake::WakeRow;
use crate::{Engine, Error, Result, codec};

/// A run started by hand.
#[derive(Clone, Debug, Default)]
pub struct NewRun {
    pub run_id: Option<RunId>,
    /// With none, a run has no date on Airflow 3, and is dated now on Airflow 2.
    pub logical_date: Option<Time>,
    pub interval: Option<Interval>,
    pub run_after: Option<Time>,
    pub conf: Option<Json>,
    pub note: Option<String>,
    pub triggered_by: String,
    pub user: Option<String>,
    pub despite_pause: bool,
}

pub enum Creation {
    Made(Box<RunSummary>, Option<Seat>),
    /// A run with that id or that logical date.
    Exists(RunKey),
}

/// The rows that keep a run's id and logical date to itself, and the stamp that marks them as its own.
pub(super) fn guards(info: &RunInfo) -> (Vec<Key>, u64) {
    let date = info.logical_date.map(|date| keys::run_date(&info.dag_id, date));
    (date.into_iter().chain([keys::run_id(&info.dag_id, &info.run_id)]).collect(), digest(&[&info.key]))
}

pub(super) fn run_id_problem(run_id: &str) -> Option<String> {
    if run_id.is_empty() || run_id.chars().count() > limits::ID_LENGTH {
        return Some(format!("a run id must have 1 to {} characters", limits::ID_LENGTH));
    }
    let unusable = run_id.chars().any(|letter| letter.is_control() || letter == '/')
        || [".", "..", "~"].contains(&run_id);
    unusable.then(|| {
        format!("{run_id:?} cannot be a run id, since it must be usable as one segment of a URL's path")
    })
}

impl Engine {
    /// A conflict if the run id or the logical date is taken.
    pub async fn trigger(&self, dag_id: &DagId, new: NewRun) -> Result<RunSummary> {
        let note = new.note.clone();
        let info = self.describe_run(dag_id, new).await?;
        match self.create_run(info.clone(), note).await? {
            Creation::Made(run, _) => Ok(*run),
            Creation::Exists(key) => {
                let other = self.read(&Address::Run(key), |run: &mut Run| run.info().run_id.clone()).await?;
                Err(Error::Conflict(match info.logical_date.filter(|_| other != info.run_id) {
                    Some(date) => format!("DAG '{dag_id}' already has run '{other}' for {}", isoformat(date)),
                    None => format!("DAG '{dag_id}' already has a run '{other}'"),
                }))
            }
        }
    }

    /// Checks the request, and fills in what it leaves open.
    pub(crate) async fn describe_run(&self, dag_id: &DagId, new: NewRun) -> Result<RunInfo> {
        let (dag, graph) = self.dag_with_graph(dag_id).await?;
        if dag.stale {
            return Err(Error::Invalid(format!(
                "{} no longer gives DAG '{dag_id}', or fails to load",
                dag.card.file
            )));
        }
        check_params(&graph.def.params, new.conf.as_ref())?;
        if let Some(problem) = new.run_id.as_deref().and_then(run_id_problem) {
            return Err(Error::Invalid(problem));
        }
        if new.run_id.as_ref().is_some_and(|run_id| run_id.starts_with("scheduled__")) {
            return Err(Error::Invalid(
                "run ids that begin with scheduled__ are kept for the schedule".to_owned(),
            ));
        }
        if new.interval.is_some_and(|interval| interval.start > interval.end) {
            return Err(Error::Invalid("data_interval_start is after data_interval_end".to_owned()));
        }
        let (now, is_two) = (self.now(), dag.card.airflow == Flavor::V2);
        let logical_date = new.logical_date.or(is_two.then_some(now));
        // As in Airflow, a run dated in the future waits for its date.
        let run_after = new
            .run_after
            .unwrap_or(logical_date.filter(|_| !self.settings.trial).map_or(now, |date| date.max(now)));
        let interval = match (new.interval, logical_date) {
            (None, Some(date)) => Some(self.manual_interval(&dag, date).await?),
            (given, _) => given,
        };
        let run_id = new.run_id.unwrap_or_else(|| match logical_date {
            Some(date) => format!("manual__{}", isoformat(if is_two { date } else { run_after })).into(),
            None => {
                format!("manual__{}_{:08x}", isoformat(run_after), self.ports.clock.random() as u32).into()
            }
        });
        Ok(RunInfo {
            key: self.new_run_key(),
            dag_id: dag_id.clone(),
            run_id,
            run_type: RunType::Manual,
            release: dag.release,
            logical_date,
            interval,
            run_after,
            queued_at: now,
            conf: new.conf.filter(|conf| conf.text() != "{}"),
            triggered_by: new.triggered_by,
            user: new.user,
            despite_pause: new.despite_pause || self.settings.trial,
            ..RunInfo::default()
        })
    }

    pub(super) fn new_run_key(&self) -> RunKey {
        format!("{:016x}{:012x}", self.ports.clock.random(), self.ports.clock.random() >> 16).into()
    }

    pub(crate) async fn create_run(&self, info: RunInfo, note: Option<String>) -> Result<Creation> {
        let graph = self.graph(&info.release.definition).await?;
        self.insert_run(Run::create(info, graph, note, self.now())).await
    }

    /// Writes both guards, the first entry, the rows that lists read and the wake row, or none of them.
    pub(crate) async fn insert_run(&self, mut run: Run) -> Result<Creation> {
        let (now, summary, seat) = (self.now(), Run::summary(&run), run.status().seat.clone());
        let (info, address) = (&summary.info, Address::Run(summary.info.key.clone()));
        let armed = wake_time(&run, now).map(|at| WakeRow { at, sequence: 1 });
        let entry = Entry { sequence: 1, at: now, armed, patch: run.take_patch() };
        let (item, bytes) = self.entry_item(&address, &entry).await?;
        let mut writes = vec![Write::Put(item, Condition::Absent)];
        let (guards, stamp) = guards(info);
        let guard = |key| Write::Put(Item { key, stamp, value: codec::small(&info.key) }, Condition::Absent);
        writes.extend(guards.into_iter().map(guard));
        writes.extend(self.first_rows(&summary).await?);
        writes.extend(armed.map(|row| row.put(&address)));

        let mut failure = anyhow!("run '{}' was deleted while it was being made", info.run_id);
        for _ in 0..3 {
            match self.ports.store.transact(writes.clone()).await {
                Ok(Written::Done) => {
                    let mut effects = run.effects(1, false);
                    effects.nudge = run.deadline();
                    self.adopt(&address, run, &entry, bytes).await;
                    self.perform(&address, effects).await;
                    return Ok(Creation::Made(Box::new(summary), seat));
                }
                Ok(Written::Refused) => {
                    let selectors = [RunSelector::Id(info.run_id.clone())].into_iter();
                    for selector in selectors.chain(info.logical_date.map(RunSelector::LogicalDate)) {
                        if let Some(key) = self.find_selected(&info.dag_id, &selector).await? {
                            return Ok(Creation::Exists(key));
                        }
                    }
                    if self.read(&address, |run: &mut Run| run.exists()).await? {
                        return Ok(Creation::Exists(info.key.clone()));
                    }
                }
                Err(error) => failure = error,
            }
        }
        Err(failure.into())
    }
}
