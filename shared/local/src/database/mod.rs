//! The store on SQLite. One connection writes, and reads never wait for it.

mod rows;
#[cfg(test)]
mod tests;
mod writer;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use async_trait::async_trait;
use leeward_engine::ports::{Condition, Item, Key, Query, Store, Write, Written};
use parking_lot::Mutex;
use rusqlite::{Connection, ErrorCode, OpenFlags, ffi};
use tempfile::NamedTempFile;

pub use self::rows::Table;
use self::writer::Writer;
use crate::files;

/// Kept in SQLite's `user_version`.
const FORMAT: u32 = 1;
const TABLES: [Table; 2] = [Table::State, Table::Accounts];
const WRITES_IN_TRANSACTION: usize = 25;
/// So that a large delete does not hold up other writes.
const DELETES_IN_COMMIT: usize = 1000;

pub struct Database {
    path: PathBuf,
    /// Declared before the writer, which must close last to fold the write-ahead log into the file.
    readers: Mutex<Vec<Connection>>,
    writer: Option<Arc<Writer>>,
}

impl Database {
    /// The file appears whole or not at all, so one that is found empty has been damaged.
    pub(crate) fn create(path: &Path, scratch: &Path) -> Result<()> {
        let file = NamedTempFile::new_in(scratch)?;
        let schema = TABLES.map(Table::schema).join("\n");
        let script = format!(
            "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; {schema}
             PRAGMA user_version = {FORMAT}; PRAGMA journal_mode = WAL;"
        );
        Connection::open(file.path())
            .and_then(|connection| connection.execute_batch(&script))
            .map_err(|error| explain(path, &error))?;
        files::persist(file, path)?;
        Ok(())
    }

    /// Works while another process writes.
    pub(crate) fn open_to_read(path: &Path) -> Result<Self> {
        // SQLite would take an empty file for a new database, and delete the log beside it.
        if path.metadata().with_context(|| format!("cannot open {}", path.display()))?.len() == 0 {
            return Err(explain(path, &damage("the file is empty")));
        }
        let database = Self { path: path.to_owned(), readers: Mutex::default(), writer: None };
        match database
            .read(|connection| connection.pragma_query_value(None, "user_version", |row| row.get(0)))?
        {
            FORMAT => Ok(database),
            0 => Err(explain(path, &damage("it is not a database of Leeward's"))),
            newer => bail!(
                "{} has format {newer}, and this Leeward knows only format {FORMAT}. \
                 It was left untouched: upgrade Leeward to use it",
                path.display()
            ),
        }
    }

    /// `lock` is held until the last write has ended.
    pub(crate) fn open_to_write(path: &Path, lock: impl Send + 'static) -> Result<Self> {
        let mut database = Self::open_to_read(path)?;
        database.writer = Some(Writer::open(path, lock)?);
        Ok(database)
    }

    pub fn store(self: &Arc<Self>, table: Table) -> Arc<dyn Store> {
        Arc::new(TableStore { database: self.clone(), table })
    }

    /// Reads every page and item, and fails if one is damaged.
    pub fn check(&self) -> Result<()> {
        self.read(|connection| {
            let verdict: String = connection.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?;
            if verdict != "ok" {
                return Err(damage(&verdict.replace('\n', " ")));
            }
            TABLES.into_iter().try_for_each(|table| table.verify(connection))
        })
    }

    /// Writes the database as it is at one moment to a new file, while writes go on.
    pub(crate) fn copy_to(&self, path: &Path, scratch: &Path) -> Result<()> {
        let file = NamedTempFile::new_in(scratch)?;
        self.read(|connection| connection.execute("VACUUM INTO ?1", [file.path().to_string_lossy()]))?;
        files::persist(file, path)?;
        Ok(())
    }

    /// Runs on the caller's thread: a lookup takes less time than handing it to another would.
    fn read<T>(&self, read: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        let idle = self.readers.lock().pop();
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        idle.map_or_else(|| Connection::open_with_flags(&self.path, flags), Ok)
            .and_then(|connection| {
                let found = read(&connection)?;
                self.readers.lock().push(connection);
                Ok(found)
            })
            .map_err(|error| explain(&self.path, &error))
    }
}

