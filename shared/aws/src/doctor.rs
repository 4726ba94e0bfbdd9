//! Checks a deployed stack from outside.

use anyhow::{Context, Result, ensure};
use aws_config::SdkConfig;
use aws_sdk_eventbridge::types::RuleState;
use aws_sdk_sqs::types::QueueAttributeName;
use serde::Serialize;

use crate::Stack;
use crate::deploy::Status;
use crate::request::{Request, WorkerClient};

/// Each has a dead-letter queue, whose name has `dead-` in front.
const QUEUES: [&str; 3] = ["events.fifo", "timers", "triggers"];

#[derive(Serialize)]
pub struct Finding {
    pub check: &'static str,
    pub ok: bool,
    pub detail: String,
}

pub struct Doctor<'a> {
    config: &'a SdkConfig,
    stack: &'a Stack,
    lambda: aws_sdk_lambda::Client,
    sqs: aws_sdk_sqs::Client,
}

impl<'a> Doctor<'a> {
    pub fn new(config: &'a SdkConfig, stack: &'a Stack) -> Self {
        Self {
            config,
            stack,
            lambda: aws_sdk_lambda::Client::new(config),
            sqs: aws_sdk_sqs::Client::new(config),
        }
    }

    pub async fn examine(&self) -> Vec<Finding> {
        let (status, rule, mappings, dead_letters) = tokio::join!(
            async { WorkerClient::new(self.config, self.stack).call::<Status>(&Request::Status).await },
            self.rule(),
            self.mappings(),
            self.dead_letters(),
        );
        let mut results = vec![("rule", rule), ("queues", mappings), ("dead letters", dead_letters)];
        match status {
            Ok(status) => results.extend([
                ("version", version(&status)),
                ("scheduler", scheduler(&status)),
                ("deploy", deploy(&status)),
                ("quota", self.quota(&status).await),
            ]),
            Err(error) => results.push(("worker", Err(error))),
        }
        let finding = |(check, result): (_, Result<String>)| Finding {
            check,
            ok: result.is_ok(),
            detail: result.unwrap_or_else(|error| format!("{error:#}")),
        };
        results.into_iter().map(finding).collect()
    }

    async fn rule(&self) -> Result<String> {
        let name = self.stack.part("tick");
        let rule = aws_sdk_eventbridge::Client::new(self.config).describe_rule().name(&name).send().await?;
        ensure!(
            rule.state != Some(RuleState::Disabled),
            "{name} is disabled, so nothing is scheduled. Enable it with `aws events enable-rule --name {name}`"
        );
        Ok(format!("{name} is enabled"))
    }

    async fn mappings(&self) -> Result<String> {
        let listing = self.lambda.list_event_source_mappings().function_name(self.stack.part("dispatcher"));
        let mappings = listing.send().await?.event_source_mappings.unwrap_or_default();
        for queue in QUEUES.map(|queue| self.stack.part(queue)) {
            let mapping = mappings
                .iter()
                .find(|found| found.event_source_arn().is_some_and(|arn| arn.ends_with(&queue)));
            let state = mapping.and_then(|mapping| mapping.state()).unwrap_or("missing");
            ensure!(state == "Enabled", "the dispatcher does not read {queue}: its mapping is {state}");
        }
        Ok("the dispatcher reads all of them".into())
    }

    async fn dead_letters(&self) -> Result<String> {
        let mut found = Vec::new();
        for queue in QUEUES {
            if let count @ 1.. = self.count_dead(queue).await? {
                found.push(format!("{count} in {}", self.stack.part(&format!("dead-{queue}"))));
            }
        }
        ensure!(
            found.is_empty(),
            "{}. Once the cause is mended, run `leeward doctor --redrive`",
            found.join(", ")
        );
        Ok("none".into())
    }

    async fn quota(&self, status: &Status) -> Result<String> {
        let quota = concurrency(self.config).await?;
        if let Some(slots) = slots_for(quota) {
            ensure!(
                status.default_pool_slots.is_some_and(|set| set < quota),
                "only {quota} functions may run at once, and workers could take them all. \
                 Ask AWS for more, or run `leeward pools set default_pool {slots}`"
            );
        }
        Ok(format!("{quota} functions may run at once"))
    }

    /// Sends the dead letters back to their queues, and gives their number.
    pub async fn redrive(&self) -> Result<usize> {
        let mut total = 0;
        for queue in QUEUES {
            if let count @ 1.. = self.count_dead(queue).await? {
                let source = self.attribute(&format!("dead-{queue}"), QueueAttributeName::QueueArn).await?;
                let destination = self.attribute(queue, QueueAttributeName::QueueArn).await?;
                self.sqs
                    .start_message_move_task()
                    .source_arn(source)
                    .destination_arn(destination)
                    .send()
                    .await?;
                total += count;
            }
        }
        Ok(total)
    }

    async fn count_dead(&self, queue: &str) -> Result<usize> {
        Ok(self
            .attribute(&format!("dead-{queue}"), QueueAttributeName::ApproximateNumberOfMessages)
            .await?
            .parse()?)
    }

    async fn attribute(&self, queue: &str, name: QueueAttributeName) -> Result<String> {
        let url = self.sqs.get_queue_url().queue_name(self.stack.part(queue)).send().await?.queue_url;
        let reply =
            self.sqs.get_queue_attributes().set_queue_url(url).attribute_names(name.clone()).send().await?;
        reply
            .attributes
            .and_then(|mut found| found.remove(&name))
            .with_context(|| format!("SQS gave no {name}"))
    }
}

pub fn version(status: &Status) -> Result<String> {
    let (theirs, ours) = (&status.version, env!("CARGO_PKG_VERSION"));
    ensure!(
        theirs == ours,
        "the stack is {theirs} and this command is {ours}. Run `sam build && sam deploy`"
    );
    Ok(ours.into())
}

fn scheduler(status: &Status) -> Result<String> {
    let last = status.last_tick.context("it has not run yet. On a new stack, wait a minute")?;
    let silence = (chrono::Utc::now() - last).num_seconds();
    ensure!(silence < 300, "it has not run since {last}: see its errors in CloudWatch Logs");
    Ok(format!("it ran {silence} s ago"))
}

fn deploy(status: &Status) -> Result<String> {
    Ok(status.current.as_ref().context("no project has been deployed. Run `leeward deploy`")?.code.clone())
}

/// How many functions the account may run at once, besides those that have reserved some.
pub async fn concurrency(config: &SdkConfig) -> Result<u32> {
    let settings = aws_sdk_lambda::Client::new(config).get_account_settings().send().await;
    let limits =
        settings.context("cannot read the account's Lambda quota")?.account_limit.context("no limits")?;
    Ok(limits.unreserved_concurrent_executions.unwrap_or(limits.concurrent_executions).try_into()?)
}

/// The size of `default_pool` that leaves the other functions room. The usual quota of 1,000 needs no
/// limit, which would cost every task a request to the pool.
pub fn slots_for(quota: u32) -> Option<u32> {
    (quota < 1000).then(|| quota.saturating_sub((quota / 5).max(5)).max(1))
}

#[test]
fn a_small_quota_leaves_room_for_the_engine() {
    assert_eq!([3, 10, 100, 1000].map(slots_for), [Some(1), Some(5), Some(80), None]);
}
