//! Gives ready tasks their turns, within the run's limits and with their pool slots.

use super::index::{Place, Ranked};
use super::{Claim, Run, Turn};
use crate::ids::{PoolName, TaskIndex, TurnId, UNMAPPED};
use crate::machine::PoolRequest;
use crate::pool::{DEFAULT_POOL, dag_limit_pool, task_limit_pool};
use crate::state::TaskState;
use crate::time::{Span, Time};
use crate::turn::{Callback, Cause, Input, Launch, Stored, TaskTry, Until, Work};

/// The most that one line of a run asks of its pools at a time, which keeps the pools' queues short.
const CLAIMS_AT_ONCE: u32 = 1000;
/// Bounds on the upstream XComs that ride in a launch.
const INPUT_TASKS: usize = 16;
const INPUT_BYTES: usize = 32 * 1024;

/// Which of the pools that tasks name are in force. A DAG's own limits always are.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Pools {
    /// For a trial run.
    None,
    /// `default_pool` has no limit, so its tasks never meet it.
    #[default]
    Named,
    All,
}

impl Run {
    pub fn set_pools(&mut self, pools: Pools) {
        self.pools = pools;
    }

    /// Whoever commits this step claims the first turn that it starts, unless that asks for another
    /// queue or for more time than `time_left`.
    pub fn offer_to_chain(&mut self, time_left: Span) {
        self.chain = Some(time_left);
    }

    /// `None` if the turn is over or revoked.
    pub fn launch(&self, id: TurnId) -> Option<Launch> {
        let turn = self.turn(id).filter(|turn| !turn.revoked)?;
        let place = turn.instance.as_ref().and_then(|key| self.place(key));
        let def = place.map(|(task, _)| self.graph().task(task)).filter(|_| turn.callback().is_none());
        let task = place.map(|place| {
            let instance = self.at(place);
            TaskTry {
                task_id: self.key(place).0,
                map_index: place.1,
                try_number: turn.try_number,
                max_tries: self.max_tries(place.0, instance),
                started_at: instance.started_at.filter(|_| turn.work != Work::Execute),
                waits: instance.waits,
            }
        });
        Some(Launch {
            run: self.info().clone(),
            run_started_at: self.status().started_at,
            turn: id,
            work: turn.work.clone(),
            task,
            queue: def.and_then(|def| def.queue.clone()),
            timeout: def.and_then(|def| def.execution_timeout),
            inputs: place.map(|place| self.inputs(place)).unwrap_or_default(),
            alone: self.records.turns.len() == 1,
        })
    }

    fn inputs(&self, (task, map_index): Place) -> Vec<Input> {
        let graph = self.graph();
        let mut room = INPUT_BYTES;
        let input = |&other: &TaskIndex| {
            let index = if graph.in_step(task, other) { map_index } else { UNMAPPED };
            let instance = self.at((other, index));
            if !instance.state.is_finished() || !self.live(other).contains(&index) {
                return None;
            }
            let sizes = instance.xcoms.iter().map(|xcom| match &xcom.value {
                Stored::Inline(value) => xcom.key.len() + value.text().len(),
                Stored::Blob { name, .. } => xcom.key.len() + name.len(),
            });
            room = room.checked_sub(sizes.sum())?;
            Some(Input {
                task_id: graph.task(other).task_id.clone(),
                map_index: index,
                xcoms: instance.xcoms.clone(),
            })
        };
        graph.upstream(task).iter().take(INPUT_TASKS).filter_map(input).collect()
    }

    fn room(&self) -> u32 {
        self.graph().def.max_active_tasks.saturating_sub(self.index().running)
    }

    pub(super) fn launch_ready(&mut self, now: Time) {
        while self.room() > 0 {
            if let Some(&(_, place)) = self.index().granted.first() {
                self.start(place, now);
                continue;
            }
            let Some((_, place)) = self.first_in_line() else { break };
            let requests = self.pool_requests(place);
            match requests.first() {
                None => self.start(place, now),
                Some(first) => {
                    self.records.outbox.post(first.acquire());
                    self.edit(place, |instance| {
                        instance.claim = Some(Box::new(Claim { requests, granted: 0 }))
                    });
                }
            }
        }
    }

    /// A line that waits on a pool takes up no room, so it holds back no other line.
    fn first_in_line(&self) -> Option<Ranked> {
        let index = self.index();
        let heads = index.open_lines.iter().filter_map(|&line| index.lines[line].ready.first().copied());
        let may_go = |&(_, (task, _)): &Ranked| {
            let line = index.line(task);
            let limit = index.graph.task(task).max_active_tis_per_dagrun.unwrap_or(u32::MAX);
            line.running + line.claiming < limit && line.claiming < self.room().min(CLAIMS_AT_ONCE)
        };
        heads.filter(may_go).min()
    }

