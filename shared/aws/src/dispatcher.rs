//! Hands what SQS delivers to the engine: its own messages, and others' requests for runs.

use anyhow::Result;
use aws_lambda_events::sqs::{SqsBatchResponse, SqsEvent, SqsMessage};
use aws_sdk_sqs::types::MessageAttributeValue;
use futures::future::join_all;
use leeward_core::ids::{DagId, RunId};
use leeward_core::json::Json;
use leeward_engine::Error;
use leeward_engine::service::NewRun;
use serde::Deserialize;

use crate::AwsHome;

/// A message on the triggers queue.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Trigger {
    dag_id: DagId,
    run_id: Option<RunId>,
    conf: Option<Json>,
    /// A whole EventBridge event, in place of `conf`. Its id is the same however often it is delivered.
    event: Option<Json>,
}

#[derive(Deserialize)]
struct EventId {
    id: String,
}

impl AwsHome {
    /// A batch comes from one queue.
    pub async fn dispatch(&self, batch: SqsEvent) -> SqsBatchResponse {
        let messages = batch.records;
        let queue = messages.first().and_then(|first| first.event_source_arn.as_deref()).unwrap_or_default();
        let failed = if queue.ends_with("-triggers") {
            let results = join_all(messages.iter().map(|message| self.start_run(message))).await;
            let failures = results
                .into_iter()
                .enumerate()
                .filter_map(|(position, result)| Some((position, result.err()?)));
            failures
                .inspect(|(_, error)| tracing::error!("a run could not be started: {error:#}"))
                .map(|(position, _)| position)
                .collect()
        } else {
            self.engine.dispatch(messages.iter().map(|message| body(message).to_owned()).collect()).await
        };
        self.monitor.flush().await;

        let mut response = SqsBatchResponse::default();
        for position in to_redeliver(failed, messages.len(), queue.ends_with(".fifo")) {
            response.add_failure(messages[position].message_id.clone().unwrap_or_default());
        }
        response
    }

    async fn start_run(&self, message: &SqsMessage) -> Result<()> {
        let (dag_id, run) = match parse(message) {
            Ok(parsed) => parsed,
            Err(error) => {
                return self.set_aside(message, &format!("the message is not a trigger: {error}")).await;
            }
        };
        match self.engine.trigger(&dag_id, run).await {
            // A conflict is this same message, delivered before.
            Ok(_) | Err(Error::Conflict(_)) => Ok(()),
            Err(Error::NotFound(reason) | Error::Invalid(reason)) => self.set_aside(message, &reason).await,
            Err(Error::Machinery(error)) => Err(error),
        }
    }

    /// Trying again would not help, so it is made a dead letter at once.
    async fn set_aside(&self, message: &SqsMessage, reason: &str) -> Result<()> {
        tracing::error!(message_id = message.message_id, "a message started no run: {reason}");
        let sqs = aws_sdk_sqs::Client::new(&self.config);
        let url = sqs.get_queue_url().queue_name(self.stack.part("dead-triggers")).send().await?.queue_url;
        let reason: String = reason.chars().filter(|letter| !letter.is_control()).take(1000).collect();
        let reason = MessageAttributeValue::builder().data_type("String").string_value(reason).build()?;
        let letter = sqs.send_message().set_queue_url(url).message_body(body(message));
        letter.message_attributes("reason", reason).send().await?;
        Ok(())
    }
}

fn body(message: &SqsMessage) -> &str {
    message.body.as_deref().unwrap_or_default()
}

fn parse(message: &SqsMessage) -> Result<(DagId, NewRun)> {
    let Trigger { dag_id, run_id, conf, event } = serde_json::from_str(body(message))?;
    anyhow::ensure!(conf.is_none() || event.is_none(), "it has both `conf` and `event`");
    let source = match &event {
        Some(event) => event.read::<EventId>()?.id,
        None => message.message_id.clone().unwrap_or_default(),
    };
    let run_id = run_id.unwrap_or_else(|| format!("event__{source}").into());
    Ok((
        dag_id,
        NewRun {
            run_id: Some(run_id),
            conf: conf.or(event),
            triggered_by: "rest_api".into(),
            ..NewRun::default()
        },
    ))
}

/// FIFO must be told of the first failure and of all that follow it.
fn to_redeliver(failed: Vec<usize>, count: usize, is_fifo: bool) -> Vec<usize> {
    match failed.first() {
        Some(&first) if is_fifo => (first..count).collect(),
        _ => failed,
    }
}

#[test]
fn on_fifo_all_after_a_failure_are_delivered_again() {
    assert_eq!(to_redeliver(vec![1, 3], 5, true), [1, 2, 3, 4]);
    assert_eq!(to_redeliver(vec![1, 3], 5, false), [1, 3]);
    assert!(to_redeliver(Vec::new(), 5, true).is_empty());
}
