//! Trigger rules: whether a task runs, given how its upstream tasks stand.

use std::ops::{AddAssign, SubAssign};

use crate::state::TaskState::{self, Failed, Skipped, Success, UpstreamFailed};
use crate::state::TriggerRule;

/// How many task instances are in each state.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tally([u32; Skipped as usize + 1]);

impl Tally {
    pub fn of(state: TaskState, count: u32) -> Self {
        let mut tally = Self::default();
        tally.0[state as usize] = count;
        tally
    }

    pub fn count(&self, state: TaskState) -> u32 {
        self.0[state as usize]
    }

    pub fn total(&self) -> u32 {
        self.0.iter().sum()
    }

    pub fn failures(&self) -> u32 {
        self.count(Failed) + self.count(UpstreamFailed)
    }

    pub fn unfinished(&self) -> u32 {
        self.total() - self.failures() - self.count(Success) - self.count(Skipped)
    }
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.0.iter_mut().zip(other.0).for_each(|(count, more)| *count += more);
    }
}

impl SubAssign for Tally {
    fn sub_assign(&mut self, other: Self) {
        self.0.iter_mut().zip(other.0).for_each(|(count, less)| *count -= less);
    }
}

impl FromIterator<Tally> for Tally {
    fn from_iter<I: IntoIterator<Item = Tally>>(parts: I) -> Self {
        let mut sum = Self::default();
        parts.into_iter().for_each(|part| sum += part);
        sum
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ruling {
    Wait,
    Run,
    /// The task ends in this state without running.
    End(TaskState),
}

/// `setups` counts those of the upstream tasks that are setups.
pub fn rule_on(rule: TriggerRule, upstream: Tally, setups: impl FnOnce() -> Tally) -> Ruling {
    use Ruling::{End, Run, Wait};
    let done = upstream.unfinished() == 0;
    let succeeded = upstream.count(Success) > 0;
    let skipped = upstream.count(Skipped) > 0;
    let failed = upstream.failures() > 0;
    match rule {
        _ if upstream.total() == 0 => Run,
        TriggerRule::Always => Run,

        // What can be told before all have ended.
        TriggerRule::OneSuccess if succeeded => Run,
        TriggerRule::OneFailed if failed => Run,
        TriggerRule::OneDone if succeeded || upstream.count(Failed) > 0 => Run,
        TriggerRule::AllSuccess | TriggerRule::NoneFailed | TriggerRule::NoneFailedMinOneSuccess
            if failed =>
        {
            End(UpstreamFailed)
        }
        TriggerRule::AllSuccess | TriggerRule::NoneSkipped | TriggerRule::AllDoneMinOneSuccess if skipped => {
            End(Skipped)
        }
        TriggerRule::AllFailed if succeeded || skipped => End(Skipped),
        TriggerRule::AllSkipped if succeeded || failed => End(Skipped),
        _ if !done => Wait,

        TriggerRule::OneSuccess | TriggerRule::AllDoneMinOneSuccess if !succeeded && failed => {
            End(UpstreamFailed)
        }
        TriggerRule::OneSuccess | TriggerRule::OneFailed | TriggerRule::OneDone => End(Skipped),
        TriggerRule::NoneFailedMinOneSuccess if !succeeded => End(Skipped),
        TriggerRule::AllDoneSetupSuccess => match setups() {
            setups if setups.total() == 0 || setups.count(Success) > 0 => Run,
            setups if setups.failures() > 0 => End(UpstreamFailed),
            _ => End(Skipped),
        },
        _ => Run,
    }
}

#[cfg(test)]
mod tests {
    use serde::Deserialize;

    use super::*;

    #[derive(Deserialize)]
    struct Row {
        trigger_rule: TriggerRule,
        upstream: Vec<TaskState>,
        #[serde(default)]
        upstream_setups: Vec<TaskState>,
        outcome: String,
    }

    #[test]
    fn every_recorded_ruling_is_ours() {
        let tables = [
            include_str!("../../../../tests/conformance/trigger_rules.jsonl"),
            include_str!("../../../../tests/conformance/trigger_rules_v2.jsonl"),
            include_str!("../../../../tests/conformance/trigger_rules_teardown.jsonl"),
        ];
        let tally = |states: &[TaskState]| states.iter().map(|&state| Tally::of(state, 1)).collect::<Tally>();
        for line in tables.iter().flat_map(|table| table.lines()) {
            let row: Row = serde_json::from_str(line).unwrap();
            let setups = tally(&row.upstream_setups);
            let all = [setups, tally(&row.upstream)].into_iter().collect();
            let outcome = match rule_on(row.trigger_rule, all, || setups) {
                Ruling::Wait => "wait",
                Ruling::Run => "run",
                Ruling::End(state) => state.into(),
            };
            assert_eq!(outcome, row.outcome, "{line}");
        }
    }
}
