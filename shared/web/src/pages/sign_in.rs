//! Signing in and out.

use axum::Form;
use axum::extract::{Query, State};
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Redirect, Response};
use axum_extra::extract::CookieJar;
use serde::Deserialize;
use serde_json::json;

use super::View;
use crate::error::{ApiError, Result};
use crate::{App, Origin, auth};

#[derive(Deserialize)]
pub struct Credentials {
    username: String,
    password: String,
}

#[derive(Deserialize)]
pub struct Destination {
    next: Option<String>,
}

impl Destination {
    /// Only a page of ours: a browser reads `//host` and `/\host` as another site.
    fn path(&self) -> &str {
        let is_plain = |next: &&str| next.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
        let next = self.next.as_deref().filter(is_plain);
        next.filter(|next| next.starts_with('/') && !next.starts_with("//")).unwrap_or("/")
    }
}

pub async fn form() -> View {
    View::new("login.html", json!({}))
}

pub async fn sign_in(
    State(app): State<App>,
    origin: Origin,
    headers: HeaderMap,
    Query(destination): Query<Destination>,
    Form(Credentials { username, password }): Form<Credentials>,
) -> Response {
    let session = match auth::is_cross_site(&headers) {
        true => Err(ApiError::forbidden("A page on another site cannot sign you in.")),
        false => app.accounts.sign_in(&username, &password, &origin).await,
    };
    match session {
        Ok(session) => {
            let cookies = CookieJar::new().add(auth::session_cookie(&session, &origin));
            (cookies, Redirect::to(&format!("{}{}", origin.prefix, destination.path()))).into_response()
        }
        Err(error) => {
            let view = View::new("login.html", json!({"username": username, "problem": error.message()}));
            (error.status, view).into_response()
        }
    }
}

pub async fn sign_out(
    State(app): State<App>,
    origin: Origin,
    headers: HeaderMap,
) -> Result<impl IntoResponse> {
    let removal = auth::sign_out(&app, &headers, &origin).await?;
    Ok((CookieJar::new().add(removal), Redirect::to(&format!("{}/login", origin.prefix))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn signing_in_never_leads_to_another_site() {
        let path = |next: &str| Destination { next: Some(next.to_owned()) }.path().to_owned();
        assert_eq!(path("/dags/etl?runs=50"), "/dags/etl?runs=50");
        for next in ["https://example.com", "//example.com", "/\\example.com", "/\t/example.com", ""] {
            assert_eq!(path(next), "/");
        }
    }
}
