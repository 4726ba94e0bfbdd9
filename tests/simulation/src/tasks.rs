//! Plays each task's script, and bears witness to what really ran and when.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use async_trait::async_trait;
use leeward_core::ids::{BackfillId, CodeId, DagId, MapIndex, PoolName, RunId, RunKey, TaskId, TurnId};
use leeward_core::json::Json;
use leeward_core::model::TaskDef;
use leeward_core::pool::DEFAULT_POOL;
use leeward_core::state::TaskState;
use leeward_core::time::Span;
use leeward_core::turn::{Launch, Outcome, RETURN_VALUE, RunSelector, Steer, Until, Wait, Watch, Work};
use leeward_engine::runner::{Answer, Job, Question, RawReport, Runner, Secrets, TriggerRequest};
use tokio::time::{Instant, sleep};

use crate::rates::Start;
use crate::scenario::{CONSUMER, Script};
use crate::world::{Machine, World};

pub type TryKey = (RunKey, TaskId, MapIndex, u32);

/// What happened, as seen from outside the engine.
#[derive(Default)]
pub struct Witness {
    pub violations: Vec<String>,
    pub deployments: u32,
    /// The runs and asset events that a user was told are safe.
    pub promised_runs: Vec<(DagId, RunId, RunKey)>,
    pub promised_events: Vec<u64>,
    /// Runs that a user has, or may have, marked or moved to other code, and those that were deleted.
    pub meddled: BTreeSet<RunKey>,
    pub deleted: BTreeSet<RunKey>,
    pub succeeded: BTreeSet<TryKey>,
    pub called_back: BTreeSet<(RunKey, Option<TaskId>)>,
    /// The name of every blob that may have been written.
    pub blobs: BTreeSet<String>,
    pub starts: BTreeMap<PoolName, Vec<Start>>,
    turns: BTreeSet<(RunKey, TurnId)>,
    tries: BTreeSet<TryKey>,
    /// A backfill that takes a run over starts it again, on the latest code.
    code: BTreeMap<(RunKey, Option<BackfillId>), CodeId>,
    running: Vec<Arc<Running>>,
}

struct Running {
    launch: Arc<Launch>,
    def: TaskDef,
    machine: Arc<Machine>,
    since: Instant,
}

impl Running {
    /// A frozen worker's task may outlive its lease. Nothing can prevent that, so it is not counted.
    fn counts(&self) -> bool {
        let frozen_lately = *self.machine.thaws_at.lock() + Duration::from_secs(1) > self.since;
        !(self.machine.dead.is_cancelled() || (frozen_lately && self.machine.world.faults.freeze > 0.0))
    }

    fn slots_in(&self, pool: &PoolName) -> u32 {
        let default = u32::from(self.def.pools.is_empty() && &**pool == DEFAULT_POOL);
        self.def.pools.iter().find(|claim| claim.pool == *pool).map_or(default, |claim| claim.slots)
    }
}

impl Witness {
    fn check_start(&mut self, launch: &Launch) -> Result<()> {
        let run = &launch.run;
        ensure!(
            self.turns.insert((run.key.clone(), launch.turn)),
            "turn {} of {} began twice",
            launch.turn,
            run.run_id
        );
        if let (Work::Execute, Some(key)) = (&launch.work, try_key(launch)) {
            ensure!(self.tries.insert(key.clone()), "the try {key:?} began twice");
        }
        // A backfill runs it again with the latest code, which it keeps if it is cleared afterwards.
        let is_from_backfill = |((key, backfill), code): (&(_, Option<_>), &_)| {
            run.backfill.is_none() && backfill.is_some() && *key == run.key && *code == run.release.code
        };
        let code = self.code.entry((run.key.clone(), run.backfill)).or_insert(run.release.code.clone());
        ensure!(
            *code == run.release.code
                || self.meddled.contains(&run.key)
                || self.code.iter().any(is_from_backfill),
            "{} changed its code",
            run.run_id
        );
        Ok(())
    }

