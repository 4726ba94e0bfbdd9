//! One call to the API, and its errors as sentences.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use axum::body::Bytes;
use axum::http::{self, Method, StatusCode, header};
use leeward_core::json::Json;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;
use serde_json::Value;

use super::Client;
use crate::failure::Failure;
use crate::output::cell;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
const PAGE: usize = 1000;

#[derive(Clone)]
#[must_use]
pub struct Request<'a> {
    client: &'a Client,
    method: Method,
    target: String,
    fields: BTreeMap<&'static str, Json>,
    hint: Option<String>,
}

impl<'a> Request<'a> {
    pub(super) fn new(client: &'a Client, method: Method, path: &[&str]) -> Self {
        let segments: Vec<_> =
            path.iter().map(|segment| utf8_percent_encode(segment, RESERVED).to_string()).collect();
        let hint = match path {
            ["dags", dag_id, "dagRuns", _, ..] => {
                Some(format!("`leeward dags list-runs {dag_id}` shows the runs"))
            }
            ["dags" | "dagSources", _, ..] => Some(
                "`leeward dags list` shows the DAGs, and `leeward dags list-import-errors` the broken files"
                    .into(),
            ),
            [group @ ("pools" | "variables" | "connections" | "users" | "tokens"), _] => {
                Some(format!("`leeward {group} list` shows those that exist"))
            }
            _ => None,
        };
        Self {
            client,
            method,
            target: format!("/api/v2/{}", segments.join("/")),
            fields: BTreeMap::new(),
            hint,
        }
    }

    /// Adds a query parameter, unless it is `None`.
    pub fn query(mut self, name: &str, value: impl Serialize) -> Self {
        let text = match serde_json::to_value(value).unwrap_or_default() {
            Value::Null => return self,
            Value::String(text) => text,
            other => other.to_string(),
        };
        let separator = if self.target.contains('?') { '&' } else { '?' };
        self.target += &format!("{separator}{name}={}", utf8_percent_encode(&text, RESERVED));
        self
    }

    /// Adds a field to the JSON body.
    pub fn field(mut self, name: &'static str, value: impl Serialize) -> Self {
        self.fields.insert(name, Json::of(&value));
        self
    }

    pub fn optional_field(self, name: &'static str, value: Option<impl Serialize>) -> Self {
        value.into_iter().fold(self, |request, value| request.field(name, value))
    }

    pub async fn send(&self) -> Result<Value> {
        parse(&self.checked(self.exchange("application/json").await?)?)
    }

    /// `None` if there is no such thing.
    pub async fn find(&self) -> Result<Option<Value>> {
        let response = self.exchange("application/json").await?;
        (response.status() != StatusCode::NOT_FOUND).then(|| parse(&self.checked(response)?)).transpose()
    }

    /// The reply as it came, with its headers.
    pub async fn raw(&self, accept: &str) -> Result<http::Response<Bytes>> {
        self.checked(self.exchange(accept).await?)
    }

    /// The list under `field`, in a reply that has no pages.
    pub async fn items(&self, field: &str) -> Result<Vec<Value>> {
        take_list(&mut self.send().await?, field)
    }

    /// The list under `field`, from every page.
    pub async fn list(&self, field: &str) -> Result<Vec<Value>> {
        self.list_up_to(field, None).await
    }

    pub async fn list_up_to(&self, field: &str, limit: Option<usize>) -> Result<Vec<Value>> {
        let (mut items, limit) = (Vec::new(), limit.unwrap_or(usize::MAX));
        loop {
            let page =
                self.clone().query("limit", PAGE.min(limit - items.len())).query("offset", items.len());
            let mut page = page.send().await?;
            let found = take_list(&mut page, field)?;
            let is_last = found.is_empty();
            items.extend(found);
            if is_last || items.len() >= total(&page).min(limit) {
                return Ok(items);
            }
        }
    }

    /// How many items the list has.
    pub async fn count(self) -> Result<usize> {
        Ok(total(&self.query("limit", 1).send().await?))
    }

    async fn exchange(&self, accept: &str) -> Result<http::Response<Bytes>> {
        let mut request = http::Request::builder().method(&self.method).header(header::ACCEPT, accept);
        let mut body = Vec::new();
        if !self.fields.is_empty() {
            request = request.header(header::CONTENT_TYPE, "application/json");
            body = serde_json::to_vec(&self.fields)?;
        }
        self.client.exchange(request, &self.target, body).await
    }

    fn checked(&self, response: http::Response<Bytes>) -> Result<http::Response<Bytes>> {
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let reply: Value = serde_json::from_slice(response.body()).unwrap_or_default();
        let message = match &reply["detail"] {
            Value::Null => format!("the server answered {status}"),
            Value::Array(problems) => problems.iter().map(describe).collect::<Vec<_>>().join("; "),
            detail => cell(detail),
        };
        let failure = match (status, &self.hint) {
            (StatusCode::UNAUTHORIZED, _) => Failure::new(message)
                .hint("set LEEWARD_TOKEN to a token from `leeward tokens create` or POST /auth/token"),
            (StatusCode::FORBIDDEN | StatusCode::TOO_MANY_REQUESTS, _) => Failure::new(message),
            (StatusCode::NOT_FOUND, Some(hint)) => Failure::wrong_call(message).hint(hint),
            _ if status.is_client_error() => Failure::wrong_call(message),
            _ => Failure::new(message),
        };
        Err(failure.into())
    }
}

fn parse(response: &http::Response<Bytes>) -> Result<Value> {
    if response.body().is_empty() {
        return Ok(Value::Null);
    }
    serde_json::from_slice(response.body()).context("the server's reply is not JSON")
}

fn take_list(reply: &mut Value, field: &str) -> Result<Vec<Value>> {
    let list = reply.get_mut(field).and_then(Value::as_array_mut);
    Ok(std::mem::take(list.with_context(|| format!("the server's reply has no list of {field}"))?))
}

fn total(page: &Value) -> usize {
    page["total_entries"].as_u64().unwrap_or_default() as usize
}

/// One problem of a 422. Its location begins with `body` or `query`, which means nothing on a command line.
fn describe(problem: &Value) -> String {
    let location: Vec<_> = problem["loc"].as_array().into_iter().flatten().skip(1).map(cell).collect();
    let message = cell(&problem["msg"]);
    if location.is_empty() { message } else { format!("{}: {message}", location.join(".")) }
}