    fn pool_requests(&mut self, place: Place) -> Vec<PoolRequest> {
        let graph = self.graph().clone();
        let (dag, task) = (&graph.def, graph.task(place.0));
        let mut needs: Vec<(PoolName, u32, Option<u32>)> = Vec::new();
        if let Some(limit) = task.max_active_tis_per_dag {
            needs.push((task_limit_pool(&dag.dag_id, &task.task_id), 1, Some(limit)));
        }
        if dag.max_active_tasks_across_runs {
            needs.push((dag_limit_pool(&dag.dag_id), 1, Some(dag.max_active_tasks)));
        }
        if self.pools == Pools::All && task.pools.is_empty() {
            needs.push((DEFAULT_POOL.into(), 1, None));
        }
        for claim in &task.pools {
            if self.pools == Pools::All || (self.pools == Pools::Named && &*claim.pool != DEFAULT_POOL) {
                needs.push((claim.pool.clone(), claim.slots, None));
            }
        }
        if needs.is_empty() {
            return Vec::new();
        }
        needs.sort();
        let ticket = self.records.outbox.next_serial();
        let request = |(pool, slots, limit)| PoolRequest {
            rank: graph.priority(place.0).saturating_neg(),
            run_after: self.info().run_after,
            run: self.info().key.clone(),
            ticket,
            instance: self.key(place),
            pool,
            slots,
            limit,
        };
        needs.into_iter().map(request).collect()
    }

    /// False if the run has no use for the grant.
    pub(super) fn granted(&mut self, request: &PoolRequest, perishable: bool, now: Time) -> bool {
        let Some(place) = self.place(&request.instance) else {
            return self.turns().any(|(_, turn)| turn.slots.contains(request));
        };
        let instance = self.at(place);
        let Some(claim) = instance.claim.as_deref().filter(|claim| claim.requests.contains(request)) else {
            return instance
                .turn
                .and_then(|turn| self.turn(turn))
                .is_some_and(|turn| turn.slots.contains(request));
        };
        if claim.requests.get(claim.granted) != Some(request) {
            return true;
        }
        let next = claim.requests.get(claim.granted + 1).map(PoolRequest::acquire);
        self.edit(place, |instance| instance.claim.iter_mut().for_each(|claim| claim.granted += 1));
        match next {
            Some(letter) => self.records.outbox.post(letter),
            None if perishable && self.room() == 0 => self.drop_claim(place),
            None if perishable => self.start(place, now),
            None => {}
        }
        true
    }

    pub(super) fn drop_claim(&mut self, place: Place) {
        if self.at(place).claim.is_some()
            && let Some(claim) = self.edit(place, |instance| instance.claim.take())
        {
            for request in claim.requests.iter().take(claim.granted + 1) {
                self.records.outbox.post(request.release());
            }
        }
    }

    /// Begins a try, or the next turn of one that has waited.
    pub(super) fn start(&mut self, place: Place, now: Time) {
        let id = self.records.outbox.next_serial();
        let task = self.graph().task(place.0);
        let (anywhere, timeout) = (task.queue.is_none(), task.execution_timeout.unwrap_or_default());
        let chained = self.chain.take_if(|time_left| anywhere && timeout <= *time_left).is_some();
        let key = self.key(place);
        let turn = self.edit(place, |instance| {
            let work = match &instance.waiting {
                Some(waiting) => {
                    if matches!(waiting.wait.until, Until::Poke(_)) {
                        instance.xcoms.clear();
                    }
                    Work::Resume {
                        state: waiting.wait.state.clone(),
                        cause: waiting.cause.clone().unwrap_or(Cause::Due),
                    }
                }
                None => {
                    instance.try_number += 1;
                    instance.queued_at = Some(now);
                    (instance.started_at, instance.ended_at, instance.reason) = (None, None, None);
                    instance.waits = 0;
                    instance.xcoms.clear();
                    Work::Execute
                }
            };
            // A turn that only polls a trigger leaves the task deferred.
            if instance.state == TaskState::Scheduled {
                instance.state = if chained { TaskState::Running } else { TaskState::Queued };
                instance.waiting = None;
            }
            if chained {
                instance.started_at.get_or_insert(now);
            }
            instance.turn = Some(id);
            let slots = instance.claim.take().map(|claim| claim.requests).unwrap_or_default();
            let try_number = instance.try_number;
            Turn {
                instance: Some(key),
                try_number,
                work,
                launched_at: now,
                chained,
                slots,
                ..Turn::default()
            }
        });
        self.add_turn(id, turn);
    }

    pub(super) fn call_back(&mut self, place: Option<Place>, callback: Callback, now: Time) {
        let turn = Turn {
            instance: place.map(|place| self.key(place)),
            try_number: place.map_or(0, |place| self.at(place).try_number),
            work: Work::Callback(callback),
            launched_at: now,
            ..Turn::default()
        };
        let id = self.records.outbox.next_serial();
        self.add_turn(id, turn);
    }

    pub(super) fn add_turn(&mut self, id: TurnId, turn: Turn) {
        self.records.turns.insert(id, turn);
        self.new_turns.push(id);
    }

    /// The turn keeps its slots until its worker has stopped.
    pub(super) fn revoke(&mut self, id: TurnId) {
        if self.turn(id).is_some_and(|turn| !turn.revoked)
            && let Some(turn) = self.records.turns.edit(&id)
        {
            turn.revoked = true;
            self.new_revocations.push(id);
        }
    }
}
