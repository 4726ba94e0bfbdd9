//! Which AWS account a task acts in.

use anyhow::{Result, bail};
use leeward_engine::runner::Job;
use serde_json::Value;

use super::extra_of;
use crate::Workplace;
use crate::cloud::{Account, Keys};

const DEFAULT_CONNECTION: &str = "aws_default";

/// From the Connection, then from the task's environment, which may hold more than the worker's own.
pub async fn account(
    service: &str,
    connection_id: Option<&str>,
    job: &Job,
    place: &Workplace,
) -> Result<Account> {
    let id = connection_id.unwrap_or(DEFAULT_CONNECTION);
    let connection = match job.host.secrets().connection(id).await? {
        Some(connection) => connection,
        None if id == DEFAULT_CONNECTION => Default::default(),
        None => bail!("there is no Connection '{id}'"),
    };
    let extra = extra_of(&connection)?;
    let field = |name: &str| extra.get(name).and_then(Value::as_str).map(String::from);
    let variable = |name: &str| place.environment.get(name).filter(|value| !value.is_empty()).cloned();
    if field("assume_role_method").is_some_and(|method| method != "assume_role") {
        bail!(
            "Connection '{id}' has an assume_role_method that only the Amazon provider's operators support"
        );
    }
    let keys = |id: Option<String>, secret: Option<String>, session_token| {
        Some(Keys { id: id.filter(|id| !id.is_empty())?, secret: secret?, session_token })
    };
    let token = field("aws_session_token");
    let own_keys = keys(connection.login, connection.password, token.clone())
        .or_else(|| keys(field("aws_access_key_id"), field("aws_secret_access_key"), token));
    let inherited_keys =
        keys(variable("AWS_ACCESS_KEY_ID"), variable("AWS_SECRET_ACCESS_KEY"), variable("AWS_SESSION_TOKEN"));
    let external_id = extra.get("assume_role_kwargs").and_then(|options| options["ExternalId"].as_str());
    Ok(Account {
        region: field("region_name").or_else(|| variable("AWS_REGION").or(variable("AWS_DEFAULT_REGION"))),
        endpoint_url: field("endpoint_url")
            .or_else(|| variable(&format!("AWS_ENDPOINT_URL_{service}")).or(variable("AWS_ENDPOINT_URL"))),
        keys: own_keys.or(inherited_keys.filter(|_| field("profile_name").is_none())),
        profile: field("profile_name").or_else(|| variable("AWS_PROFILE")),
        role_arn: field("role_arn"),
        external_id: external_id.map(String::from),
    })
}
