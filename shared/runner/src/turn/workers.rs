//! Long-lived processes, for tasks that ask for `reuse_process`.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use leeward_core::ids::{CodeId, DefinitionId};
use leeward_engine::runner::Job;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, timeout};

use super::execution::{Execution, Subject};
use crate::cores;
use crate::process::Child;

/// A turn shorter than this is better waited for than given another process.
const SHORT_TURN: Duration = Duration::from_millis(3);
/// If no process comes free in this time, the turns are not short after all.
const STALL: Duration = Duration::from_millis(25);
const LONGEST_IDLE: Duration = Duration::from_secs(30);
/// For all DAGs together. Busy processes are bounded by the setting for parallelism.
const MOST_IDLE: usize = 32;

#[derive(Default)]
pub struct Workers(Mutex<HashMap<(CodeId, DefinitionId), Arc<Crew>>>);

/// The processes of one version of one DAG.
#[derive(Default)]
struct Crew {
    state: Mutex<State>,
    freed: Notify,
}

#[derive(Default)]
struct State {
    /// The most recently used is last and is taken first, so that the others can expire.
    idle: Vec<(Child, Execution, Instant)>,
    busy: usize,
    /// A moving average.
    turn_time: Duration,
    last_freed: Option<Instant>,
}

/// The right to use one process. Dropping it without [`Shift::end`] lets another take its place.
pub struct Shift {
    place: Place,
    execution: Execution,
    began: Instant,
}

struct Place(Arc<Crew>);

impl Drop for Place {
    fn drop(&mut self) {
        self.0.state.lock().busy -= 1;
        self.0.freed.notify_one();
    }
}

impl Workers {
    pub async fn take(&self, subject: &Subject<'_>, job: &Job) -> Result<(Child, Shift)> {
        let release = &job.launch.run.release;
        let crew =
            self.0.lock().entry((release.code.clone(), release.definition.clone())).or_default().clone();
        let asked = Instant::now();
        let idle = loop {
            {
                let mut state = crew.state.lock();
                let is_stalled = state.last_freed.map_or(asked, |freed| freed.max(asked)).elapsed() >= STALL;
                if !state.idle.is_empty()
                    || state.busy < cores()
                    || state.turn_time > SHORT_TURN
                    || is_stalled
                {
                    state.busy += 1;
                    break state.idle.pop();
                }
            }
            let _ = timeout(STALL, crew.freed.notified()).await;
        };
        let place = Place(crew);
        let (child, execution) = match idle {
            Some((child, execution, _)) if subject.adopt(&execution).await => (child, execution),
            _ => subject.execute(false).await?,
        };
        Ok((child, Shift { place, execution, began: Instant::now() }))
    }

    pub fn tidy(&self) {
        let mut room = MOST_IDLE;
        self.0.lock().retain(|_, crew| {
            let mut state = crew.state.lock();
            state.idle.retain(|(.., since)| since.elapsed() < LONGEST_IDLE);
            let excess = state.idle.len().saturating_sub(room);
            state.idle.drain(..excess);
            room -= state.idle.len();
            !state.idle.is_empty() || Arc::strong_count(crew) > 1
        });
    }

    pub fn clear(&self) {
        self.0.lock().clear();
    }
}

impl Shift {
    /// Hands the process on to the next turn.
    pub fn end(mut self, child: Child, subject: &Subject<'_>) {
        // The process may remember a secret, and print it in a later turn.
        self.execution.masks = subject.secrets.masks();
        let now = Instant::now();
        let mut state = self.place.0.state.lock();
        // One slow turn, such as a process's first, must not count for much.
        state.turn_time = (state.turn_time * 15 + (now - self.began).min(2 * SHORT_TURN)) / 16;
        state.last_freed = Some(now);
        state.idle.push((child, self.execution, now));
    }
}
