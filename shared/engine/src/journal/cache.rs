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
/// Of the journals of machines that have nothing left to do, such as finished runs. They are kept only for readers.
const KEPT_AT_REST_BYTES: usize = 8 << 20;
/// They are weighed at each tick, and after this many machines have come in.
const WEIGHED_EVERY: usize = 16;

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
    arrivals: usize,
}

impl<M> Slots<M> {
    /// The latest to be used stays whatever it weighs, since somebody may be paging through it.
    fn shed_those_at_rest(&self) {
        let mut bytes = 0;
        for (_, slot) in &self.recent {
            let Ok(mut state) = slot.state.try_lock() else { continue };
            let Some(loaded) = state.as_ref().filter(|loaded| loaded.armed.is_none()) else { continue };
            if bytes > KEPT_AT_REST_BYTES {
                *state = None;
            } else {
                bytes += loaded.snapshot_bytes + loaded.tail_bytes;
            }
        }
    }
}

impl<M> Default for Cache<M> {
    fn default() -> Self {
        Self(Mutex::new(Slots { recent: LruCache::unbounded(), lingering: HashMap::new(), arrivals: 0 }))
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
        slots.arrivals += 1;
        if slots.arrivals.is_multiple_of(WEIGHED_EVERY) {
            slots.shed_those_at_rest();
        }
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
        slots.shed_those_at_rest();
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_so_much_is_kept_of_machines_at_rest() {
        let (cache, now) = (Cache::<()>::default(), Time::UNIX_EPOCH);
        let address = |number: usize| Address::Run(number.to_string().into());
        for number in 0..100 {
            let armed = (number == 0).then_some(WakeRow { at: now, sequence: 1 });
            let loaded = Loaded { armed, tail_bytes: KEPT_AT_REST_BYTES / 2, ..Loaded::empty(now) };
            *cache.slot(&address(number)).state.try_lock().unwrap() = Some(loaded);
        }
        let is_kept =
            |number: &usize| cache.existing(&address(*number)).unwrap().state.try_lock().unwrap().is_some();
        assert!((0..100).filter(is_kept).count() <= 4 + WEIGHED_EVERY);
        cache.trim(now);
        assert_eq!((0..100).filter(is_kept).collect::<Vec<_>>(), [0, 97, 98, 99]);
    }
}