    fn note_start(&mut self, world: &World, new: &Running) {
        let pools = world.scenario.pools.iter().filter(|(pool, _)| new.slots_in(pool) > 0);
        for (later, (pool, settings)) in pools.rev().enumerate() {
            if settings.rate.is_some() && new.counts() {
                let on_time = later == 0 && world.counts.lock().faults == 0;
                self.starts.entry(pool.clone()).or_default().push(Start { at: world.now(), on_time });
            }
        }
    }

    fn check_limits(&self, world: &World, new: &Running) -> Result<()> {
        let all: Vec<_> = self.running.iter().filter(|other| other.counts()).collect();
        for (pool, settings) in &world.scenario.pools {
            let used: u32 = all.iter().map(|other| other.slots_in(pool)).sum();
            ensure!(used <= settings.slots.unwrap_or(u32::MAX), "pool {pool} has {used} slots in use");
        }
        let (run, dag) = (&new.launch.run, &world.scenario.dag(&new.launch.run.dag_id).def);
        let of_dag: Vec<_> = all.into_iter().filter(|other| other.launch.run.dag_id == run.dag_id).collect();
        let count = |same_run: bool, same_task: bool| {
            let alike = of_dag.iter().filter(|other| !same_run || other.launch.run.key == run.key);
            alike.filter(|other| !same_task || other.def.task_id == new.def.task_id).count() as u32
        };
        let rebased = of_dag.iter().any(|other| self.meddled.contains(&other.launch.run.key));
        ensure!(
            rebased || count(!dag.max_active_tasks_across_runs, false) <= dag.max_active_tasks,
            "past max_active_tasks"
        );
        ensure!(
            count(false, true) <= new.def.max_active_tis_per_dag.unwrap_or(u32::MAX),
            "past max_active_tis_per_dag"
        );
        ensure!(
            count(true, true) <= new.def.max_active_tis_per_dagrun.unwrap_or(u32::MAX),
            "past max_active_tis_per_dagrun"
        );
        let instance = |launch: &Launch| try_key(launch).map(|(run, task, index, _)| (run, task, index));
        let copies = of_dag.iter().filter(|other| instance(&other.launch) == instance(&new.launch)).count();
        ensure!(copies <= 1, "two tries of {:?} are running", instance(&new.launch));
        // A run that was cut short gives up its seat while its tasks are still stopping.
        let runs = of_dag.iter().map(|other| &other.launch.run).filter(|run| run.backfill.is_none());
        let runs: BTreeSet<_> = runs.map(|run| &run.key).filter(|key| !self.meddled.contains(*key)).collect();
        ensure!(
            dag.run_timeout.is_some() || dag.fail_fast || runs.len() as u32 <= dag.max_active_runs,
            "past max_active_runs"
        );
        Ok(())
    }

    pub fn forget_running(&mut self) {
        self.running.clear();
    }
}

fn try_key(launch: &Launch) -> Option<TryKey> {
    let task = launch.task.as_ref()?;
    Some((launch.run.key.clone(), task.task_id.clone(), task.map_index, task.try_number))
}

pub struct ScriptedRunner(pub Arc<Machine>);

impl ScriptedRunner {
    fn begin(&self, job: &Job, def: Option<&TaskDef>) {
        let (world, mut witness) = (&self.0.world, self.0.world.witness.lock());
        world.counts.lock().turns += 1;
        let mut result = witness.check_start(&job.launch);
        if let Some(def) = def {
            let (launch, machine) = (job.launch.clone(), self.0.clone());
            let running = Arc::new(Running { launch, def: def.clone(), machine, since: Instant::now() });
            witness.running.push(running.clone());
            witness.note_start(world, &running);
            result = result.and(witness.check_limits(world, &running));
        }
        witness.violations.extend(result.err().map(|error| format!("{error} at {}", world.now())));
    }

