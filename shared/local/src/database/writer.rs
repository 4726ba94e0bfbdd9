//! Commits writes in batches. Whatever arrives during one sync shares the next.
//!
//! A task commits, and blocks its thread while it does. Waking a thread of its own, and being woken by it, would
//! take longer than a fast disk's sync. There is never more than one such task.

use std::mem;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use anyhow::{Context, Result};
use leeward_engine::ports::{Write, Written};
use parking_lot::Mutex;
use rusqlite::Connection;
use tokio::sync::oneshot;

use super::{Table, explain};

/// On macOS only `fullfsync` reaches the disk. `secure_delete` wipes deleted values where that costs no I/O.
const SETTINGS: &str = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;
    PRAGMA secure_delete = FAST; PRAGMA cache_size = -16384; PRAGMA journal_size_limit = 16777216;";

struct Request {
    table: Table,
    writes: Vec<Write>,
    reply: oneshot::Sender<Result<Written>>,
}

pub struct Writer {
    path: PathBuf,
    /// `None` while no task is committing.
    waiting: Mutex<Option<Vec<Request>>>,
    /// The lock is dropped after the connection has closed.
    connection: Mutex<(Connection, Box<dyn Send>)>,
}

impl Writer {
    pub fn open(path: &Path, lock: impl Send + 'static) -> Result<Arc<Self>> {
        let connection = Connection::open(path)
            .and_then(|connection| connection.execute_batch(SETTINGS).map(|()| connection))
            .map_err(|error| explain(path, &error))?;
        let connection = Mutex::new((connection, Box::new(lock) as _));
        Ok(Arc::new(Self { path: path.to_owned(), waiting: Mutex::default(), connection }))
    }

    pub async fn commit(self: &Arc<Self>, table: Table, writes: Vec<Write>) -> Result<Written> {
        let (reply, replied) = oneshot::channel();
        let start = || {
            tokio::spawn(serve(Arc::downgrade(self)));
            Vec::new()
        };
        self.waiting.lock().get_or_insert_with(start).push(Request { table, writes, reply });
        replied.await.context("the database was closed during a write")?
    }

    /// Reads on the writing connection, unless that is in use. Every commit empties the others' caches.
    pub fn read_if_idle<T>(&self, read: impl FnOnce(&Connection) -> T) -> Option<T> {
        self.connection.try_lock().filter(|held| held.0.is_autocommit()).map(|held| read(&held.0))
    }

    fn next_batch(&self) -> Option<Vec<Request>> {
        let mut waiting = self.waiting.lock();
        waiting.take_if(|requests| requests.is_empty());
        waiting.as_mut().map(mem::take)
    }

    fn commit_batch(&self, batch: &[Request]) -> Vec<Result<Written>> {
        let (connection, _) = &*self.connection.lock();
        let outcomes = transact(connection, batch);
        if !connection.is_autocommit() {
            // If even this fails, so does the next `BEGIN`, and its callers hear why.
            let _ = connection.execute_batch("ROLLBACK");
        }
        match outcomes {
            Ok(outcomes) => outcomes.into_iter().map(Ok).collect(),
            Err(error) => batch.iter().map(|_| Err(explain(&self.path, &error))).collect(),
        }
    }
}

async fn serve(writer: Weak<Writer>) -> Option<()> {
    loop {
        // A caller that has its reply may close the database at once, so this lets go of it first.
        let (batch, outcomes) = {
            let writer = writer.upgrade()?;
            let batch = writer.next_batch()?;
            let outcomes = writer.commit_batch(&batch);
            (batch, outcomes)
        };
        for (request, outcome) in batch.into_iter().zip(outcomes) {
            let _ = request.reply.send(outcome);
        }
        tokio::task::yield_now().await;
    }
}

fn transact(connection: &Connection, batch: &[Request]) -> rusqlite::Result<Vec<Written>> {
    connection.prepare_cached("BEGIN IMMEDIATE")?.execute([])?;
    let apply = |request: &Request| request.table.apply(connection, &request.writes);
    let outcomes = batch.iter().map(apply).collect::<Result<_, _>>()?;
    connection.prepare_cached("COMMIT")?.execute([])?;
    Ok(outcomes)
}
