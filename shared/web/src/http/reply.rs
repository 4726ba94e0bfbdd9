//! What handlers answer with.

use anyhow::Context;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use leeward_core::json::Json;
use serde::Serialize;
use serde_json::json;
use utoipa::ToSchema;

use super::Operation;
use crate::App;
use crate::error::Result;

pub trait Output: Send + 'static {
    fn respond(self, app: &App) -> Result<Response>;
    fn describe(operation: &mut Operation);
}

pub fn json_response(status: StatusCode, value: &impl Serialize) -> Result<Response> {
    let body = serde_json::to_vec(value).context("writing a reply")?;
    Ok((status, [(header::CONTENT_TYPE, "application/json")], body).into_response())
}

impl<T: Serialize + ToSchema + Send + 'static> Output for T {
    fn respond(self, _: &App) -> Result<Response> {
        json_response(StatusCode::OK, &self)
    }

    fn describe(operation: &mut Operation) {
        operation.json_reply::<T>(StatusCode::OK);
    }
}

pub struct Created<T>(pub T);

impl<T: Serialize + ToSchema + Send + 'static> Output for Created<T> {
    fn respond(self, _: &App) -> Result<Response> {
        json_response(StatusCode::CREATED, &self.0)
    }

    fn describe(operation: &mut Operation) {
        operation.json_reply::<T>(StatusCode::CREATED);
    }
}

pub struct NoContent;

impl Output for NoContent {
    fn respond(self, _: &App) -> Result<Response> {
        Ok(StatusCode::NO_CONTENT.into_response())
    }

    fn describe(operation: &mut Operation) {
        operation.replies["204"] = json!({"description": "Done"});
    }
}

pub trait Plural: Serialize + ToSchema + Send + 'static {
    /// The field that holds a list of these.
    const PLURAL: &'static str;
}

/// Part of a list. Where replies have a limit on size, it may be cut to fewer rows than were asked for.
pub struct Page<T> {
    pub rows: Vec<T>,
    pub total: usize,
    pub(super) cursors: Option<Cursors>,
}

pub(super) struct Cursors {
    /// For each row, the cursors of what lies before it and after it.
    pub around: Vec<(String, String)>,
    pub more_before: bool,
    pub more_after: bool,
    pub backward: bool,
}

impl<T> Page<T> {
    pub fn new(rows: Vec<T>, total: usize) -> Self {
        Self { rows, total, cursors: None }
    }

    pub fn whole(rows: Vec<T>) -> Self {
        let total = rows.len();
        Self::new(rows, total)
    }

    /// The same page, with each row in another form.
    pub fn with_rows<U>(self, rows: Vec<U>) -> Page<U> {
        Page { rows, total: self.total, cursors: self.cursors }
    }

    pub fn map<U>(mut self, change: impl FnMut(T) -> U) -> Page<U> {
        let rows = self.rows.drain(..).map(change).collect();
        self.with_rows(rows)
    }
}

impl<T: Plural> Output for Page<T> {
    fn respond(self, app: &App) -> Result<Response> {
        let rows: Vec<Json> = self.rows.iter().map(Json::of).collect();
        write_page(T::PLURAL, Page { rows, total: self.total, cursors: self.cursors }, app.page_bytes())
    }

    fn describe(operation: &mut Operation) {
        let cursor = json!({"type": ["string", "null"]});
        let schema = json!({
            "type": "object",
            "required": [T::PLURAL, "total_entries"],
            "properties": {
                T::PLURAL: {"type": "array", "items": operation.schema::<T>()},
                "total_entries": {"type": "integer"},
                "next_cursor": cursor,
                "previous_cursor": cursor,
            },
        });
        operation.reply(StatusCode::OK, "application/json", schema);
    }
}

fn write_page(plural: &str, page: Page<Json>, budget: usize) -> Result<Response> {
    let Page { rows, total, cursors } = page;
    let mut kept = 0..rows.len();
    let mut bytes: usize = rows.iter().map(|row| row.text().len()).sum();
    // Rows go from the end that is further from the cursor, so that paging on leaves no gap.
    let backward = cursors.as_ref().is_some_and(|cursors| cursors.backward);
    while bytes > budget && kept.len() > 1 {
        let dropped = if backward { kept.next() } else { kept.next_back() };
        bytes -= dropped.map_or(0, |position| rows[position].text().len());
    }
    let mut fields = indexmap::IndexMap::from([
        (plural, Json::of(&&rows[kept.clone()])),
        ("total_entries", Json::of(&total)),
    ]);
    if let Some(Cursors { around, more_before, more_after, .. }) = &cursors {
        let around = &around[kept.clone()];
        let previous = around.first().filter(|_| *more_before || kept.start > 0).map(|(before, _)| before);
        let next = around.last().filter(|_| *more_after || kept.end < rows.len()).map(|(_, after)| after);
        fields.extend([("previous_cursor", Json::of(&previous)), ("next_cursor", Json::of(&next))]);
    }
    json_response(StatusCode::OK, &fields)
}
