//! A small, separate account of how a finished run must look. It shares no logic with the engine.

use anyhow::{Result, ensure};
use leeward_core::ids::{MapIndex, TaskIndex};
use leeward_core::model::{Body, Graph, Length};
use leeward_core::run::{Instance, Run};
use leeward_core::state::TaskState::{Failed, Skipped, Success, UpstreamFailed};
use leeward_core::state::{RunState, TaskState, TriggerRule};

use crate::scenario::Script;
use crate::tasks::{SCRIPTED, Witness};
use crate::world::World;

/// The states that a task may end in without running. Empty if it must run.
fn without_running(rule: TriggerRule, upstream: &[TaskState]) -> Vec<TaskState> {
    let any = |states: &[TaskState]| upstream.iter().any(|state| states.contains(state));
    let (good, skipped, bad) = (any(&[Success]), any(&[Skipped]), any(&[Failed, UpstreamFailed]));
    let when = |pairs: &[(bool, TaskState)]| pairs.iter().filter(|pair| pair.0).map(|pair| pair.1).collect();
    match rule {
        _ if upstream.is_empty() => Vec::new(),
        TriggerRule::AllSuccess => when(&[(bad, UpstreamFailed), (skipped, Skipped)]),
        TriggerRule::AllFailed => when(&[(good || skipped, Skipped)]),
        TriggerRule::AllSkipped => when(&[(good || bad, Skipped)]),
        TriggerRule::AllDoneMinOneSuccess => when(&[(skipped, Skipped), (!skipped && !good, UpstreamFailed)]),
        TriggerRule::OneSuccess => when(&[(!good && bad, UpstreamFailed), (!good && !bad, Skipped)]),
        TriggerRule::OneFailed => when(&[(!bad, Skipped)]),
        TriggerRule::OneDone => when(&[(!any(&[Success, Failed]), Skipped)]),
        TriggerRule::NoneFailed => when(&[(bad, UpstreamFailed)]),
        TriggerRule::NoneFailedMinOneSuccess => when(&[(bad, UpstreamFailed), (!bad && !good, Skipped)]),
        TriggerRule::NoneSkipped => when(&[(skipped, Skipped)]),
        TriggerRule::AllDone | TriggerRule::AllDoneSetupSuccess | TriggerRule::Always => Vec::new(),
    }
}

pub fn check(world: &World, witness: &Witness, run: &Run) -> Result<()> {
    let (graph, dag) = (run.graph(), world.scenario.dag(&run.info().dag_id));
    let script = |task: TaskIndex| dag.scripts.get(&graph.task(task).task_id).cloned().unwrap_or_default();
    let states = |task: TaskIndex| run.instances_of(task).map(|(index, instance)| (index, instance.state));
    for (task, index, instance) in run.instances() {
        let def = graph.task(task);
        let place =
            format!("{}[{index}] of {}, which ended {}", def.task_id, run.info().run_id, instance.state);
        let mut upstream = Vec::new();
        for &other in graph.upstream(task) {
            let together = def.group.is_some() && def.group == graph.task(other).group;
            let relevant =
                |(at, _): &(MapIndex, TaskState)| !together || index == -1 || *at == -1 || *at == index;
            upstream.extend(states(other).filter(relevant).map(|(_, state)| state));
        }
        let mut excuses = without_running(def.trigger_rule, &upstream);
        let mut must_run = excuses.is_empty();
        let passed_over = |&other: &TaskIndex| {
            let Some(follows) = script(other).follows else { return false };
            let followed: Vec<_> = follows.iter().filter_map(|id| graph.index_of(id)).collect();
            let leads_here =
                followed.contains(&task) || graph.reach(followed, Graph::downstream).contains(&task);
            !leads_here && states(other).all(|(_, state)| state == Success)
        };
        if graph.upstream(task).iter().any(passed_over) {
            excuses.push(Skipped);
        }
        match graph.length(task).map(|length| width(run, length, &script)) {
            Some(Some(width)) if index >= 0 => ensure!(states(task).count() == width, "{place}: wrong width"),
            Some(width) if width.is_none_or(|width| width == 0) => {
                excuses.extend([Skipped, UpstreamFailed]);
                must_run = false;
            }
            _ => {}
        }
        if instance.try_number == instance.cleared_tries {
            ensure!(excuses.contains(&instance.state), "{place} without running, after {upstream:?}");
        } else {
            ensure!(must_run, "{place}, should not have run after {upstream:?}");
            if def.body != Body::Empty {
                check_tries(world, instance, def.retry.retries, &script(task))
                    .map_err(|error| error.context(place.clone()))?;
                let key = (run.info().key.clone(), def.task_id.clone(), index, instance.try_number);
                ensure!(
                    instance.state != Success || witness.succeeded.contains(&key),
                    "{place}, never did its work"
                );
                let called = witness.called_back.contains(&(key.0, Some(key.1)));
                let owed = instance.state == Failed && def.callbacks.failure;
                ensure!(!owed || called || world.faults.can_kill(), "{place}, had no callback");
            }
        }
    }
    let leaves = (0..graph.len()).filter(|&task| graph.downstream(task).is_empty());
    let failed = leaves.flat_map(states).any(|(_, state)| matches!(state, Failed | UpstreamFailed));
    let state = run.status().state;
    ensure!(
        state == if failed { RunState::Failed } else { RunState::Success },
        "{} ended {state}",
        run.info().run_id
    );
    Ok(())
}

fn width(run: &Run, length: &Length, script: &impl Fn(TaskIndex) -> Script) -> Option<usize> {
    match length {
        Length::Literal(width) => Some(*width as usize),
        Length::Xcom { task, .. } => {
            let succeeded = run.instance(task, -1)?.state == Success;
            succeeded.then_some(script(run.graph().index_of(task)?).list_length)
        }
        _ => None,
    }
}

/// Each try since the last clear ended as its script says, unless its worker could have been lost.
fn check_tries(world: &World, instance: &Instance, retries: u32, script: &Script) -> Result<()> {
    let tries = instance.tries();
    ensure!(tries.iter().map(|it| it.number).eq(1..=instance.try_number), "its tries are {tries:?}");
    let tries = &tries[instance.cleared_tries as usize..];
    for (count, attempt) in (1..).zip(tries) {
        let scripted = match () {
            () if count <= script.failures => Failed,
            () if script.skips => Skipped,
            () => Success,
        };
        let accident = attempt.state == Failed && attempt.reason.as_deref() != Some(SCRIPTED);
        ensure!(
            if accident { world.faults.can_kill() } else { attempt.state == scripted },
            "try {count} is {attempt:?}"
        );
        let is_last = count as usize == tries.len();
        ensure!(is_last == (attempt.state != Failed || count > retries), "it made {} tries", tries.len());
    }
    Ok(())
}
