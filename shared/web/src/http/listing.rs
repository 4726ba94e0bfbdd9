//! Filtering, ordering and paging a list, from one table of its fields.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use futures::{Stream, StreamExt};
use leeward_core::time::Time;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::filter::{Filter, Test};
use super::{Cell, Input, Operation, Page, QueryString, Raw, Use, parse_json};
use crate::error::{ApiError, Result};

const DEFAULT_LIMIT: u32 = 50;
/// A larger `limit` is taken as this, and `total_entries` shows that there is more.
const LARGEST_LIMIT: u32 = 1000;

type Getter<T> = for<'row> fn(&'row T) -> Cell<'row>;

pub trait Listed: Sized + Send + Sync + 'static {
    /// The order when none is asked for.
    const ORDER: &'static [&'static str];
    /// Fields that together tell any two rows apart. A list that has them can be paged by cursor.
    const IDENTITY: &'static [&'static str] = &[];
    /// Whether all rows are given unless a limit is asked for.
    const IS_WHOLE: bool = false;

    fn fields() -> Fields<Self>;
}

pub struct Fields<T>(Vec<(&'static str, &'static [Use], Getter<T>)>);

impl<T> Fields<T> {
    pub fn new() -> Self {
        Self(Vec::new())
    }

    pub fn with(mut self, name: &'static str, uses: &'static [Use], getter: Getter<T>) -> Self {
        self.0.push((name, uses, getter));
        self
    }

    fn sortable(&self) -> impl Iterator<Item = (&'static str, Getter<T>)> {
        let sortable = self.0.iter().filter(|(_, uses, _)| uses.iter().any(|used| matches!(used, Use::Sort)));
        sortable.map(|(name, _, getter)| (*name, *getter))
    }

    fn sort_key(&self, text: &str) -> Result<SortKey<T>> {
        let wanted = text.trim_start_matches('-');
        let (name, getter) = self.sortable().find(|(name, _)| *name == wanted).ok_or_else(|| {
            let names = self.sortable().map(|(name, _)| name).collect::<Vec<_>>().join(", ");
            ApiError::bad_request(format!("order_by cannot be '{wanted}'. It can be: {names}."))
        })?;
        Ok(SortKey { name, descending: text.starts_with('-'), getter })
    }
}

struct SortKey<T> {
    name: &'static str,
    descending: bool,
    getter: Getter<T>,
}

/// The sort values of the row at which a page ended, so that rows added or deleted since shift nothing.
#[derive(Default, Serialize, Deserialize)]
struct Cursor<'row> {
    edge: Vec<Cell<'row>>,
    backward: bool,
}

/// What a caller asked of a list.
pub struct Listing<T> {
    filters: Vec<(&'static str, Getter<T>, Filter)>,
    order: Vec<SortKey<T>>,
    /// How many of `order` the caller chose. The rest break ties.
    chosen_keys: usize,
    cursor: Option<Cursor<'static>>,
    pub limit: usize,
    pub offset: usize,
}

impl<T: Listed> Input for Listing<T> {
    fn read(raw: &mut Raw) -> Result<Self> {
        let (query, fields) = (&mut raw.query, T::fields());
        let mut filters = Vec::new();
        for (name, uses, getter) in &fields.0 {
            for (suffix, test, kind) in uses.iter().flat_map(|used| used.parameters()) {
                let filter = Filter::take(query, &format!("{name}{suffix}"), test, kind)?;
                filters.extend(filter.map(|filter| (*name, *getter, filter)));
            }
        }
        let asked: Vec<String> = query.take("order_by")?;
        let mut names: Vec<&str> = asked.iter().flat_map(|names| names.split(',')).collect();
        if names.is_empty() {
            names.extend(T::ORDER);
        }
        let mut order = names.iter().map(|name| fields.sort_key(name)).collect::<Result<Vec<_>>>()?;
        let descending = order.first().is_some_and(|key| key.descending);
        for name in T::IDENTITY {
            order.push(SortKey { descending, ..fields.sort_key(name)? });
        }
        let wants_cursor = !T::IDENTITY.is_empty() && query.has("cursor");
        let limit = query.take::<Option<u32>>("limit")?.map(|limit| limit.min(LARGEST_LIMIT));
        Ok(Self {
            cursor: wants_cursor.then(|| read_cursor(query, order.len())).transpose()?,
            limit: limit.unwrap_or(if T::IS_WHOLE { u32::MAX } else { DEFAULT_LIMIT }) as usize,
            offset: query.take::<Option<u32>>("offset")?.unwrap_or(0) as usize,
            chosen_keys: names.len(),
            filters,
            order,
        })
    }

