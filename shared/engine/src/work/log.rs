//! A try's log: for each of its turns, numbered chunks and then the end that rides in the turn's item.

use std::collections::VecDeque;

use anyhow::Result;
use leeward_core::ids::{MapIndex, RunKey};
use leeward_core::json::Json;
use leeward_core::limits;
use leeward_core::turn::Launch;

use super::record::{RECORD, Record, prefix_of};
use crate::ports::{Condition, Item, Key, Query, Write};
use crate::{Engine, codec, keys};

const CHUNK_BYTES: usize = 1024 * 1024;
/// An end longer than this becomes a chunk.
const INLINE_BYTES: usize = 16 * 1024;
/// Past the limit, this much of the end is kept.
const END_BYTES: usize = 8 * 1024 * 1024;
const START_BYTES: usize = limits::LOG_BYTES - END_BYTES;
const PAGE_ITEMS: usize = 32;

#[derive(Default)]
pub struct LogWriter {
    pending: Vec<u8>,
    chunks: u64,
    accepted: usize,
    end: VecDeque<u8>,
    dropped: usize,
}

impl LogWriter {
    pub async fn append(&mut self, engine: &Engine, launch: &Launch, bytes: &[u8]) {
        let (start, rest) = bytes.split_at(bytes.len().min(START_BYTES - self.accepted));
        self.accepted += start.len();
        self.pending.extend(start);
        self.end.extend(rest);
        let excess = self.end.len().saturating_sub(END_BYTES);
        self.end.drain(..excess);
        self.dropped += excess;
        if self.pending.len() >= CHUNK_BYTES {
            self.flush(engine, launch, CHUNK_BYTES - 1).await;
        }
    }

    /// Stores chunks until no more than `keep` bytes are pending. What cannot be stored stays pending.
    pub async fn flush(&mut self, engine: &Engine, launch: &Launch, keep: usize) {
        while self.pending.len() > keep {
            let most = &self.pending[..self.pending.len().min(CHUNK_BYTES)];
            let chunk = &most[..whole_characters(most)];
            if chunk.is_empty() {
                return;
            }
            if let Err(error) = put_chunk(engine, launch, self.chunks, chunk.to_vec()).await {
                return tracing::warn!(run = %launch.run.key, "a part of a task's log could not be stored: {error:#}");
            }
            self.chunks += 1;
            self.pending.drain(..chunk.len());
        }
    }

    pub async fn close(&mut self, engine: &Engine, launch: &Launch) {
        if self.dropped > 0 {
            let (dropped, limit) = (std::mem::take(&mut self.dropped), limits::LOG_BYTES >> 20);
            self.pending.extend(
                format!("\n[{dropped} bytes were cut here: a log is limited to {limit} MiB]\n").bytes(),
            );
        }
        self.pending.extend(std::mem::take(&mut self.end));
        self.flush(engine, launch, INLINE_BYTES).await;
    }

    pub fn rest(&self) -> String {
        String::from_utf8_lossy(&self.pending).into_owned()
    }
}

/// The length of `bytes` without a character that they end in the middle of.
fn whole_characters(bytes: &[u8]) -> usize {
    let last = bytes.iter().rev().take(3).position(|&byte| byte >= 0xC0).map(|back| bytes.len() - 1 - back);
    let unfinished =
        |&at: &usize| str::from_utf8(&bytes[at..]).is_err_and(|error| error.error_len().is_none());
    last.filter(unfinished).unwrap_or(bytes.len())
}

async fn put_chunk(engine: &Engine, launch: &Launch, number: u64, chunk: Vec<u8>) -> Result<()> {
    let prefix = prefix_of(launch);
    let name = |_: &[u8]| format!("{}/log-{}-{number}", keys::run_folder(&launch.run.key), launch.turn);
    let stamp = chunk.len() as u64;
    let value = codec::pack(&*engine.ports.blobs, chunk, name).await?;
    let key = Key::new(prefix.partition, prefix.sort + &keys::number(number));
    engine.insist(Write::Put(Item { key, stamp, value }, Condition::Always)).await.map(drop)
}

