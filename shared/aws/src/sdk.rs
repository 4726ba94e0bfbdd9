//! Settings for the AWS SDK, whose defaults never time out.

use std::time::Duration;

use aws_config::BehaviorVersion;
pub use aws_config::SdkConfig;
use aws_config::timeout::TimeoutConfig;
use aws_smithy_http_client::tls::Provider;
use aws_smithy_http_client::tls::rustls_provider::CryptoMode;

/// Credentials, region and endpoint from the usual places, with timeouts that suit small requests.
pub async fn load() -> SdkConfig {
    let http = aws_smithy_http_client::Builder::new().tls_provider(Provider::Rustls(CryptoMode::Ring));
    aws_config::defaults(BehaviorVersion::latest())
        .http_client(http.build_https())
        .timeout_config(attempts_within(Duration::from_secs(10)))
        .load()
        .await
}

pub fn attempts_within(limit: Duration) -> TimeoutConfig {
    TimeoutConfig::builder().connect_timeout(Duration::from_secs(3)).operation_attempt_timeout(limit).build()
}

/// Paces the retries that the SDK leaves to its caller: unprocessed parts of a batch, and conflicts.
#[derive(Default)]
pub(crate) struct Backoff {
    waits: u32,
}

impl Backoff {
    const MOST_WAITS: u32 = 8;

    /// Waits longer each time. Fails, naming `trouble`, once it is time to give up.
    pub async fn wait(&mut self, trouble: &str) -> anyhow::Result<()> {
        anyhow::ensure!(self.waits < Self::MOST_WAITS, "{trouble}, after {} retries", self.waits);
        self.waits += 1;
        tokio::time::sleep(Duration::from_millis(rand::random_range(5..10 << self.waits))).await;
        Ok(())
    }
}
