//! The names of a deployed stack's parts.

use std::collections::HashMap;

use anyhow::{Context, Result};
use aws_config::SdkConfig;
use leeward_core::time::Span;

/// What `template.yaml` tells every function in its environment.
#[derive(Clone, Debug, Default)]
pub struct Stack {
    pub name: String,
    pub table: String,
    pub accounts_table: String,
    pub bucket: String,
    pub events_queue: String,
    pub timers_queue: String,
    pub key_secret: String,
    pub password_secret: String,
    pub worker: String,
    pub worker_timeout: Span,
    pub long_task_queue: Option<String>,
    pub task_role: String,
    pub secrets_prefix: Option<String>,
    pub url: String,
}

impl Stack {
    /// The stack that this function is part of, or that `LEEWARD_STACK` attaches it to.
    pub async fn of_this_function(config: &SdkConfig) -> Result<Self> {
        match std::env::var("LEEWARD_STACK") {
            Ok(name) => Self::find(config, &name).await,
            Err(_) => Self::from_variables(&std::env::vars().collect()),
        }
    }

    pub async fn find(config: &SdkConfig, name: &str) -> Result<Self> {
        let region = config.region().context("no AWS region is set: set AWS_REGION, or choose a profile")?;
        let request = aws_sdk_lambda::Client::new(config).get_function_configuration();
        let scheduler = match request.function_name(format!("{name}-scheduler")).send().await {
            Err(error)
                if error.as_service_error().is_some_and(|error| error.is_resource_not_found_exception()) =>
            {
                anyhow::bail!(
                    "there is no stack called {name} in {region}. \
                     Make it with `sam build && sam deploy`, or name another with --stack"
                )
            }
            reply => reply.with_context(|| format!("cannot read the stack {name} in {region}"))?,
        };
        Self::from_variables(&scheduler.environment.and_then(|found| found.variables).unwrap_or_default())
    }

    fn from_variables(variables: &HashMap<String, String>) -> Result<Self> {
        let optional = |name: &str| variables.get(name).filter(|value| !value.is_empty()).cloned();
        let required = |name: &str| optional(name).with_context(|| format!("the stack does not set {name}"));
        Ok(Self {
            name: required("STACK_NAME")?,
            table: required("STACK_TABLE")?,
            accounts_table: required("STACK_ACCOUNTS_TABLE")?,
            bucket: required("STACK_BUCKET")?,
            events_queue: required("STACK_EVENTS_QUEUE")?,
            timers_queue: required("STACK_TIMERS_QUEUE")?,
            key_secret: required("STACK_KEY_SECRET")?,
            password_secret: required("STACK_PASSWORD_SECRET")?,
            worker: required("STACK_WORKER")?,
            worker_timeout: Span::seconds(required("STACK_WORKER_TIMEOUT")?.parse()?),
            long_task_queue: optional("STACK_LONG_TASK_QUEUE"),
            task_role: required("STACK_TASK_ROLE")?,
            secrets_prefix: optional("STACK_SECRETS_PREFIX"),
            url: required("STACK_URL")?,
        })
    }

    /// The name that the template gives a function, queue or rule, such as `worker-large`.
    pub fn part(&self, suffix: &str) -> String {
        format!("{}-{suffix}", self.name)
    }

    /// The SQS queue behind a task's `queue=`.
    pub fn task_queue(&self, queue: &str) -> String {
        self.part(&format!("tasks-{queue}"))
    }

    /// Whether SQS would accept that name.
    pub fn can_have_task_queue(&self, queue: &str) -> bool {
        let name = self.task_queue(queue);
        name.len() <= 80 && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
    }
}
