//! Refusals and failures, in the shapes that Airflow's clients read.

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

pub type Result<T, E = ApiError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
#[error("{}", self.message())]
pub struct ApiError {
    pub status: StatusCode,
    detail: Detail,
    retry_after_seconds: Option<i64>,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct ErrorBody {
    detail: Detail,
}

#[derive(Debug, Serialize, ToSchema)]
#[serde(untagged)]
enum Detail {
    Sentence(String),
    Fields(Vec<FieldError>),
}

#[derive(Debug, Serialize, ToSchema)]
struct FieldError {
    /// `body`, `query` or `path`, and then the way to the field.
    loc: Vec<Value>,
    msg: String,
    r#type: &'static str,
}

impl ApiError {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, detail: Detail::Sentence(message.into()), retry_after_seconds: None }
    }

    pub fn bad_request(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub fn unauthorized(message: impl Into<String>) -> Self {
        Self::new(StatusCode::UNAUTHORIZED, message)
    }

    pub fn forbidden(message: impl Into<String>) -> Self {
        Self::new(StatusCode::FORBIDDEN, message)
    }

    pub fn not_found(message: impl Into<String>) -> Self {
        Self::new(StatusCode::NOT_FOUND, message)
    }

    pub fn conflict(message: impl Into<String>) -> Self {
        Self::new(StatusCode::CONFLICT, message)
    }

    pub(crate) fn throttled(seconds: i64) -> Self {
        let message = format!("Too many failed sign-ins. Try again in {seconds} s.");
        Self { retry_after_seconds: Some(seconds), ..Self::new(StatusCode::TOO_MANY_REQUESTS, message) }
    }

    /// A value that is wrong in itself. `part` is `body`, `query` or `path`.
    pub fn invalid(part: &str, field: &str, message: impl Into<String>) -> Self {
        Self::invalid_at(vec![part.into(), field.into()], "value_error", message)
    }

    pub(crate) fn invalid_at(loc: Vec<Value>, kind: &'static str, message: impl Into<String>) -> Self {
        Self {
            status: StatusCode::UNPROCESSABLE_ENTITY,
            detail: Detail::Fields(vec![FieldError { loc, msg: message.into(), r#type: kind }]),
            retry_after_seconds: None,
        }
    }

    /// The same refusal, for a parameter that came in the body.
    pub(crate) fn in_body(mut self) -> Self {
        if let Detail::Fields(fields) = &mut self.detail {
            fields.iter_mut().for_each(|field| field.loc[0] = "body".into());
        }
        self
    }

    /// The same refusal, for an object that lies at `way` in the body.
    pub(crate) fn within(mut self, way: &[Value]) -> Self {
        if let Detail::Fields(fields) = &mut self.detail {
            fields.iter_mut().for_each(|field| drop(field.loc.splice(1..1, way.iter().cloned())));
        }
        self
    }

    /// Whether a lookup found its thing.
    pub(crate) fn found<T>(lookup: Result<T>) -> Result<bool> {
        match lookup {
            Err(error) if error.status == StatusCode::NOT_FOUND => Ok(false),
            other => other.map(|_| true),
        }
    }

    pub fn message(&self) -> String {
        let describe = |field: &FieldError| match field.loc.iter().rev().find_map(Value::as_str) {
            Some(name) => format!("{name}: {}", field.msg),
            None => field.msg.clone(),
        };
        match &self.detail {
            Detail::Sentence(sentence) => sentence.clone(),
            Detail::Fields(fields) => fields.iter().map(describe).collect::<Vec<_>>().join("; "),
        }
    }
}

/// The cause goes to the log only: it may name tables, paths or hosts.
impl From<anyhow::Error> for ApiError {
    fn from(error: anyhow::Error) -> Self {
        use std::io::ErrorKind::{FileTooLarge, QuotaExceeded, StorageFull};
        tracing::error!("A request failed: {error:#}");
        let mut failures = error.chain().filter_map(|cause| cause.downcast_ref::<std::io::Error>());
        if failures.any(|failure| matches!(failure.kind(), StorageFull | QuotaExceeded | FileTooLarge)) {
            let message = "Leeward's disk is full, so it could not finish this request. Free some space.";
            return Self::new(StatusCode::INSUFFICIENT_STORAGE, message);
        }
        Self::new(
            StatusCode::INTERNAL_SERVER_ERROR,
            "Leeward could not finish this request, and its log says why. Check whether it took effect, then try again.",
        )
    }
}

impl From<leeward_engine::Error> for ApiError {
    fn from(error: leeward_engine::Error) -> Self {
        match error {
            leeward_engine::Error::NotFound(message) => Self::not_found(message),
            leeward_engine::Error::Conflict(message) => Self::conflict(message),
            leeward_engine::Error::Invalid(message) => Self::bad_request(message),
            leeward_engine::Error::Machinery(cause) => cause.into(),
        }
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let mut response = (self.status, Json(ErrorBody { detail: self.detail })).into_response();
        if self.status == StatusCode::UNAUTHORIZED {
            // Not Basic, which would make a browser remember the password and send it unasked.
            response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        if let Some(seconds) = self.retry_after_seconds {
            response.headers_mut().insert(header::RETRY_AFTER, seconds.into());
        }
        response
    }
}
