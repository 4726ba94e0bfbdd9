//! Items as rows, and the SQL that reads and writes them.

use leeward_engine::ports::{Condition, Item, Key, Query, Write, Written};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, OptionalExtension, Result, Row, params};

use super::damage;

#[derive(Clone, Copy, Debug)]
pub enum Table {
    /// Everything that the engine stores.
    State,
    /// Users and tokens.
    Accounts,
}

/// A statement with the table's name between its two halves.
macro_rules! sql {
    ($table:expr, $before:literal, $after:literal) => {
        match $table {
            Table::State => concat!($before, " state ", $after),
            Table::Accounts => concat!($before, " accounts ", $after),
        }
    };
}

impl Table {
    /// The rows stay apart from the index. `WITHOUT ROWID` would read a large value whole to compare its key.
    pub(super) fn schema(self) -> &'static str {
        sql!(
            self,
            "CREATE TABLE",
            "(partition TEXT NOT NULL, sort TEXT NOT NULL, stamp INTEGER NOT NULL, checksum INTEGER NOT NULL,
              value BLOB NOT NULL, UNIQUE (partition, sort)) STRICT;"
        )
    }

    pub(super) fn get(self, connection: &Connection, key: &Key) -> Result<Option<Item>> {
        let select =
            sql!(self, "SELECT sort, stamp, value, checksum FROM", "WHERE partition = ?1 AND sort = ?2");
        connection
            .prepare_cached(select)?
            .query_row([&key.partition, &key.sort], |row| item(&key.partition, row))
            .optional()
    }

    pub(super) fn query(self, connection: &Connection, query: &Query) -> Result<Vec<Item>> {
        let select = if query.descending {
            sql!(
                self,
                "SELECT sort, stamp, value, checksum FROM",
                "WHERE partition = ?1 AND sort BETWEEN ?2 AND ?3 ORDER BY sort DESC"
            )
        } else {
            sql!(
                self,
                "SELECT sort, stamp, value, checksum FROM",
                "WHERE partition = ?1 AND sort BETWEEN ?2 AND ?3 ORDER BY sort"
            )
        };
        // Not `LIMIT ?`, for which SQLite compiles the statement again each time.
        let mut statement = connection.prepare_cached(select)?;
        let items = statement.query_map(range(query), |row| item(&query.partition, row))?;
        items.take(query.limit.unwrap_or(usize::MAX)).collect()
    }

    pub(super) fn count(self, connection: &Connection, query: &Query) -> Result<usize> {
        let select = sql!(
            self,
            "SELECT count(*) FROM (SELECT 1 FROM",
            "WHERE partition = ?1 AND sort BETWEEN ?2 AND ?3 LIMIT ?4)"
        );
        let (partition, from, to) = range(query);
        let limit = query.limit.and_then(|limit| i64::try_from(limit).ok()).unwrap_or(-1);
        let count: i64 =
            connection.prepare_cached(select)?.query_row((partition, from, to, limit), |row| row.get(0))?;
        Ok(count as usize)
    }

    pub(super) fn verify(self, connection: &Connection) -> Result<()> {
        let mut statement =
            connection.prepare(sql!(self, "SELECT sort, stamp, value, checksum, partition FROM", ""))?;
        statement
            .query_map([], |row| item(&row.get::<_, String>(4)?, row))?
            .try_for_each(|item| item.map(drop))
    }

    /// Makes all the writes if all their conditions hold. The caller has begun a transaction.
    pub(super) fn apply(self, connection: &Connection, writes: &[Write]) -> Result<Written> {
        for write in writes {
            let (Write::Put(_, condition) | Write::Delete(_, condition)) = write;
            if *condition != Condition::Always && !condition.holds(self.stamp(connection, write.key())?) {
                let is_repeat = match &writes[0] {
                    Write::Put(item, _) => self.stamp(connection, &item.key)? == Some(item.stamp),
                    Write::Delete(..) => false,
                };
                return Ok(if is_repeat { Written::Done } else { Written::Refused });
            }
        }
        for write in writes {
            let Key { partition, sort } = write.key();
            match write {
                Write::Put(item, _) => connection
                    .prepare_cached(sql!(
                        self,
                        "INSERT INTO",
                        "VALUES (?1, ?2, ?3, ?4, ?5)
                         ON CONFLICT (partition, sort) DO UPDATE SET stamp = ?3, checksum = ?4, value = ?5"
                    ))?
                    .execute(params![partition, sort, item.stamp as i64, checksum(item), &item.value[..]])?,
                Write::Delete(..) => connection
                    .prepare_cached(sql!(self, "DELETE FROM", "WHERE partition = ?1 AND sort = ?2"))?
                    .execute([partition, sort])?,
            };
        }
        Ok(Written::Done)
    }

    fn stamp(self, connection: &Connection, key: &Key) -> Result<Option<u64>> {
        connection
            .prepare_cached(sql!(self, "SELECT stamp FROM", "WHERE partition = ?1 AND sort = ?2"))?
            .query_row([&key.partition, &key.sort], |row| Ok(row.get::<_, i64>(0)? as u64))
            .optional()
    }
}

fn range(query: &Query) -> (&str, &str, ValueRef<'_>) {
    // SQLite sorts any blob after all text.
    let to = query.to.as_deref().map_or(ValueRef::Blob(&[]), ValueRef::from);
    (&query.partition, query.from.as_deref().unwrap_or_default(), to)
}

fn item(partition: &str, row: &Row) -> Result<Item> {
    let item = Item {
        key: Key::new(partition, row.get::<_, String>(0)?),
        stamp: row.get::<_, i64>(1)? as u64,
        value: row.get::<_, Vec<u8>>(2)?.into(),
    };
    if checksum(&item) != row.get::<_, u32>(3)? {
        return Err(damage(&format!("the item {partition:?}, {:?} fails its checksum", item.key.sort)));
    }
    Ok(item)
}

/// SQLite notices a broken page, but not a changed byte in a value.
fn checksum(item: &Item) -> u32 {
    let mut checksum = flate2::Crc::new();
    for part in
        [item.key.partition.as_bytes(), item.key.sort.as_bytes(), &item.stamp.to_le_bytes(), &item.value]
    {
        checksum.update(part);
    }
    checksum.sum()
}
