//! A live Airflow 2 or 3, read through its REST API.

use std::time::Duration;

use anyhow::{Context, Result};
use reqwest::{Method, RequestBuilder, StatusCode, Url};
use serde_json::{Value, json};

use crate::failure::Failure;

/// Airflow gives no more than this by default.
const PAGE: usize = 100;

pub enum Credentials {
    Password { username: String, password: String },
    Token(String),
}

pub struct Airflow {
    http: reqwest::Client,
    base: Url,
    credentials: Credentials,
    /// Airflow 3 has only `v2`, and Airflow 2 only `v1`.
    api: &'static str,
}

impl Airflow {
    pub async fn connect(url: &str, credentials: Credentials) -> Result<Self> {
        let base = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let base =
            base.ok_or_else(|| Failure::wrong_call("Airflow's address must begin with http:// or https://"))?;
        if base.password().is_some() {
            return Err(
                Failure::wrong_call("give the password in AIRFLOW_PASSWORD, and not in the address").into()
            );
        }
        let http = reqwest::Client::builder().timeout(Duration::from_secs(120)).build()?;
        let mut airflow = Self { http, base, credentials, api: "v2" };
        let probe = airflow.http.get(airflow.url(&["api", "v2", "version"])).send().await;
        if probe.with_context(|| format!("no answer from {url}"))?.status() == StatusCode::NOT_FOUND {
            airflow.api = "v1";
        } else if let Credentials::Password { username, password } = &airflow.credentials {
            let sign_in = airflow.http.post(airflow.url(&["auth", "token"]));
            let reply = send(sign_in.json(&json!({"username": username, "password": password}))).await?;
            let token = reply["access_token"].as_str().context("Airflow's sign-in gave no token")?;
            airflow.credentials = Credentials::Token(token.to_owned());
        }
        Ok(airflow)
    }

    fn url(&self, segments: &[&str]) -> Url {
        let mut url = self.base.clone();
        url.path_segments_mut().expect("an http address has a path").pop_if_empty().extend(segments);
        url
    }

    fn request(&self, method: Method, path: &[&str]) -> RequestBuilder {
        let request = self.http.request(method, self.url(&[&["api", self.api], path].concat()));
        match &self.credentials {
            Credentials::Password { username, password } => request.basic_auth(username, Some(password)),
            Credentials::Token(token) => request.bearer_auth(token),
        }
    }

    pub async fn get(&self, path: &[&str]) -> Result<Value> {
        send(self.request(Method::GET, path)).await
    }

    /// The list under `field`, from every page.
    pub async fn list(&self, path: &[&str], field: &str, query: &[(&str, &str)]) -> Result<Vec<Value>> {
        let mut items = Vec::new();
        loop {
            let page = self
                .request(Method::GET, path)
                .query(query)
                .query(&[("limit", PAGE), ("offset", items.len())]);
            let mut page = send(page).await?;
            let found: Vec<Value> = serde_json::from_value(page[field].take())
                .with_context(|| format!("Airflow's reply has no list of {field}"))?;
            let is_last = found.is_empty();
            items.extend(found);
            if is_last || page["total_entries"].as_u64().is_some_and(|total| items.len() as u64 >= total) {
                return Ok(items);
            }
        }
    }

    pub async fn set_paused(&self, dag_id: &str, paused: bool) -> Result<()> {
        let request = self.request(Method::PATCH, &["dags", dag_id]).query(&[("update_mask", "is_paused")]);
        send(request.json(&json!({"is_paused": paused}))).await.map(drop)
    }
}

async fn send(request: RequestBuilder) -> Result<Value> {
    let response = request.send().await.context("no answer from Airflow")?;
    let (status, path) = (response.status(), response.url().path().to_owned());
    if status.is_success() {
        return response.json().await.with_context(|| format!("Airflow's reply for {path} is not JSON"));
    }
    let failure = Failure::new(format!("Airflow answered {status} for {path}"));
    Err(match status {
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => failure.hint(
            "use an administrator's name and password. Airflow 2 also needs basic_auth among its [api] auth_backends",
        ),
        _ => failure,
    }
    .into())
}
