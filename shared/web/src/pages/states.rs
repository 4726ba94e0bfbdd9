//! One state for many task instances: a mapped task's, or a group's.

use leeward_core::run::Tally;
use leeward_core::state::TaskState::{self, *};

/// The first of these that any instance has is the one to show.
const BY_URGENCY: [TaskState; 11] = [
    Failed,
    UpForRetry,
    Running,
    UpstreamFailed,
    Deferred,
    UpForReschedule,
    Queued,
    Scheduled,
    None,
    Success,
    Skipped,
];

pub fn overall(tally: Tally) -> Option<TaskState> {
    BY_URGENCY.into_iter().find(|&state| tally.count(state) > 0)
}

/// The states that occur, with their counts, beginning with those that are done.
pub fn shares(tally: Tally) -> Vec<(TaskState, u32)> {
    let mut shares: Vec<_> = BY_URGENCY.iter().map(|&state| (state, tally.count(state))).collect();
    shares.retain(|&(_, count)| count > 0);
    shares.sort_by_key(|&(state, _)| (state != Success, !state.is_finished()));
    shares
}
