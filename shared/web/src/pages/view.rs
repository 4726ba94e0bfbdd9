//! What a handler gives, and the middleware that asks for a sign-in before it and makes a page of it after.

use std::sync::Arc;

use axum::body::to_bytes;
use axum::extract::{FromRequestParts, Request, State};
use axum::http::{HeaderName, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::{Extension, RequestExt};
use minijinja::context;
use minijinja::value::Serde;
use serde_json::{Value, json};

use super::templates;
use crate::{ApiError, App, Origin, Role, User};

const PROTECTIONS: [(HeaderName, &str); 4] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; \
         form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::X_FRAME_OPTIONS, "DENY"),
    (header::REFERRER_POLICY, "same-origin"),
];

#[derive(Clone)]
pub struct View {
    template: &'static str,
    data: Arc<Value>,
    /// The least number of seconds between the page's refreshes, if it makes any.
    pace: Option<u32>,
}

impl View {
    pub fn new(template: &'static str, data: Value) -> Self {
        Self { template, data: Arc::new(data), pace: None }
    }

    /// The page keeps itself current, quickly if what it shows is under way.
    pub fn live(self, is_busy: bool) -> Self {
        Self { pace: Some(if is_busy { 2 } else { 15 }), ..self }
    }

    /// Like [`View::live`], for a page that costs more to make and is left open for longer.
    pub fn watchful(self, is_busy: bool) -> Self {
        Self { pace: Some(if is_busy { 5 } else { 20 }), ..self }
    }
}

impl IntoResponse for View {
    fn into_response(self) -> Response {
        Extension(self).into_response()
    }
}

pub async fn require_sign_in(State(app): State<App>, request: Request, next: Next) -> Response {
    let (mut parts, body) = request.into_parts();
    match User::from_request_parts(&mut parts, &app).await {
        Ok(user) => {
            parts.extensions.insert(user.clone());
            (Extension(user), next.run(Request::from_parts(parts, body)).await).into_response()
        }
        Err(error) if error.status == StatusCode::UNAUTHORIZED => {
            let wanted =
                parts.uri.path_and_query().map(|wanted| wanted.as_str()).filter(|wanted| *wanted != "/");
            let query =
                wanted.map(|wanted| format!("?next={}", templates::encode(wanted))).unwrap_or_default();
            Redirect::to(&format!("{}/login{query}", Origin::of(&parts).prefix)).into_response()
        }
        Err(error) => error.into_response(),
    }
}

pub async fn present(mut request: Request, next: Next) -> Response {
    let Ok(origin) = request.extract_parts::<Origin>().await;
    let (uri, known) = (request.uri().clone(), request.headers().get(header::IF_NONE_MATCH).cloned());
    let (mut parts, body) = next.run(request).await.into_parts();
    let mut response = match parts.extensions.remove::<View>() {
        None if parts.status.as_u16() < 400 => Response::from_parts(parts, body),
        view => {
            let view = match view {
                Some(view) => view,
                None => explain(parts.status, &to_bytes(body, usize::MAX).await.unwrap_or_default()),
            };
            let user = parts.extensions.get::<User>();
            let context = context! {
                root => origin.prefix,
                path => uri.path(),
                query => uri.query().unwrap_or_default(),
                pace => view.pace,
                user => Serde(user),
                may_operate => user.is_some_and(|user| user.role >= Role::Operator),
                may_administer => user.is_some_and(|user| user.role >= Role::Admin),
                ..Serde(&*view.data)
            };
            match templates::render(view.template, context) {
                Ok(html) => unless_known(parts.status, html, known),
                Err(error) => ApiError::from(anyhow::anyhow!("{error:#}")).into_response(),
            }
        }
    };
    let headers = response.headers_mut();
    headers.extend(PROTECTIONS.map(|(name, value)| (name, HeaderValue::from_static(value))));
    headers.entry(header::CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
    response
}

/// Handlers refuse in the API's JSON, and axum's extractors in plain text.
fn explain(status: StatusCode, body: &[u8]) -> View {
    let detail = serde_json::from_slice::<Value>(body).map(|mut reply| reply["detail"].take());
    let message = detail.unwrap_or_else(|_| String::from_utf8_lossy(body).into());
    View::new("error.html", json!({"title": status.canonical_reason(), "message": message}))
}

/// A refresh that would change nothing gets no body.
fn unless_known(status: StatusCode, html: String, known: Option<HeaderValue>) -> Response {
    let version = format!("\"{:x}\"", leeward_core::ids::digest(&[&html]));
    if status.is_success() && known.is_some_and(|known| known == version) {
        return StatusCode::NOT_MODIFIED.into_response();
    }
    (status, [(header::ETAG, version)], Html(html)).into_response()
}
