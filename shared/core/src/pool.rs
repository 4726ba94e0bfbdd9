//! The pool machine: slots, rates and priority.

use serde::{Deserialize, Serialize};

use crate::ids::{DagId, PoolName, TaskId};
use crate::machine::{Cell, Chore, Ledger, Letter, Machine, Outbox, PoolNews, PoolRequest, RunNews, tracked};
use crate::time::{Span, Time};

pub const DEFAULT_POOL: &str = "default_pool";
/// Begins the names of the pools that stand for limits across a DAG's runs. It sorts first, and pools
/// are taken in name order, so a task holds no shared slot while it waits on a limit of its own.
pub const LIMIT_MARK: char = '!';

pub fn task_limit_pool(dag_id: &DagId, task_id: &TaskId) -> PoolName {
    format!("{LIMIT_MARK}{dag_id}/{task_id}").into()
}

pub fn dag_limit_pool(dag_id: &DagId) -> PoolName {
    format!("{LIMIT_MARK}{dag_id}/~").into()
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PoolSettings {
    /// `None` for no limit, which Airflow writes as -1.
    pub slots: Option<u32>,
    pub rate: Option<Rate>,
    pub description: Option<String>,
}

/// At most `starts` in any window of length `per`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rate {
    pub starts: u32,
    pub per: Span,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Definition {
    settings: Option<PoolSettings>,
}

tracked! {
    pub struct Pool / PoolPatch {
        definition: Cell<Definition>,
        waiting: Ledger<PoolRequest, ()>,
        holding: Ledger<PoolRequest, ()>,
        /// The grants within the rate's window.
        starts: Ledger<(Time, u64), ()>,
        outbox: Outbox,
    }
}

impl Pool {
    /// `None` if nobody has created the pool. Its tasks then wait until somebody does.
    pub fn settings(&self) -> Option<&PoolSettings> {
        self.definition.settings.as_ref()
    }

    pub fn define(&mut self, settings: Option<PoolSettings>) {
        self.definition.edit().settings = settings;
        self.outbox.post_once(Chore::Summarize);
    }

    pub fn holders(&self) -> impl Iterator<Item = &PoolRequest> {
        self.holding.keys()
    }

    /// In the order that they will be granted.
    pub fn waiters(&self) -> impl Iterator<Item = &PoolRequest> {
        self.waiting.keys()
    }

    pub fn occupied(&self) -> u64 {
        self.holders().map(|request| u64::from(request.slots)).sum()
    }

    /// When the rate next allows a start, if it allows none now.
    pub fn throttled_until(&self) -> Option<Time> {
        let rate = self.settings()?.rate?;
        let excess = self.starts.len().checked_sub(rate.starts as usize)?;
        self.starts.keys().nth(excess).map(|&(at, _)| at + rate.per)
    }

    fn capacity_for(&self, request: &PoolRequest) -> u64 {
        match (request.limit, self.settings()) {
            (Some(limit), _) => limit.into(),
            (None, Some(settings)) => settings.slots.map_or(u64::MAX, u64::from),
            (None, None) => 0,
        }
    }
}

impl Machine for Pool {
    type News = PoolNews;

    fn receive(&mut self, news: PoolNews, _now: Time) {
        match news {
            PoolNews::Acquire(request) => {
                if !self.holding.contains_key(&request) && !self.waiting.contains_key(&request) {
                    self.waiting.insert(request, ());
                }
            }
            PoolNews::Release(request) => {
                self.waiting.remove(&request);
                self.holding.remove(&request);
            }
        }
    }

    fn settle(&mut self, now: Time) {
        let rate = self.settings().and_then(|settings| settings.rate);
        while let Some(&oldest) = self.starts.keys().next()
            && rate.is_none_or(|rate| oldest.0 + rate.per <= now)
        {
            self.starts.remove(&oldest);
        }
        let mut occupied = self.occupied();
        while self.throttled_until().is_none() {
            // The first in line is never overtaken, or a large request could wait for ever. Only one
            // that could not fit in the empty pool is passed over.
            let fits = |request: &&PoolRequest| u64::from(request.slots) <= self.capacity_for(request);
            let Some(request) = self.waiting.keys().find(fits).cloned() else { break };
            occupied += u64::from(request.slots);
            if occupied > self.capacity_for(&request) {
                break;
            }
            if rate.is_some() {
                self.starts.insert((now, self.outbox.next_serial()), ());
            }
            self.waiting.remove(&request);
            self.holding.insert(request.clone(), ());
            let run = request.run.clone();
            self.outbox.post(Letter::Run(run, RunNews::Granted { request, perishable: rate.is_some() }));
        }
    }

    fn outbox(&mut self) -> &mut Outbox {
        &mut self.outbox
    }

    fn deadline(&self) -> Option<Time> {
        self.throttled_until().filter(|_| !self.waiting.is_empty())
    }

    fn is_owed(&self) -> bool {
        !self.outbox.is_empty()
    }
}
