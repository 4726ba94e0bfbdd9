//! Finds the credential in a request: a bearer token, Basic auth or the session cookie.

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{HeaderMap, header};
use axum_extra::extract::CookieJar;
use axum_extra::extract::cookie::{Cookie, SameSite};
use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;

use super::tokens::TOKEN_PREFIX;
use super::{Accounts, Role, Session, User};
use crate::App;
use crate::error::{ApiError, Result};
use crate::origin::Origin;

const COOKIE: &str = "leeward_session";

enum Credential {
    Bearer(String),
    Basic { username: String, password: String },
    Cookie(String),
}

fn credential(headers: &HeaderMap) -> Option<Credential> {
    let Some(authorization) = headers.get(header::AUTHORIZATION) else {
        return Some(Credential::Cookie(CookieJar::from_headers(headers).get(COOKIE)?.value().to_owned()));
    };
    let (scheme, value) = authorization.to_str().ok()?.split_once(' ')?;
    match scheme.to_ascii_lowercase().as_str() {
        "bearer" => Some(Credential::Bearer(value.trim().to_owned())),
        "basic" => {
            let pair = String::from_utf8(STANDARD.decode(value.trim()).ok()?).ok()?;
            let (username, password) = pair.split_once(':')?;
            Some(Credential::Basic { username: username.to_owned(), password: password.to_owned() })
        }
        _ => None,
    }
}

/// Whether a browser says that another site's page made the request.
pub(crate) fn is_cross_site(headers: &HeaderMap) -> bool {
    let text = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    match (text("sec-fetch-site"), text("origin")) {
        (Some(site), _) => !matches!(site, "same-origin" | "none"),
        (None, Some(origin)) => origin.split_once("://").is_none_or(|(_, host)| Some(host) != text("host")),
        (None, None) => false,
    }
}

/// The caller, who may still be confined to one DAG.
pub(crate) async fn identify(accounts: &Accounts, parts: &Parts) -> Result<User> {
    if let Some(user) = parts.extensions.get::<User>() {
        return Ok(user.clone());
    }
    let credential = credential(&parts.headers).ok_or_else(|| {
        ApiError::unauthorized("Sign in first: send a bearer token from POST /auth/token, or use Basic auth.")
    })?;
    // A browser adds cookies and remembered passwords by itself, whoever wrote the page.
    if !matches!(credential, Credential::Bearer(_))
        && !parts.method.is_safe()
        && is_cross_site(&parts.headers)
    {
        return Err(ApiError::forbidden("A page on another site cannot make changes here."));
    }
    let user = match credential {
        Credential::Basic { username, password } => {
            Some(accounts.check_password(&username, &password, &Origin::of(parts)).await?.user())
        }
        Credential::Bearer(token) if token.starts_with(TOKEN_PREFIX) => accounts.token_user(&token).await?,
        Credential::Bearer(token) | Credential::Cookie(token) => accounts.session_user(&token).await?,
    };
    user.ok_or_else(|| ApiError::unauthorized("The token is not valid: it may have expired or been revoked."))
}

/// At least a viewer.
impl FromRequestParts<App> for User {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self> {
        let user = identify(&app.accounts, parts).await?;
        user.require(Role::Viewer)?;
        Ok(user)
    }
}

fn cookie(value: String, origin: &Origin) -> Cookie<'static> {
    let path = if origin.prefix.is_empty() { "/".to_owned() } else { origin.prefix.clone() };
    Cookie::build((COOKIE, value))
        .path(path)
        .http_only(true)
        .secure(origin.is_https)
        .same_site(SameSite::Lax)
        .build()
}

pub fn session_cookie(session: &Session, origin: &Origin) -> Cookie<'static> {
    cookie(session.token.clone(), origin)
}

/// Ends the request's session, and gives the cookie that makes a browser forget it.
pub async fn sign_out(app: &App, headers: &HeaderMap, origin: &Origin) -> Result<Cookie<'static>> {
    if is_cross_site(headers) {
        return Err(ApiError::forbidden("A page on another site cannot sign you out."));
    }
    if let Some(Credential::Bearer(token) | Credential::Cookie(token)) = credential(headers) {
        app.accounts.end_session(&token).await?;
    }
    let mut removal = cookie(String::new(), origin);
    removal.make_removal();
    Ok(removal)
}
