//! The AWS services that native operators use.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use async_trait::async_trait;
use aws_config::meta::region::ProvideRegion;
use aws_config::profile::{ProfileFileCredentialsProvider, ProfileFileRegionProvider};
use aws_config::provider_config::ProviderConfig;
use aws_config::retry::RetryConfig;
use aws_config::stalled_stream_protection::StalledStreamProtectionConfig;
use aws_config::sts::AssumeRoleProvider;
use aws_config::{Region, SdkConfig};
use aws_sdk_lambda::config::{Credentials, IdentityCache, SharedCredentialsProvider};
use aws_sdk_lambda::error::ProvideErrorMetadata;
use aws_sdk_lambda::primitives::Blob;
use aws_sdk_lambda::types::LogType;
use aws_sdk_ses::types::RawMessage;
use aws_types::origin::Origin;
use base64::prelude::{BASE64_STANDARD, Engine};
use leeward_native::cloud::{Account, Cloud, Invocation, Invoked};
use tokio::sync::{Mutex, OnceCell};

use crate::sdk;

/// A function may run for 15 minutes.
const LONGEST_INVOCATION: Duration = Duration::from_secs(16 * 60);

/// By default it finds its configuration in the usual places, when it is first used.
#[derive(Default)]
pub struct SdkCloud {
    base: OnceCell<SdkConfig>,
    accounts: Mutex<HashMap<Account, SdkConfig>>,
}

impl SdkCloud {
    pub fn new(config: SdkConfig) -> Self {
        Self { base: config.into(), ..Self::default() }
    }

    async fn config(&self, account: &Account) -> Result<SdkConfig> {
        let mut accounts = self.accounts.lock().await;
        if !accounts.contains_key(account) {
            accounts.insert(account.clone(), self.configure(account).await?);
        }
        Ok(accounts[account].clone())
    }

    async fn configure(&self, account: &Account) -> Result<SdkConfig> {
        let base = self.base.get_or_init(sdk::load).await;
        let mut region = account.region.clone().map(Region::new);
        if let (None, Some(profile)) = (&region, &account.profile) {
            region = ProfileFileRegionProvider::builder().profile_name(profile).build().region().await;
        }
        let region = region.or(base.region().cloned());
        let region = region.context("no AWS region is set: give region_name, or set AWS_REGION")?;
        let mut builder =
            base.to_builder().region(region.clone()).identity_cache(IdentityCache::lazy().build());
        if let Some(url) = &account.endpoint_url {
            builder = builder.endpoint_url(url);
            // Or else AWS_ENDPOINT_URL and the worker's own profile would come first.
            builder.insert_origin("endpoint_url", Origin::shared_config());
        }
        if let Some(keys) = account.keys.clone() {
            let credentials = Credentials::new(keys.id, keys.secret, keys.session_token, None, "task");
            builder = builder.credentials_provider(SharedCredentialsProvider::new(credentials));
        } else if let Some(profile) = &account.profile {
            let http = base.http_client().context("the AWS configuration has no HTTP client")?;
            let settings = ProviderConfig::without_region().with_region(Some(region)).with_http_client(http);
            let provider =
                ProfileFileCredentialsProvider::builder().configure(&settings).profile_name(profile);
            builder = builder.credentials_provider(SharedCredentialsProvider::new(provider.build()));
        }
        if let Some(role) = &account.role_arn {
            let own = builder.build();
            let mut provider = AssumeRoleProvider::builder(role).session_name("leeward").configure(&own);
            if let Some(id) = &account.external_id {
                provider = provider.external_id(id);
            }
            builder = own
                .into_builder()
                .credentials_provider(SharedCredentialsProvider::new(provider.build().await))
                .identity_cache(IdentityCache::lazy().build());
        }
        // Neither call may be repeated: one that seems to have failed may have had its effect.
        Ok(builder
            .retry_config(RetryConfig::disabled())
            .timeout_config(sdk::attempts_within(LONGEST_INVOCATION))
            .stalled_stream_protection(StalledStreamProtectionConfig::disabled())
            .build())
    }
}

fn explain(error: impl ProvideErrorMetadata + std::error::Error + Send + Sync + 'static) -> anyhow::Error {
    match error.code() {
        Some(code) => anyhow!("{code}: {}", error.message().unwrap_or_default()),
        None => error.into(),
    }
}

#[async_trait]
impl Cloud for SdkCloud {
    async fn invoke(&self, account: &Account, invocation: Invocation) -> Result<Invoked> {
        let request = aws_sdk_lambda::Client::new(&self.config(account).await?)
            .invoke()
            .function_name(&invocation.function)
            .set_qualifier(invocation.qualifier)
            .invocation_type(invocation.kind.as_str().into())
            .set_log_type(invocation.log_tail.then_some(LogType::Tail))
            .set_client_context(invocation.client_context)
            .set_payload(invocation.payload.map(Blob::new));
        let reply = sdk::despite_throttling(|| request.clone().send()).await;
        let reply = reply.map_err(|error| {
            let outcome = match error.code() {
                Some(_) => format!("cannot invoke {}", invocation.function),
                None => format!("no reply came from {}, which may have run", invocation.function),
            };
            explain(error).context(outcome)
        })?;
        Ok(Invoked {
            function_error: reply.function_error,
            log_tail: reply.log_result.and_then(|tail| BASE64_STANDARD.decode(tail).ok()),
            payload: reply.payload.map(Blob::into_inner).unwrap_or_default(),
        })
    }

    async fn send_email(&self, account: &Account, recipients: Vec<String>, message: Vec<u8>) -> Result<()> {
        let request = aws_sdk_ses::Client::new(&self.config(account).await?)
            .send_raw_email()
            .set_destinations(Some(recipients))
            .raw_message(RawMessage::builder().data(Blob::new(message)).build()?);
        let reply = sdk::despite_throttling(|| request.clone().send()).await;
        reply.map_err(explain).context("cannot send the email through SES").map(drop)
    }
}