    fn describe(operation: &mut Operation) {
        let fields = T::fields();
        for (name, uses, _) in &fields.0 {
            for (suffix, test, kind) in uses.iter().flat_map(|used| used.parameters()) {
                let schema = match test {
                    Test::Is | Test::IsNot => json!({"type": "array", "items": kind.schema()}),
                    _ => kind.schema(),
                };
                operation.query_parameter(&format!("{name}{suffix}"), schema, false);
            }
        }
        let orders: Vec<_> =
            fields.sortable().flat_map(|(name, _)| [name.to_owned(), format!("-{name}")]).collect();
        operation.query_parameter("order_by", json!({"type": "array", "items": {"enum": orders}}), false);
        operation.parameter::<Option<u32>>("limit");
        operation.parameter::<Option<u32>>("offset");
        if !T::IDENTITY.is_empty() {
            operation.parameter::<Option<String>>("cursor");
        }
    }
}

fn read_cursor(query: &mut QueryString, keys: usize) -> Result<Cursor<'static>> {
    let Some(text) = query.take::<Option<String>>("cursor")? else { return Ok(Cursor::default()) };
    let cursor =
        URL_SAFE_NO_PAD.decode(text).ok().and_then(|json| serde_json::from_slice::<Cursor>(&json).ok());
    cursor
        .filter(|cursor| cursor.edge.len() == keys)
        .ok_or_else(|| ApiError::bad_request("The cursor is not one that this list gave, in this order."))
}

impl<T: Listed> Listing<T> {
    pub fn matches(&self, row: &T) -> bool {
        self.filters.iter().all(|(_, getter, filter)| filter.passes(&getter(row)))
    }

    /// Whether every filter is on one of these fields.
    pub fn filters_only(&self, names: &[&str]) -> bool {
        self.filters.iter().all(|(name, ..)| names.contains(name))
    }

    /// Whether a filter or the order reads one of these fields.
    pub fn uses(&self, names: &[&str]) -> bool {
        let filtered = self.filters.iter().map(|(name, ..)| name);
        filtered.chain(self.order.iter().map(|key| &key.name)).any(|name| names.contains(name))
    }

    /// Whether a row that has `cell` in these fields can match.
    pub fn admits(&self, fields: &[&str], cell: &Cell<'_>) -> bool {
        fields.iter().all(|field| self.filters_on(field).all(|filter| filter.passes(cell)))
    }

    fn filters_on(&self, field: &str) -> impl Iterator<Item = &Filter> {
        self.filters.iter().filter(move |(name, ..)| *name == field).map(|(.., filter)| filter)
    }

    /// The values of which a field must be one; none if it is free.
    pub fn allowed(&self, field: &str) -> Vec<&str> {
        let filters = self.filters_on(field).filter(|filter| filter.test == Test::Is);
        filters.flat_map(|filter| &filter.values).filter_map(Cell::text).collect()
    }

    /// The inclusive bounds on a time, which has whole microseconds.
    pub fn bounds(&self, field: &str) -> (Option<Time>, Option<Time>) {
        let (mut from, mut to) = (None, None::<Time>);
        for filter in self.filters_on(field) {
            let step = |or_equal| chrono::TimeDelta::microseconds(if or_equal { 0 } else { 1 });
            for value in &filter.values {
                match (filter.test, value) {
                    (Test::Above { or_equal }, Cell::Time(time)) => {
                        from = from.max(Some(*time + step(or_equal)))
                    }
                    (Test::Below { or_equal }, Cell::Time(time)) => {
                        to = to.into_iter().chain([*time - step(or_equal)]).min()
                    }
                    _ => {}
                }
            }
        }
        (from, to)
    }

    /// The field to order by and whether it descends, if there is just one and paging is by offset.
    pub fn simple_order(&self) -> Option<(&'static str, bool)> {
        let key = self.order.first().filter(|_| self.chosen_keys == 1 && self.cursor.is_none())?;
        Some((key.name, key.descending))
    }

    /// Where a cursor stands and whether it then reads downwards, if the order is by one of these times.
    pub fn cursor_by_time(&self, fields: &[&str]) -> Option<(Option<Time>, bool)> {
        let key = self.order.first().filter(|key| self.chosen_keys == 1 && fields.contains(&key.name))?;
        let cursor = self.cursor.as_ref()?;
        let edge = if let Some(Cell::Time(time)) = cursor.edge.first() { Some(*time) } else { None };
        Some((edge, key.descending != cursor.backward))
    }

    fn compare<'a>(&self, row: &T, other: impl Fn(usize, &SortKey<T>) -> Cell<'a>) -> Ordering {
        let each = self.order.iter().enumerate().map(|(position, key)| {
            let ordering = (key.getter)(row).compare(&other(position, key));
            if key.descending { ordering.reverse() } else { ordering }
        });
        each.into_iter().find(|ordering| ordering.is_ne()).unwrap_or(Ordering::Equal)
    }

    /// The page that was asked for, out of rows that come in any order.
    pub fn page(&self, rows: impl IntoIterator<Item = T>) -> Page<T> {
        let mut pager = self.pager();
        pager.extend(rows);
        pager.finish()
    }

    pub async fn page_of<E: Into<ApiError>>(
        &self,
        rows: impl Stream<Item = Result<T, E>>,
    ) -> Result<Page<T>> {
        let (mut pager, mut rows) = (self.pager(), std::pin::pin!(rows));
        while let Some(row) = rows.next().await {
            pager.extend([row.map_err(Into::into)?]);
        }
        Ok(pager.finish())
    }

    pub fn pager(&self) -> Pager<'_, T> {
        Pager { listing: self, kept: Vec::new(), total: 0, beyond_cursor: 0 }
    }
}

