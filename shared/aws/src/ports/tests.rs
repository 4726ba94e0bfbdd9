//! The ports' contracts, on LocalStack.

use aws_config::{Region, SdkConfig};
use aws_sdk_dynamodb::types::{
    AttributeDefinition, BillingMode, KeySchemaElement, KeyType, ScalarAttributeType,
};
use aws_sdk_sqs::config::{Credentials, SharedCredentialsProvider};
use aws_sdk_sqs::types::QueueAttributeName;
use leeward_engine::ports::contract;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use super::{DynamoStore, S3Blobs, SqsQueue};

fn emulator() -> (SdkConfig, String) {
    let url = std::env::var("LEEWARD_TEST_LOCALSTACK")
        .expect("run localstack/start.py, and set LEEWARD_TEST_LOCALSTACK to the address that it prints");
    let config = SdkConfig::builder()
        .behavior_version(aws_config::BehaviorVersion::latest())
        .http_client(aws_smithy_http_client::Builder::new().build_http())
        .endpoint_url(url)
        .region(Region::new("us-east-1"))
        .credentials_provider(SharedCredentialsProvider::new(Credentials::new(
            "test", "test", None, None, "test",
        )));
    (config.build(), format!("contract-{:016x}", rand::random::<u64>()))
}

#[tokio::test]
async fn dynamodb_is_a_store() {
    let (config, name) = emulator();
    let client = aws_sdk_dynamodb::Client::new(&config);
    let mut table = client.create_table().table_name(&name).billing_mode(BillingMode::PayPerRequest);
    for (key, role) in [("pk", KeyType::Hash), ("sk", KeyType::Range)] {
        let attribute =
            AttributeDefinition::builder().attribute_name(key).attribute_type(ScalarAttributeType::S);
        table = table
            .attribute_definitions(attribute.build().unwrap())
            .key_schema(KeySchemaElement::builder().attribute_name(key).key_type(role).build().unwrap());
    }
    table.send().await.unwrap();
    contract::store(&DynamoStore::new(&config, &name)).await;
}

#[tokio::test]
async fn s3_holds_blobs() {
    let (config, name) = emulator();
    aws_sdk_s3::Client::new(&config).create_bucket().bucket(&name).send().await.unwrap();
    contract::blobs(&S3Blobs::new(&config, &name)).await;
}

#[tokio::test]
async fn sqs_is_a_queue() {
    let (config, name) = emulator();
    let client = aws_sdk_sqs::Client::new(&config);
    let fifo = client
        .create_queue()
        .queue_name(format!("{name}.fifo"))
        .attributes(QueueAttributeName::FifoQueue, "true");
    let events = fifo.send().await.unwrap().queue_url.unwrap();
    let timers = client.create_queue().queue_name(name).send().await.unwrap().queue_url.unwrap();
    let (deliver, delivered) = unbounded_channel();
    for url in [&events, &timers] {
        tokio::spawn(forward(client.clone(), url.clone(), deliver.clone()));
    }
    contract::queue(&SqsQueue::new(&config, &events, &timers), delivered).await;
}

async fn forward(client: aws_sdk_sqs::Client, url: String, deliver: UnboundedSender<String>) {
    loop {
        let request =
            client.receive_message().queue_url(&url).max_number_of_messages(10).wait_time_seconds(1);
        for message in request.send().await.unwrap().messages.unwrap_or_default() {
            client
                .delete_message()
                .queue_url(&url)
                .set_receipt_handle(message.receipt_handle)
                .send()
                .await
                .unwrap();
            deliver.send(message.body.unwrap()).unwrap();
        }
    }
}