/// Where to read a log from.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum LogCursor {
    #[default]
    Start,
    /// A [`LogPage::next`].
    After(String),
    /// The last part, however long the whole.
    End,
    /// The part that ends where a [`LogPage::previous`] began.
    Before(String),
}

#[derive(Clone, Debug, Default)]
pub struct LogPage {
    pub text: String,
    /// Where to go on, now or when more has been written.
    pub next: Option<String>,
    /// More is already there to be read from `next`.
    pub more: bool,
    /// When reading backwards: where the text begins, if there is any before it.
    pub previous: Option<String>,
}

impl Engine {
    /// Reads about `size` bytes, and at most 1 MiB more. With no task, the log is that of the DAG's callbacks.
    pub async fn read_log(
        &self,
        run: &RunKey,
        task: Option<(&str, MapIndex)>,
        try_number: u32,
        cursor: &LogCursor,
        size: usize,
    ) -> crate::Result<LogPage> {
        let prefix = keys::try_of(run, task, try_number);
        let place = |item: &Item| item.key.sort[prefix.sort.len()..].to_owned();
        let mut query = Query { limit: Some(PAGE_ITEMS), ..Query::prefix(&prefix.partition, &prefix.sort) };
        query.descending = matches!(cursor, LogCursor::End | LogCursor::Before(_));
        let mut seen = match cursor {
            LogCursor::After(place) | LogCursor::Before(place) => {
                Some(place.chars().take(64).collect::<String>())
            }
            LogCursor::Start | LogCursor::End => None,
        };
        let (mut parts, mut bytes) = (Vec::new(), 0);
        let more = 'pages: loop {
            let bound = seen.as_ref().map(|seen| format!("{}{seen}", prefix.sort));
            if bound.is_some() {
                *(if query.descending { &mut query.to } else { &mut query.from }) = bound.clone();
            }
            let page = self.ports.store.query(&query).await?;
            for item in page.iter().filter(|item| Some(&item.key.sort) != bound.as_ref()) {
                if bytes >= size.max(1) {
                    break 'pages true;
                }
                let text = if item.key.sort.ends_with(RECORD) {
                    let record: Record = self.decode(&item.value).await?;
                    (record.ending.is_some() || record.lost).then_some(record.log)
                } else {
                    Some(
                        String::from_utf8_lossy(&codec::unpack(&*self.ports.blobs, &item.value).await?)
                            .into_owned(),
                    )
                };
                match text {
                    Some(text) => {
                        bytes += text.len();
                        parts.push((place(item), text));
                    }
                    // The turn is still writing, and its next chunk will come before this item.
                    None if !query.descending => break 'pages false,
                    None => {}
                }
                seen = Some(place(item));
            }
            if page.len() < PAGE_ITEMS {
                break false;
            }
        };
        if query.descending {
            parts.reverse();
        }
        let next =
            parts.last().map(|(place, _)| place.clone()).or(seen.clone().filter(|_| !query.descending));
        let text = parts.into_iter().map(|(_, text)| text).collect();
        Ok(LogPage {
            text,
            next,
            more: more && !query.descending,
            previous: seen.filter(|_| more && query.descending),
        })
    }

    /// A try's template fields as they were rendered, with secrets masked.
    pub async fn rendered_fields(
        &self,
        run: &RunKey,
        task: (&str, MapIndex),
        try_number: u32,
    ) -> crate::Result<Option<Json>> {
        let prefix = keys::try_of(run, Some(task), try_number);
        let query = Query {
            descending: true,
            limit: Some(PAGE_ITEMS),
            ..Query::prefix(&prefix.partition, &prefix.sort)
        };
        for item in
            self.ports.store.query(&query).await?.iter().filter(|item| item.key.sort.ends_with(RECORD))
        {
            if let Some(fields) = self.decode::<Record>(&item.value).await?.rendered {
                return Ok(Some(fields));
            }
        }
        Ok(None)
    }
}
