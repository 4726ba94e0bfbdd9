//! What users can ask of the engine. Each file adds methods to [`Engine`](crate::Engine).

mod assets;
mod audit;
mod backfills;
mod catalog;
mod creation;
mod dags;
mod history;
mod machines;
mod params;
mod pools;
mod repair;
mod retention;
mod run_counts;
mod run_index;
mod runs;
mod timetables;
mod trial;
mod why;

use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};

pub(crate) use self::assets::check_event_size;
pub use self::assets::{KnownAsset, asset_number};
pub use self::audit::AuditEntry;
pub use self::backfills::{BackfillDate, NewBackfill};
pub(crate) use self::catalog::Definitions;
pub use self::catalog::{BrokenFile, OnBroken, ProjectRecord};
pub(crate) use self::creation::Creation;
pub use self::creation::NewRun;
pub use self::dags::Version;
pub use self::machines::WorkerMachine;
pub use self::params::check_params;
pub(crate) use self::pools::DefaultPool;
pub use self::pools::PoolStatus;
pub use self::repair::{ApprovalAnswer, ClearRequest};
pub use self::run_index::{Page, RunFilter};
pub use self::runs::Moment;
pub use self::why::Explanation;
use crate::ports::{Item, Query};
pub use crate::work::{LogCursor, LogIndex, LogPage};
use crate::{Engine, Result};

impl Engine {
    /// A range of any length in pages, each read only when it is wanted. `query.limit` sizes the first.
    pub(crate) fn pages(&self, query: Query) -> BoxStream<'_, Result<Vec<Item>>> {
        const LARGEST: usize = 2000;
        let next = move |state: Option<(Query, Option<String>)>| async move {
            let Some((mut query, seen)) = state else { return Ok(None) };
            let size = query.limit.unwrap_or(100).clamp(2, LARGEST);
            query.limit = Some(size);
            let mut page = self.ports.store.query(&query).await?;
            let last = page.last().filter(|_| page.len() == size).map(|item| item.key.sort.clone());
            page.retain(|item| Some(&item.key.sort) != seen.as_ref());
            *(if query.descending { &mut query.to } else { &mut query.from }) = last.clone();
            query.limit = Some(size * 4);
            Ok(Some((page, last.is_some().then_some((query, last)))))
        };
        stream::try_unfold(Some((query, None)), next).boxed()
    }

    pub(crate) fn scan<T: serde::de::DeserializeOwned + Send>(
        &self,
        query: Query,
    ) -> BoxStream<'_, Result<T>> {
        let items = self.pages(query).map_ok(|page| stream::iter(page).map(Ok)).try_flatten();
        items.and_then(move |item| async move { Ok(self.decode(&item.value).await?) }).boxed()
    }
}
