//! The exact reason that something is not running, gathered from the machines that know it.

use leeward_core::ids::{DagId, RunKey};
use leeward_core::machine::PoolRequest;
use leeward_core::pool::{LIMIT_MARK, Pool, dag_limit_pool};
use leeward_core::run::{InstanceKey, Why};
use leeward_core::state::{RunState, TaskState};
use serde::Serialize;

use crate::keys::Address;
use crate::{Engine, Result};

#[derive(Clone, Debug, Serialize)]
pub struct Explanation {
    pub why: Why,
    /// For a run: some of its unfinished tasks, those nearest to running first.
    pub tasks: Vec<(InstanceKey, Why)>,
}

impl Engine {
    pub async fn why_dag(&self, dag_id: &DagId) -> Result<Why> {
        self.read_dag(dag_id, |dag| dag.why(self.now())).await
    }

    /// Explains up to `most` of its tasks too.
    pub async fn why_run(&self, key: &RunKey, most: usize) -> Result<Explanation> {
        let (dag_id, status, open) = self
            .read_run_by_key(key, |run| {
                let blocked = |wanted: bool| {
                    let open = run.instances().filter(|(_, _, instance)| !instance.state.is_finished());
                    open.filter(move |(_, _, instance)| (instance.state == TaskState::None) == wanted)
                };
                let open = blocked(false).chain(blocked(true)).take(most);
                let open: Vec<_> =
                    open.map(|(task, index, _)| (run.graph().task(task).task_id.clone(), index)).collect();
                (run.info().dag_id.clone(), run.status().clone(), open)
            })
            .await?;
        let why = match (status.state, &status.seat) {
            (RunState::Queued, Some(seat)) => {
                self.read_dag(&dag_id, |dag| dag.why_queued(seat, self.now())).await?
            }
            (RunState::Running, _) if status.held => Why::paused(),
            (RunState::Running, _) => Why::new("running", "It is running.", "The end of its tasks."),
            (state, _) => {
                let detail = status.reason.map(|reason| format!(": {reason}")).unwrap_or_default();
                Why::new(
                    "finished",
                    format!("It has ended as {state}{detail}."),
                    "Clearing it runs it again.",
                )
            }
        };
        let mut tasks = Vec::new();
        for instance in open.into_iter().filter(|_| status.state == RunState::Running) {
            let why = Box::pin(self.why_task(key, &instance)).await?;
            tasks.push((instance, why));
        }
        Ok(Explanation { why, tasks })
    }

    pub async fn why_task(&self, key: &RunKey, instance: &InstanceKey) -> Result<Why> {
        let (why, dag_id, request) = self
            .read_run_by_key(key, |run| {
                let ahead = || run.awaited_pool(&run.claimant_ahead(instance)?);
                (
                    run.why(instance),
                    run.info().dag_id.clone(),
                    run.awaited_pool(instance).or_else(ahead).cloned(),
                )
            })
            .await?;
        match (why?, request) {
            (why, _) if why.code == "run_queued" => Ok(Box::pin(self.why_run(key, 0)).await?.why),
            (why, Some(request)) if why.code == "pool" => {
                self.read(&Address::Pool(request.pool.clone()), |pool: &mut Pool| {
                    why_pool(pool, &dag_id, &request)
                })
                .await
            }
            (why, _) => Ok(why),
        }
    }
}

fn why_pool(pool: &Pool, dag_id: &DagId, request: &PoolRequest) -> Why {
    let (name, slots) = (&request.pool, request.slots);
    if let Some(limit) = request.limit.filter(|_| name.starts_with(LIMIT_MARK)) {
        let setting =
            if *name == dag_limit_pool(dag_id) { "max_active_tasks" } else { "max_active_tis_per_dag" };
        let reason = format!("Across the DAG's runs, its {setting} of {limit} is reached.");
        return Why::new(setting, reason, "The end of one of the tasks that count against it.");
    }
    let Some(settings) = pool.settings() else {
        return Why::new("pool_missing", format!("Its pool '{name}' does not exist."), "Creating the pool.");
    };
    let ahead = pool.waiters().take_while(|other| *other < request).count();
    match (settings.slots, pool.throttled_until()) {
        (Some(size), _) if size < slots => {
            let reason = format!("It needs {slots} slots of pool '{name}', which has only {size}.");
            Why::new("pool_too_small", reason, "Giving the pool more slots.")
        }
        (_, Some(until)) => {
            Why::timed("pool_rate", format!("Pool '{name}' is at its rate, with {ahead} ahead."), until)
        }
        (size, None) => {
            let holders: Vec<_> =
                pool.holders().take(5).map(|holder| format!("'{}'", holder.instance.0)).collect();
            let size = size.map_or("unlimited".to_owned(), |size| size.to_string());
            let reason = format!(
                "Pool '{name}' has {} of {size} slots in use. It needs {slots}, with {ahead} ahead.",
                pool.occupied()
            );
            let release = if holders.is_empty() {
                "The pool's answer.".to_owned()
            } else {
                format!("The end of a task that holds slots, such as {}.", holders.join(", "))
            };
            Why::new("pool", reason, release)
        }
    }
}
