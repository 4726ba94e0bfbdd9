//! JSON bodies, read within the limits and refused with the name of the bad field.

use axum::http::StatusCode;
use bytes::Bytes;
use chrono::{DateTime, FixedOffset};
use futures::StreamExt;
use leeward_core::limits::{DOCUMENT_BYTES, DOCUMENT_DEPTH};
use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_path_to_error::Segment;
use utoipa::ToSchema;

use super::{Input, Instant, Operation, Raw};
use crate::error::{ApiError, Result};

/// No body at all, or `null`, reads as `{}`.
pub struct Body<T>(pub T);

impl<T: DeserializeOwned + ToSchema + Send + 'static> Input for Body<T> {
    fn read(raw: &mut Raw) -> Result<Self> {
        parse_json(&raw.take_body(), &[]).map(Self)
    }

    fn describe(operation: &mut Operation) {
        operation.body = Some(operation.schema::<T>());
    }
}

pub(super) async fn receive(body: axum::body::Body) -> Result<Bytes> {
    // A client that is cut off while it sends sees a broken pipe, and not the reason.
    const MOST_DISCARDED: usize = 16 * DOCUMENT_BYTES;
    let (mut chunks, mut kept, mut length) = (body.into_data_stream(), Vec::new(), 0);
    while length <= MOST_DISCARDED
        && let Some(chunk) = chunks.next().await
    {
        let chunk = chunk.map_err(|_| ApiError::bad_request("The request's body was cut short."))?;
        length += chunk.len();
        if length <= DOCUMENT_BYTES {
            kept.extend_from_slice(&chunk);
        }
    }
    if length > DOCUMENT_BYTES {
        let message = format!("The request's body is over the limit of {} MiB.", DOCUMENT_BYTES >> 20);
        return Err(ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, message));
    }
    Ok(kept.into())
}

/// Gives the body as JSON that is known to be well formed and not too deep.
pub(super) fn check(mut bytes: Bytes) -> Result<Bytes> {
    if bytes.starts_with("\u{feff}".as_bytes()) {
        bytes = bytes.slice(3..);
    }
    if matches!(bytes.trim_ascii(), b"" | b"null") {
        return Ok(Bytes::from_static(b"{}"));
    }
    let refuse = |message| Err(ApiError::invalid_at(vec!["body".into()], "json_invalid", message));
    match serde_json::from_slice(&bytes) {
        Ok(value) if depth(&value) <= DOCUMENT_DEPTH => Ok(bytes),
        Err(error) if !error.to_string().starts_with("recursion") => {
            refuse(format!("Not valid JSON: {error}."))
        }
        _ => refuse(format!("The JSON is nested deeper than the limit of {DOCUMENT_DEPTH}.")),
    }
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

/// Reads the object in a body that lies at `within`.
pub fn parse_json<T: DeserializeOwned>(json: &[u8], within: &[Value]) -> Result<T> {
    // serde would fill a struct from an array, by position.
    if !json.trim_ascii_start().starts_with(b"{") {
        return Err(ApiError::invalid_at(
            [&["body".into()], within].concat(),
            "dict_type",
            "Expected an object.",
        ));
    }
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_slice(json))
        .map_err(|error| refusal(&error, within))
}

fn refusal(error: &serde_path_to_error::Error<serde_json::Error>, within: &[Value]) -> ApiError {
    let mut location = [&["body".into()], within].concat();
    location.extend(error.path().iter().filter_map(|segment| match segment {
        Segment::Seq { index } => Some(Value::from(*index)),
        Segment::Map { key } => Some(key.as_str().into()),
        Segment::Enum { .. } | Segment::Unknown => None,
    }));
    let message = error.inner().to_string();
    let message = message.rsplit_once(" at line ").map_or(message.as_str(), |(message, _)| message);
    if let Some(field) = message.strip_prefix("missing field ") {
        location.push(field.trim_matches('`').into());
        return ApiError::invalid_at(location, "missing", "This field is required.");
    }
    let kind = if message.starts_with("unknown field") { "extra_forbidden" } else { "value_error" };
    ApiError::invalid_at(location, kind, message)
}

/// For a time that decides which data a run covers, where a guessed zone would be a wrong result.
pub fn zoned<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Instant>, D::Error> {
    let Some(text) = Option::<String>::deserialize(deserializer)? else { return Ok(None) };
    let instant = text.parse().map_err(D::Error::custom)?;
    match text.parse::<DateTime<FixedOffset>>() {
        Ok(_) => Ok(Some(instant)),
        Err(_) => Err(D::Error::custom("The time needs a zone, as in 2025-01-31T09:00:00Z.")),
    }
}