fn damage(what: &str) -> rusqlite::Error {
    rusqlite::Error::SqliteFailure(ffi::Error::new(ffi::SQLITE_CORRUPT), Some(what.to_owned()))
}

fn explain(path: &Path, error: &rusqlite::Error) -> anyhow::Error {
    let path = path.display();
    let no_room = |cause: &str| {
        let message =
            format!("{cause}, so {path} cannot grow. What was saved before is safe: free some space");
        io::Error::new(io::ErrorKind::StorageFull, message).into()
    };
    let detail = error.sqlite_error().map(|error| error.extended_code.get());
    let is_failed_write = matches!(detail, Some(ffi::SQLITE_IOERR_WRITE | ffi::SQLITE_IOERR_SHMSIZE));
    match error.sqlite_error_code() {
        Some(ErrorCode::DiskFull) => no_room("the disk is full"),
        // SQLite has no code of its own for a quota, a limit on a file's size, or no room for its shared memory.
        _ if is_failed_write => no_room("a write failed: the disk is full, past a quota or failing"),
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => anyhow!(
            "{path} is damaged ({error}). Restore a backup with `leeward db restore`, \
             or start anew with `leeward db reset`"
        ),
        _ => anyhow!("cannot use {path}: {error}"),
    }
}

struct TableStore {
    database: Arc<Database>,
    table: Table,
}

impl TableStore {
    async fn commit(&self, writes: Vec<Write>) -> Result<Written> {
        writes.iter().try_for_each(check_size)?;
        let writer = self.database.writer.as_ref().context("the database is open only for reading")?;
        writer.commit(self.table, writes).await
    }
}

/// SQLite would take more. Holding it to DynamoDB's limits keeps the two homes alike.
fn check_size(write: &Write) -> Result<()> {
    let Key { partition, sort } = write.key();
    ensure!(
        (1..=2048).contains(&partition.len()) && (1..=1024).contains(&sort.len()),
        "the key {partition:?}, {sort:?} is empty or too long"
    );
    if let Write::Put(item, _) = write {
        ensure!(item.value.len() <= Item::MAX_BYTES, "the item {partition:?}, {sort:?} is too large");
        ensure!(i64::try_from(item.stamp).is_ok(), "the stamp of {partition:?}, {sort:?} is too large");
    }
    Ok(())
}

#[async_trait]
impl Store for TableStore {
    async fn get(&self, key: &Key) -> Result<Option<Item>> {
        let (database, get) = (&self.database, |connection: &Connection| self.table.get(connection, key));
        match database.writer.as_ref().and_then(|writer| writer.read_if_idle(get)) {
            Some(found) => found.map_err(|error| explain(&database.path, &error)),
            None => database.read(get),
        }
    }

    async fn get_many(&self, keys: &[Key]) -> Result<Vec<Option<Item>>> {
        self.database.read(|connection| {
            // Takes the file's locks once, and not once for each key.
            let snapshot = connection.unchecked_transaction()?;
            keys.iter().map(|key| self.table.get(&snapshot, key)).collect()
        })
    }

    async fn query(&self, query: &Query) -> Result<Vec<Item>> {
        self.database.read(|connection| self.table.query(connection, query))
    }

    async fn count(&self, query: &Query) -> Result<usize> {
        self.database.read(|connection| self.table.count(connection, query))
    }

    async fn write(&self, write: Write) -> Result<Written> {
        self.commit(vec![write]).await
    }

    async fn transact(&self, writes: Vec<Write>) -> Result<Written> {
        ensure!(
            writes.len() <= WRITES_IN_TRANSACTION,
            "a transaction of {} writes is too large",
            writes.len()
        );
        self.commit(writes).await
    }

    async fn delete_many(&self, keys: Vec<Key>) -> Result<()> {
        for keys in keys.chunks(DELETES_IN_COMMIT) {
            let deletes = keys.iter().map(|key| Write::Delete(key.clone(), Condition::Always));
            let _always_done = self.commit(deletes.collect()).await?;
        }
        Ok(())
    }

    fn is_exclusive(&self) -> bool {
        self.database.writer.is_some()
    }
}
