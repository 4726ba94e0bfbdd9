//! Runs tasks, and imports the files of a deploy.

use lambda_runtime::{Error, LambdaEvent, service_fn};
use leeward_aws::worker::Worker;
use leeward_core::json::Json;

#[tokio::main]
async fn main() -> Result<(), Error> {
    let worker = &Worker::on_lambda().await?;
    let handle = |event: LambdaEvent<Json>| async move {
        let deadline = event.context.deadline().into();
        Ok::<_, Error>(worker.handle(event.payload.text().as_bytes(), Some(deadline)).await)
    };
    lambda_runtime::run(service_fn(handle)).await
}
