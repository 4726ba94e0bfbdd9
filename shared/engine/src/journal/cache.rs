//! The machines that this process has in memory, at most one copy of each.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use leeward_core::dag::Dag;
use leeward_core::pool::Pool;
use leeward_core::run::Run;
use leeward_core::time::{Span, Time};
use lru::LruCache;
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::keys::Address;
use crate::wake::WakeRow;

const KEPT: usize = 1024;
const KEPT_IDLE: Span = Span::seconds(300);

pub struct Loaded<M> {
    pub machine: M,
    pub sequence: u64,
    pub armed: Option<WakeRow>,
    pub snapshot_bytes: usize,
    pub tail_bytes: usize,
    /// When this was last known to be the latest state.
    pub confirmed_at: Time,
    /// When this process last asked again for what the machine is owed.
    pub chased_at: Time,
    /// When this process last committed to it, and whether that came soon after the time before.
    pub committed_at: Time,
    pub is_busy: bool,
}

impl<M: Default> Loaded<M> {
    pub fn empty(now: Time) -> Self {
        Self {
            machine: M::default(),
            sequence: 0,
            armed: None,
            snapshot_bytes: 0,
            tail_bytes: 0,
            confirmed_at: now,
            chased_at: Time::UNIX_EPOCH,
            committed_at: Time::UNIX_EPOCH,
            is_busy: false,
        }
    }
}

pub struct Slot<M> {
    pub state: tokio::sync::Mutex<Option<Loaded<M>>>,
    pub changed: Notify,
}

pub struct Cache<M>(Mutex<Slots<M>>);

struct Slots<M> {
    recent: LruCache<Address, Arc<Slot<M>>>,
    /// Slots that were pushed out while somebody was using them.
    lingering: HashMap<Address, Weak<Slot<M>>>,
}

impl<M> Default for Cache<M> {
    fn default() -> Self {
        Self(Mutex::new(Slots { recent: LruCache::unbounded(), lingering: HashMap::new() }))
    }
}

impl<M> Cache<M> {
    pub fn slot(&self, address: &Address) -> Arc<Slot<M>> {
        let mut slots = self.0.lock();
        if let Some(slot) = slots.recent.get(address) {
            return slot.clone();
        }
        let lingering = slots.lingering.remove(address).and_then(|slot| slot.upgrade());
        let slot = lingering.unwrap_or_else(|| Arc::new(Slot { state: None.into(), changed: Notify::new() }));
        slots.recent.put(address.clone(), slot.clone());
        if slots.recent.len() > KEPT
            && let Some((address, oldest)) =
                slots.recent.pop_lru().filter(|(_, slot)| Arc::strong_count(slot) > 1)
        {
            slots.lingering.insert(address, Arc::downgrade(&oldest));
        }
        slot
    }

    pub fn existing(&self, address: &Address) -> Option<Arc<Slot<M>>> {
        self.0.lock().recent.peek(address).cloned()
    }

    fn trim(&self, now: Time) {
        let mut slots = self.0.lock();
        slots.lingering.retain(|_, slot| slot.strong_count() > 0);
        for (_, slot) in &slots.recent {
            if let Ok(mut state) = slot.state.try_lock() {
                state.take_if(|loaded| loaded.confirmed_at + KEPT_IDLE < now);
            }
        }
    }
}

#[derive(Default)]
pub struct Journals {
    pub runs: Cache<Run>,
    pub dags: Cache<Dag>,
    pub pools: Cache<Pool>,
}

impl Journals {
    /// Frees the machines that nobody has used for a while.
    pub fn trim(&self, now: Time) {
        self.runs.trim(now);
        self.dags.trim(now);
        self.pools.trim(now);
    }
}