/// Picks a page out of any number of rows, holding little more than those up to the page's end.
pub struct Pager<'a, T> {
    listing: &'a Listing<T>,
    kept: Vec<T>,
    total: usize,
    beyond_cursor: usize,
}

impl<T: Listed> Pager<'_, T> {
    fn is_backward(&self) -> bool {
        self.listing.cursor.as_ref().is_some_and(|cursor| cursor.backward)
    }

    /// Whether rows that come in the order of paging can add nothing more.
    pub fn is_full(&self) -> bool {
        self.beyond_cursor > self.listing.offset + self.listing.limit
    }

    pub fn extend(&mut self, rows: impl IntoIterator<Item = T>) {
        let listing = self.listing;
        let side = if self.is_backward() { Ordering::Less } else { Ordering::Greater };
        let edge = listing.cursor.as_ref().map(|cursor| &cursor.edge).filter(|edge| !edge.is_empty());
        for row in rows.into_iter().filter(|row| listing.matches(row)) {
            self.total += 1;
            if edge.is_none_or(|edge| listing.compare(&row, |position, _| edge[position].clone()) == side) {
                self.beyond_cursor += 1;
                self.kept.push(row);
            }
            if self.kept.len() > 2 * (listing.offset + listing.limit) + 1000 {
                self.trim();
            }
        }
    }

    fn trim(&mut self) {
        let (listing, backward) = (self.listing, self.is_backward());
        self.kept.sort_by(|one, other| {
            let ordering = listing.compare(one, |_, key| (key.getter)(other));
            if backward { ordering.reverse() } else { ordering }
        });
        self.kept.truncate(listing.offset + listing.limit);
    }

    pub fn finish(mut self) -> Page<T> {
        self.trim();
        let (listing, backward) = (self.listing, self.is_backward());
        let more_ahead = self.kept.len() < self.beyond_cursor;
        let more_behind = listing.cursor.as_ref().is_some_and(|cursor| !cursor.edge.is_empty());
        let mut rows = self.kept.split_off(listing.offset.min(self.kept.len()));
        if backward {
            rows.reverse();
        }
        let cursor = |row: &T, backward| {
            let edge = listing.order.iter().map(|key| (key.getter)(row)).collect();
            URL_SAFE_NO_PAD.encode(json!(Cursor { edge, backward }).to_string())
        };
        let cursors = listing.cursor.as_ref().map(|_| super::reply::Cursors {
            around: rows.iter().map(|row| (cursor(row, true), cursor(row, false))).collect(),
            more_before: if backward { more_ahead } else { more_behind },
            more_after: if backward { more_behind } else { more_ahead },
            backward,
        });
        Page { rows, total: self.total, cursors }
    }
}

/// A listing whose parameters are the fields of a body, as Airflow's `POST .../list` routes have them.
pub struct Batch<T>(pub Listing<T>);

const BATCH_NAMES: [(&str, &str); 5] = [
    ("page_limit", "limit"),
    ("page_offset", "offset"),
    ("states", "state"),
    ("task_ids", "task_id"),
    ("dag_run_ids", "run_ids"),
];

impl<T: Listed> Input for Batch<T> {
    fn read(raw: &mut Raw) -> Result<Self> {
        let mut fields: BTreeMap<String, Value> = parse_json(&raw.take_body(), &[])?;
        fields.retain(|_, value| !value.is_null());
        if !fields.contains_key("limit") {
            fields.entry("page_limit".to_owned()).or_insert(100.into());
        }
        let mut query = QueryString::default();
        for (name, value) in fields {
            for value in value.as_array().map_or(std::slice::from_ref(&value), Vec::as_slice) {
                let text = if value.is_null() { Some("none") } else { value.as_str() };
                query.0.push((name.clone(), text.map_or_else(|| value.to_string(), str::to_owned)));
            }
        }
        BATCH_NAMES.iter().for_each(|(from, to)| query.rename(from, to));
        let mut fields = Raw { query, body: raw.take_body() };
        let listing =
            Listing::read(&mut fields).and_then(|listing| fields.refuse_the_rest().map(|()| listing));
        listing.map(Self).map_err(ApiError::in_body)
    }

    fn describe(operation: &mut Operation) {
        let mut listing = Operation::default();
        Listing::<T>::describe(&mut listing);
        let property = |parameter: &Value| {
            let name = parameter["name"].as_str().unwrap_or_default();
            let name = BATCH_NAMES.iter().find(|(_, to)| *to == name).map_or(name, |(from, _)| from);
            (name.to_owned(), parameter["schema"].clone())
        };
        let properties: Value = listing.parameters.iter().map(property).collect();
        operation.body = Some(json!({"type": "object", "properties": properties}));
    }
}
