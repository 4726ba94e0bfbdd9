//! One page of a long list.

use futures::{Stream, StreamExt, TryStreamExt};
use serde::{Deserialize, Serialize};

pub const ROWS: usize = 50;

#[derive(Clone, Copy, Debug, Default, Deserialize)]
pub struct Paging {
    page: Option<u16>,
}

#[derive(Debug, Serialize)]
pub struct Listing<T> {
    pub rows: Vec<T>,
    page: usize,
    first: usize,
    last: usize,
    /// Unknown for a list that is read as it is wanted.
    total: Option<usize>,
    has_more: bool,
}

impl Paging {
    fn number(self) -> usize {
        self.page.unwrap_or(1).max(1).into()
    }

    /// How many rows must be read to fill this page and to know whether another follows.
    pub fn reach(self, size: usize) -> usize {
        self.number() * size + 1
    }

    /// A page past the end, as when the last row was just deleted, gives the last one.
    pub fn of<T>(self, size: usize, items: impl IntoIterator<Item = T>) -> Listing<T> {
        let items: Vec<_> = items.into_iter().collect();
        let (total, page) = (items.len(), self.number().min(items.len().div_ceil(size).max(1)));
        let rows: Vec<_> = items.into_iter().skip((page - 1) * size).take(size).collect();
        let last = (page - 1) * size + rows.len();
        Listing { rows, page, first: (page - 1) * size + 1, last, total: Some(total), has_more: last < total }
    }

    /// `items` are the first [`Paging::reach`] of the list.
    pub fn of_start<T>(self, size: usize, items: Vec<T>) -> Listing<T> {
        let listing = self.of(size, items);
        Listing { total: listing.total.filter(|_| !listing.has_more), ..listing }
    }

    pub async fn of_stream<T, E>(self, items: impl Stream<Item = Result<T, E>>) -> Result<Listing<T>, E> {
        Ok(self.of_start(ROWS, items.take(self.reach(ROWS)).try_collect().await?))
    }
}

impl<T> Listing<T> {
    pub fn map<U>(mut self, change: impl FnMut(T) -> U) -> Listing<U> {
        let rows = std::mem::take(&mut self.rows).into_iter().map(change).collect();
        self.with(rows)
    }

    pub fn with<U>(self, rows: Vec<U>) -> Listing<U> {
        let Self { page, first, last, total, has_more, .. } = self;
        Listing { rows, page, first, last, total, has_more }
    }
}

#[derive(Debug, Default, Deserialize)]
pub struct Search {
    #[serde(default)]
    pub search: String,
}

impl Search {
    pub fn finds(&self, text: &str) -> bool {
        self.search.is_empty() || text.to_lowercase().contains(&self.search.trim().to_lowercase())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_past_the_end_is_the_last_one() {
        let listing = Paging { page: Some(9) }.of(2, 1..=5);
        assert_eq!((listing.rows, listing.page, listing.has_more), (vec![5], 3, false));
    }

    #[test]
    fn the_total_is_unknown_until_the_end_was_read() {
        assert_eq!(Paging::default().of_start(2, vec![1, 2, 3]).total, None);
        assert_eq!(Paging::default().of_start(2, vec![1, 2]).total, Some(2));
    }
}
