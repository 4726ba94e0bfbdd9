//! The thread that writes. Whatever arrives during one sync shares the next.

use std::iter;
use std::path::Path;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, JoinHandle};

use anyhow::{Context, Result};
use leeward_engine::ports::{Write, Written};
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
    requests: Sender<Request>,
    /// Declared after the sender, whose end is what stops the thread.
    _thread: JoinOnDrop,
}

impl Writer {
    pub fn start(path: &Path, lock: impl Send + 'static) -> Result<Self> {
        let connection = Connection::open(path)
            .and_then(|connection| connection.execute_batch(SETTINGS).map(|()| connection))
            .map_err(|error| explain(path, &error))?;
        let (requests, received) = mpsc::channel();
        let path = path.to_owned();
        let thread = thread::Builder::new().name("database".into()).spawn(move || {
            serve(connection, &path, &received);
            drop(lock);
        })?;
        Ok(Self { requests, _thread: JoinOnDrop(Some(thread)) })
    }

    pub async fn commit(&self, table: Table, writes: Vec<Write>) -> Result<Written> {
        let (reply, replied) = oneshot::channel();
        // If this fails it drops `reply`, which the next line reports.
        let _ = self.requests.send(Request { table, writes, reply });
        replied.await.context("the thread that writes to the database has stopped")?
    }
}

fn serve(connection: Connection, path: &Path, requests: &Receiver<Request>) {
    while let Ok(first) = requests.recv() {
        let batch: Vec<_> = iter::once(first).chain(requests.try_iter()).collect();
        let outcomes = commit(&connection, &batch);
        if !connection.is_autocommit() {
            // If even this fails, so does the next `BEGIN`, and its callers hear why.
            let _ = connection.execute_batch("ROLLBACK");
        }
        for (position, request) in batch.into_iter().enumerate() {
            let outcome = outcomes.as_ref().map(|all| all[position]).map_err(|error| explain(path, error));
            let _ = request.reply.send(outcome);
        }
    }
}

fn commit(connection: &Connection, batch: &[Request]) -> rusqlite::Result<Vec<Written>> {
    connection.prepare_cached("BEGIN IMMEDIATE")?.execute([])?;
    let apply = |request: &Request| request.table.apply(connection, &request.writes);
    let outcomes = batch.iter().map(apply).collect::<Result<_, _>>()?;
    connection.prepare_cached("COMMIT")?.execute([])?;
    Ok(outcomes)
}

struct JoinOnDrop(Option<JoinHandle<()>>);

impl Drop for JoinOnDrop {
    fn drop(&mut self) {
        if let Some(thread) = self.0.take() {
            let _ = thread.join();
        }
    }
}
