//! Lets tasks act as the stack's task role, and keeps the worker's own keys from them.
//!
//! Every AWS SDK can fetch credentials from a loopback address, as it does in a container. So the role is
//! assumed only when a task wants it, and a long task gets new credentials before the old ones expire.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use aws_config::SdkConfig;
use aws_config::sts::AssumeRoleProvider;
use aws_sdk_sts::config::{Credentials, IdentityCache, ProvideCredentials, SharedCredentialsProvider};
use axum::extract::State;
use axum::http::header::AUTHORIZATION;
use axum::http::{HeaderMap, StatusCode};
use axum::routing::get;
use axum::{Json, Router};
use chrono::{DateTime, SecondsFormat, Utc};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::Mutex;

/// botocore asks again on every call once less than 15 minutes are left.
const RENEW_WITHIN: Duration = Duration::from_secs(20 * 60);

pub struct TaskRole {
    /// For the operators that are written in Rust.
    pub config: SdkConfig,
    /// The worker's environment, less its keys, and with the way to the role's.
    pub variables: BTreeMap<String, String>,
}

struct Issuer {
    provider: SharedCredentialsProvider,
    token: String,
    last: Mutex<Option<Credentials>>,
}

impl TaskRole {
    pub async fn serve(config: &SdkConfig, role_arn: &str) -> Result<Self> {
        let role = AssumeRoleProvider::builder(role_arn).session_name("leeward-task").configure(config);
        let provider = SharedCredentialsProvider::new(role.build().await);
        let token = format!("{:032x}", rand::random::<u128>());
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;

        let mut variables: BTreeMap<_, _> = std::env::vars().filter(|(name, _)| is_inherited(name)).collect();
        let address = format!("http://{}/", listener.local_addr()?);
        variables.insert("AWS_CONTAINER_CREDENTIALS_FULL_URI".into(), address);
        variables.insert("AWS_CONTAINER_AUTHORIZATION_TOKEN".into(), token.clone());
        if let Some(region) = config.region() {
            variables
                .extend(["AWS_REGION", "AWS_DEFAULT_REGION"].map(|name| (name.into(), region.to_string())));
        }

        let issuer = Issuer { provider: provider.clone(), token, last: Mutex::default() };
        let router = Router::new().route("/", get(issue)).with_state(Arc::new(issuer));
        tokio::spawn(axum::serve(listener, router).into_future());
        let config =
            config.to_builder().credentials_provider(provider).identity_cache(IdentityCache::lazy().build());
        Ok(Self { config: config.build(), variables })
    }
}

fn is_inherited(name: &str) -> bool {
    let harmless = ["AWS_ENDPOINT_URL", "AWS_CA_BUNDLE", "AWS_EC2_METADATA_DISABLED"];
    let the_worker_s =
        ["AWS_", "_AWS_", "_X_AMZN_", "_HANDLER", "LAMBDA_", "STACK_", "LEEWARD_", "PYTHONPATH"];
    harmless.iter().any(|prefix| name.starts_with(prefix))
        || !the_worker_s.iter().any(|prefix| name.starts_with(prefix))
}

async fn issue(
    State(issuer): State<Arc<Issuer>>,
    headers: HeaderMap,
) -> Result<Json<Value>, (StatusCode, String)> {
    // Hashes compare in constant time.
    let offered = headers.get(AUTHORIZATION).map(|token| blake3::hash(token.as_bytes()));
    if offered != Some(blake3::hash(issuer.token.as_bytes())) {
        return Err((StatusCode::UNAUTHORIZED, "wrong token".into()));
    }
    let failure =
        |error| (StatusCode::BAD_GATEWAY, format!("the worker cannot assume the task role: {error:#}"));
    issuer.credentials().await.map(Json).map_err(failure)
}

impl Issuer {
    async fn credentials(&self) -> Result<Value> {
        let mut last = self.last.lock().await;
        let credentials =
            match last.take().filter(|last| last.expiry() > Some(SystemTime::now() + RENEW_WITHIN)) {
                Some(credentials) => credentials,
                None => self.provider.provide_credentials().await?,
            };
        let credentials = last.insert(credentials);
        let expiry = DateTime::<Utc>::from(credentials.expiry().context("STS gave no expiry")?);
        Ok(json!({
            "AccessKeyId": credentials.access_key_id(),
            "SecretAccessKey": credentials.secret_access_key(),
            "Token": credentials.session_token(),
            "Expiration": expiry.to_rfc3339_opts(SecondsFormat::Secs, true),
        }))
    }
}