    async fn play(&self, job: &Job, def: &TaskDef, script: &Script) -> Result<RawReport> {
        let (world, launch) = (&self.0.world, &job.launch);
        let task = launch.task.as_ref().expect("only callbacks can lack a task");
        let wait = |until| Ok(Outcome::Waiting(Wait { until, timeout_at: None, state: None }).into());
        let soon = world.now() + Span::seconds(world.roll(0..20));
        if is_poll(launch) {
            return wait(Until::Time(soon));
        }
        job.host.log(format!("try {}\n", task.try_number).as_bytes()).await;
        let mut left = script.millis;
        while left > 0 {
            sleep(Duration::from_millis(left.min(5000))).await;
            left = left.saturating_sub(5000);
            self.0.breathe().await;
        }
        if task.waits < script.waits {
            return match world.roll(0..3) {
                0 => wait(Until::Poke(soon)),
                1 => wait(Until::Time(soon)),
                _ => Ok(Outcome::Waiting(Wait {
                    until: Until::Trigger(soon),
                    timeout_at: None,
                    state: Some(Json::of(&"poll")),
                })
                .into()),
            };
        }
        if script.triggers
            && !matches!(launch.work, Work::Resume { cause: leeward_core::turn::Cause::Seen(_), .. })
        {
            let (dag_id, run_id) =
                (DagId::from(CONSUMER), RunId::from(format!("for-{}-{}", launch.run.key, launch.turn)));
            job.host
                .trigger(TriggerRequest {
                    dag_id: dag_id.clone(),
                    run_id: Some(run_id.clone()),
                    ..Default::default()
                })
                .await?;
            let (allowed, failed) = (vec![TaskState::Success], vec![TaskState::Failed]);
            let run = RunSelector::Id(run_id);
            return wait(Until::Seen(Watch {
                dag_id,
                run,
                tasks: Vec::new(),
                group: None,
                allowed,
                failed,
                skipped: Vec::new(),
            }));
        }
        if task.try_number + def.retry.retries - task.max_tries <= script.failures {
            return Ok(Outcome::failed(SCRIPTED).into());
        }
        if script.skips {
            return Ok(Outcome::Skipped.into());
        }
        let mut report = RawReport::from(Outcome::Success);
        report.xcoms.push((RETURN_VALUE.to_owned(), Json::of(&vec![task.try_number; script.list_length])));
        report.steer =
            script.follows.as_ref().map(|next| Steer::Follow(next.iter().map(TaskId::to_string).collect()));
        world.witness.lock().succeeded.extend(try_key(launch));
        Ok(report)
    }
}

/// The reason of a failure that the script called for.
pub const SCRIPTED: &str = "as scripted";

fn is_poll(launch: &Launch) -> bool {
    matches!(launch.work, Work::Resume { state: Some(_), .. })
}

#[async_trait]
impl Runner for ScriptedRunner {
    async fn run(&self, job: Job) -> RawReport {
        let (world, launch) = (&self.0.world, &job.launch);
        let task_id = launch.task.as_ref().map(|task| task.task_id.clone());
        if let Work::Callback(callback) = &launch.work {
            self.begin(&job, None);
            let of_task = matches!(callback, leeward_core::turn::Callback::Task { .. });
            world.witness.lock().called_back.insert((launch.run.key.clone(), task_id.filter(|_| of_task)));
            return Outcome::Success.into();
        }
        let task_id = task_id.expect("only callbacks can lack a task");
        let def = job.graph.task(job.graph.index_of(&task_id).expect("a launch names a task of its graph"));
        let script =
            world.scenario.dag(&launch.run.dag_id).scripts.get(&task_id).cloned().unwrap_or_default();
        self.begin(&job, Some(def).filter(|_| !is_poll(launch)));
        let played = job.stop.run_until_cancelled(self.play(&job, def, &script)).await;
        world.witness.lock().running.retain(|running| !Arc::ptr_eq(&running.launch, launch));
        match played {
            Some(Ok(report)) => report,
            Some(Err(error)) => Outcome::failed(error.to_string()).into(),
            None => Outcome::failed("it was stopped").into(),
        }
    }

    async fn answer(&self, _question: Question, _secrets: Arc<dyn Secrets>) -> Result<Answer> {
        bail!("no simulated DAG has code to ask")
    }
}
