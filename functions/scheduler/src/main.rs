//! Runs each minute, and sends timers for whatever is soon due.

use lambda_runtime::{Error, LambdaEvent, service_fn};
use leeward_aws::{AwsHome, Role};
use serde::de::IgnoredAny;

#[tokio::main]
async fn main() -> Result<(), Error> {
    let home = &AwsHome::of_this_function(Role::Engine).await?;
    let tick =
        |_: LambdaEvent<IgnoredAny>| async move { home.tick().await.map_err(|error| format!("{error:#}")) };
    lambda_runtime::run(service_fn(tick)).await
}
