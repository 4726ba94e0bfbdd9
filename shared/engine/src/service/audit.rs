//! The log of who did what, and of what the engine had to warn about.

use futures::stream::BoxStream;
use leeward_core::ids::{DagId, MapIndex, RunId, TaskId};
use leeward_core::json::is_default;
use leeward_core::time::Time;
use serde::{Deserialize, Serialize};

use crate::ports::{Condition, Item, Key, Query, Write, Written};
use crate::{Engine, Result, keys};

#[serde_with::apply(_ => #[serde(skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct AuditEntry {
    /// These two are set when it is recorded. Ids grow with time.
    pub id: u64,
    pub at: Time,
    pub event: String,
    /// `None` for the engine itself.
    pub user: Option<String>,
    pub dag_id: Option<DagId>,
    pub run_id: Option<RunId>,
    pub task_id: Option<TaskId>,
    pub map_index: Option<MapIndex>,
    pub detail: Option<String>,
}

impl Engine {
    pub async fn audit(&self, mut entry: AuditEntry) -> Result<()> {
        entry.at = self.now();
        entry.id = entry.at.timestamp_micros().unsigned_abs();
        loop {
            let key = Key::new(keys::AUDIT, keys::number(entry.id));
            let item = Item { key, stamp: self.stamp(), value: self.encode("rows", &entry).await? };
            if self.insist(Write::Put(item, Condition::Absent)).await? == Written::Done {
                return Ok(());
            }
            entry.id += 1;
        }
    }

    pub async fn audit_entry(&self, id: u64) -> Result<Option<AuditEntry>> {
        Ok(self.fetch(&Key::new(keys::AUDIT, keys::number(id))).await?)
    }

    /// The entries between two times, read as they are wanted.
    pub fn audit_log(
        &self,
        from: Option<Time>,
        to: Option<Time>,
        latest_first: bool,
    ) -> BoxStream<'_, Result<AuditEntry>> {
        let bound =
            |at: Time| keys::number(at.timestamp_micros().clamp(0, 9_999_999_999_999_999).unsigned_abs());
        self.scan(Query {
            from: from.map(bound),
            to: to.map(bound),
            descending: latest_first,
            ..Query::all(keys::AUDIT)
        })
    }

    pub async fn audit_count(&self) -> Result<usize> {
        Ok(self.ports.store.count(&Query::all(keys::AUDIT)).await?)
    }
}
