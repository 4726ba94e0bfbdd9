//! Airflow's names for the states of runs and tasks.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, EnumString, IntoStaticStr};

macro_rules! vocabulary {
    ($($item:item)*) => {$(
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[derive(Display, EnumIter, EnumString, IntoStaticStr)]
        #[serde(rename_all = "snake_case")]
        #[strum(serialize_all = "snake_case")]
        $item
    )*};
}

vocabulary! {
    pub enum TaskState {
        /// Waits for its upstream tasks. Airflow's API shows this as `null`.
        #[default]
        None,
        /// Free to run, and waits for a slot.
        Scheduled,
        /// Sent to a worker.
        Queued,
        Running,
        UpForRetry,
        UpForReschedule,
        Deferred,
        Success,
        Failed,
        UpstreamFailed,
        Skipped,
    }

    pub enum RunState {
        #[default]
        Queued,
        Running,
        Success,
        Failed,
    }

    pub enum RunType {
        #[default]
        Manual,
        Scheduled,
        Backfill,
        AssetTriggered,
    }

    pub enum TriggerRule {
        #[default]
        AllSuccess,
        AllFailed,
        AllDone,
        AllDoneMinOneSuccess,
        AllDoneSetupSuccess,
        AllSkipped,
        OneSuccess,
        OneFailed,
        OneDone,
        NoneFailed,
        #[serde(alias = "none_failed_or_skipped")]
        NoneFailedMinOneSuccess,
        NoneSkipped,
        #[serde(alias = "dummy")]
        Always,
    }
}

impl TaskState {
    pub fn is_finished(self) -> bool {
        matches!(self, Self::Success | Self::Failed | Self::UpstreamFailed | Self::Skipped)
    }

    pub fn is_failure(self) -> bool {
        matches!(self, Self::Failed | Self::UpstreamFailed)
    }
}

impl RunState {
    pub fn is_finished(self) -> bool {
        matches!(self, Self::Success | Self::Failed)
    }
}

impl From<RunState> for TaskState {
    fn from(state: RunState) -> Self {
        match state {
            RunState::Queued => Self::Queued,
            RunState::Running => Self::Running,
            RunState::Success => Self::Success,
            RunState::Failed => Self::Failed,
        }
    }
}
