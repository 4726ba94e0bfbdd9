//! How a request reached us. A home says so by inserting extensions.

use std::convert::Infallible;
use std::net::IpAddr;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;

/// What the home stripped from the front of the path, such as API Gateway's `/prod`. Empty by default.
#[derive(Clone, Debug, Default)]
pub struct Prefix(pub String);

/// The caller's address as the home saw it. No header is trusted for this.
#[derive(Clone, Copy, Debug)]
pub struct ClientAddress(pub IpAddr);

#[derive(Clone, Debug, Default)]
pub struct Origin {
    pub prefix: String,
    pub address: Option<IpAddr>,
    pub is_https: bool,
}

impl Origin {
    pub fn of(parts: &Parts) -> Self {
        Self {
            prefix: parts.extensions.get::<Prefix>().cloned().unwrap_or_default().0,
            address: parts.extensions.get::<ClientAddress>().map(|address| address.0),
            is_https: parts.headers.get("x-forwarded-proto").is_some_and(|protocol| protocol == "https"),
        }
    }
}

impl<S: Sync> FromRequestParts<S> for Origin {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Infallible> {
        Ok(Self::of(parts))
    }
}

impl<S: Sync> FromRequestParts<S> for Prefix {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Infallible> {
        Ok(Self(Origin::of(parts).prefix))
    }
}
