//! The AWS services that native operators use. `leeward-aws` implements them, since it alone links the SDK.

use anyhow::Result;
use async_trait::async_trait;

#[async_trait]
pub trait Cloud: Send + Sync {
    /// Makes one attempt and never repeats it: a call that seems to have failed may have run the function.
    async fn invoke(&self, account: &Account, invocation: Invocation) -> Result<Invoked>;
    /// Sends a whole MIME message through SES.
    async fn send_email(&self, account: &Account, recipients: Vec<String>, message: Vec<u8>) -> Result<()>;
}

/// Whatever is left out comes from the worker's own AWS configuration.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Account {
    pub region: Option<String>,
    pub endpoint_url: Option<String>,
    pub profile: Option<String>,
    pub keys: Option<Keys>,
    pub role_arn: Option<String>,
    pub external_id: Option<String>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Keys {
    pub id: String,
    pub secret: String,
    pub session_token: Option<String>,
}

pub struct Invocation {
    pub function: String,
    pub qualifier: Option<String>,
    /// `RequestResponse`, `Event` or `DryRun`.
    pub kind: String,
    pub log_tail: bool,
    pub client_context: Option<String>,
    pub payload: Option<Vec<u8>>,
}

#[derive(Default)]
pub struct Invoked {
    /// Set when the function itself failed; the payload then describes the error.
    pub function_error: Option<String>,
    pub log_tail: Option<Vec<u8>>,
    pub payload: Vec<u8>,
}
