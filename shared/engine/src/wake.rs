//! Wake rows: the durable promise that everything unfinished will be looked at again.

use std::collections::BTreeMap;

use futures::{StreamExt, TryStreamExt, stream};
use leeward_core::time::{Span, Time};
use serde::{Deserialize, Serialize};

use crate::journal::WATCHDOG;
use crate::keys::{self, Address};
use crate::mail::Message;
use crate::ports::{Condition, Item, Key, Query, Write};
use crate::{Engine, Result, codec};

/// Two ticks can be almost two minutes apart.
const LOOK_AHEAD: Span = Span::seconds(125);
/// A deadline this near gets its timer message from whoever commits it, since a tick might come too late.
pub const NUDGE_WITHIN: Span = Span::seconds(300);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct WakeRow {
    pub at: Time,
    /// Of the journal entry that arms it.
    pub sequence: u64,
}

impl WakeRow {
    pub fn key(self, address: &Address) -> Key {
        let machine = keys::hashed(&address.to_string());
        Key::new(keys::WAKE, format!("{}/{machine}/{}", keys::time(self.at), self.sequence))
    }

    pub fn put(self, address: &Address) -> Write {
        let item = Item { key: self.key(address), stamp: 0, value: codec::small(&(address, self)) };
        Write::Put(item, Condition::Always)
    }
}

impl Engine {
    /// The scheduler's work for one minute. Gives the number of machines that it woke or will wake.
    pub async fn tick(&self) -> Result<usize> {
        let now = self.now();
        let rows = self.wake_rows(now + LOOK_AHEAD).await?;
        let count = rows.len();
        let wake = |(to, row): (Address, WakeRow)| (row.at, Message::Wake { to, row, recovering: false });
        self.send_at(rows.into_iter().map(wake).collect()).await?;
        self.keep(keys::single("tick"), &now).await?;
        self.journals.trim(now);
        self.apply_retention().await?;
        Ok(count)
    }

    /// When the scheduler last did its work.
    pub async fn last_tick(&self) -> Result<Option<Time>> {
        Ok(self.fetch(&keys::single("tick")).await?)
    }

    /// After a restart, picks up whatever was in flight without waiting for its watchdog.
    pub async fn recover(&self) -> Result<()> {
        let rows: BTreeMap<_, _> = self.wake_rows(self.now() + WATCHDOG).await?.into_iter().collect();
        let wake = |(to, row)| self.send(vec![Message::Wake { to, row, recovering: true }]);
        Ok(stream::iter(rows).map(wake).buffer_unordered(16).try_collect().await?)
    }

    /// One row that cannot be read holds up no other.
    async fn wake_rows(&self, until: Time) -> Result<Vec<(Address, WakeRow)>> {
        let mut rows = Vec::new();
        for item in
            self.ports.store.query(&Query { to: Some(keys::end_of(until)), ..Query::all(keys::WAKE) }).await?
        {
            match self.decode(&item.value).await {
                Ok(row) => rows.push(row),
                Err(error) => tracing::error!(row = item.key.sort, "a wake row cannot be read: {error:#}"),
            }
        }
        Ok(rows)
    }
}
