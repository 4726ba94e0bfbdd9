//! A try's log by byte offsets, for paging through it and searching it.

use std::ops::Range;

use bytes::Bytes;
use futures::TryStreamExt;
use futures::future::try_join_all;
use leeward_core::ids::{MapIndex, RunKey};

use super::record::{RECORD, Record};
use crate::ports::Query;
use crate::{Engine, Result, codec, keys};

/// Where the parts of a log lie, as it was when this was made. Large parts are fetched only when read.
pub struct LogIndex {
    engine: Engine,
    /// Each part's place in the log, and its stored value.
    parts: Vec<(Range<usize>, Bytes)>,
}

impl Engine {
    /// With no task, the log is that of the DAG's callbacks.
    pub async fn log_index(
        &self,
        run: &RunKey,
        task: Option<(&str, MapIndex)>,
        try_number: u32,
    ) -> Result<LogIndex> {
        let prefix = keys::try_of(run, task, try_number);
        let mut index = LogIndex { engine: self.clone(), parts: Vec::new() };
        for item in self.pages(Query::prefix(&prefix.partition, &prefix.sort)).try_concat().await? {
            let (length, value) = if item.key.sort.ends_with(RECORD) {
                let Record { log, .. } = self.decode(&item.value).await?;
                (log.len(), codec::inline(log.as_bytes()))
            } else {
                (item.stamp as usize, item.value)
            };
            index.parts.push((index.bytes()..index.bytes() + length, value));
        }
        Ok(index)
    }
}

impl LogIndex {
    pub fn bytes(&self) -> usize {
        self.parts.last().map_or(0, |(place, _)| place.end)
    }

    /// As much of `range` as there is.
    pub async fn read(&self, range: Range<usize>) -> Result<Vec<u8>> {
        let mut reads = Vec::new();
        for (place, value) in
            self.parts.iter().filter(|(place, _)| place.start < range.end && range.start < place.end)
        {
            let within = range.start.max(place.start) - place.start..range.end.min(place.end) - place.start;
            reads.push(async move {
                anyhow::Ok(codec::unpack(&*self.engine.ports.blobs, value).await?.slice(within))
            });
        }
        Ok(try_join_all(reads).await?.concat())
    }
}
