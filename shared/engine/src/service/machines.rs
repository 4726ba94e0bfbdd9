//! The machines that run `leeward worker`. They announce themselves only so that users can see them.

use futures::TryStreamExt;
use leeward_core::time::{Span, Time};
use serde::{Deserialize, Serialize};

use crate::ports::{Key, Query};
use crate::{Engine, Result, keys};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WorkerMachine {
    pub host: String,
    pub process_id: u32,
    pub queue: String,
    pub started_at: Time,
    pub seen_at: Time,
}

impl WorkerMachine {
    pub const ANNOUNCED_EVERY: Span = Span::seconds(60);
    const GONE_AFTER: Span = Span::seconds(200);

    fn key(&self) -> Key {
        Key::new(keys::WORKERS, format!("{}/{}/{}", self.queue, self.host, self.process_id))
    }
}

impl Engine {
    pub async fn announce_worker(&self, worker: &WorkerMachine) -> Result<()> {
        Ok(self.keep(worker.key(), &WorkerMachine { seen_at: self.now(), ..worker.clone() }).await?)
    }

    pub async fn retire_worker(&self, worker: &WorkerMachine) -> Result<()> {
        Ok(self.ports.store.delete_many(vec![worker.key()]).await?)
    }

    /// By queue and host. Those that have fallen silent are forgotten.
    pub async fn worker_machines(&self) -> Result<Vec<WorkerMachine>> {
        let mut workers: Vec<WorkerMachine> = self.scan(Query::all(keys::WORKERS)).try_collect().await?;
        let gone = workers.extract_if(.., |worker| worker.seen_at + WorkerMachine::GONE_AFTER < self.now());
        let gone = gone.map(|worker| worker.key()).collect();
        self.ports.store.delete_many(gone).await?;
        Ok(workers)
    }
}
