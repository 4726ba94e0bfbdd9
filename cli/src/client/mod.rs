//! A client of the REST API, over HTTP or inside this process.

mod request;

use std::error::Error;
use std::time::Duration;

use anyhow::Result;
use axum::Router;
use axum::body::{Body, Bytes};
use axum::http::{self, Method, header};
use tower::ServiceExt;

pub use self::request::Request;
use crate::failure::Failure;

const USER_AGENT: &str = concat!("leeward/", env!("CARGO_PKG_VERSION"));

pub enum Client {
    Http { http: reqwest::Client, url: String, token: Option<String> },
    InProcess(Router),
}

impl Client {
    pub fn over_http(url: &str, token: Option<String>) -> Result<Self> {
        let parsed = reqwest::Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let parsed = parsed
            .ok_or_else(|| Failure::wrong_call("LEEWARD_URL must be an http:// or https:// address"))?;
        let mut builder = reqwest::Client::builder()
            .connect_timeout(Duration::from_secs(15))
            // Reading the system's certificates would be most of a local command's time.
            .tls_built_in_root_certs(parsed.scheme() == "https");
        if matches!(parsed.host_str(), Some("127.0.0.1" | "localhost" | "[::1]")) {
            builder = builder.no_proxy();
        }
        let url = url.trim_end_matches('/').trim_end_matches("/api/v2").to_owned();
        Ok(Self::Http { http: builder.build()?, url, token })
    }

    /// Whether anything starts runs and tasks. With no server, they stay queued.
    pub fn is_served(&self) -> bool {
        matches!(self, Self::Http { .. })
    }

    /// For what would otherwise wait for ever.
    pub fn require_server(&self) -> Result<()> {
        if self.is_served() {
            return Ok(());
        }
        let failure = Failure::wrong_call("no server is running, so there would be no end to the wait");
        Err(failure
            .hint("start one with `leeward standalone`, or run a DAG once with `leeward dags test`")
            .into())
    }

    /// A path is its segments after `/api/v2`, not yet encoded.
    pub fn get(&self, path: &[&str]) -> Request<'_> {
        Request::new(self, Method::GET, path)
    }

    pub fn post(&self, path: &[&str]) -> Request<'_> {
        Request::new(self, Method::POST, path)
    }

    pub fn put(&self, path: &[&str]) -> Request<'_> {
        Request::new(self, Method::PUT, path)
    }

    pub fn patch(&self, path: &[&str]) -> Request<'_> {
        Request::new(self, Method::PATCH, path)
    }

    pub fn delete(&self, path: &[&str]) -> Request<'_> {
        Request::new(self, Method::DELETE, path)
    }

    async fn exchange(
        &self,
        request: http::request::Builder,
        target: &str,
        body: Vec<u8>,
    ) -> Result<http::Response<Bytes>> {
        let request = request.header(header::USER_AGENT, USER_AGENT);
        match self {
            Self::InProcess(router) => {
                let request = request.uri(target).header(header::HOST, "localhost").body(Body::from(body))?;
                let (head, body) = router.clone().oneshot(request).await?.into_parts();
                Ok(http::Response::from_parts(head, axum::body::to_bytes(body, usize::MAX).await?))
            }
            Self::Http { http, url, token } => {
                let mut request = request.uri(format!("{url}{target}"));
                if let Some(token) = token {
                    request = request.header(header::AUTHORIZATION, format!("Bearer {}", token.trim()));
                }
                let request = request.body(body)?.try_into()?;
                let response =
                    http.execute(request).await.map_err(|error| unreachable_server(url, &error))?;
                let mut reply = http::Response::new(Bytes::new());
                (*reply.status_mut(), *reply.headers_mut()) = (response.status(), response.headers().clone());
                *reply.body_mut() =
                    response.bytes().await.map_err(|error| unreachable_server(url, &error))?;
                Ok(reply)
            }
        }
    }
}

fn unreachable_server(url: &str, error: &reqwest::Error) -> Failure {
    let causes = std::iter::successors(Some(error as &dyn Error), |&error| error.source());
    let cause = causes.last().map(ToString::to_string).unwrap_or_default();
    Failure::new(format!("no answer from {url}: {cause}"))
        .hint("see that the server is running, and that LEEWARD_URL is right if you have set it")
}
