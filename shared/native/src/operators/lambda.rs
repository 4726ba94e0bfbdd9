//! Invokes a Lambda function.

use anyhow::{Result, bail, ensure};
use leeward_core::json::Json;
use leeward_engine::runner::RawReport;
use serde::Deserialize;
use serde_json::Value;

use super::{Turn, aws, json_body, json_or_text, say, success};
use crate::cloud::Invocation;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Arguments {
    function_name: String,
    payload: Option<Json>,
    qualifier: Option<String>,
    invocation_type: Option<String>,
    log_type: Option<String>,
    client_context: Option<String>,
    aws_conn_id: Option<String>,
    region_name: Option<String>,
}

pub async fn invoke(arguments: Arguments, turn: &Turn<'_>) -> Result<RawReport> {
    let Turn { job, place, short, .. } = *turn;
    let function = arguments.function_name;
    let kind = arguments.invocation_type.unwrap_or_else(|| "RequestResponse".into());
    ensure!(
        ["RequestResponse", "Event", "DryRun"].contains(&&*kind),
        "invocation_type must be RequestResponse, Event or DryRun, not {kind:?}"
    );
    let payload = arguments.payload.map(|payload| match payload.read::<String>() {
        Ok(text) if !short => text,
        _ => json_body(&payload),
    });
    let mut account = aws::account("LAMBDA", arguments.aws_conn_id.as_deref(), job, place).await?;
    let region_in_arn = function.strip_prefix("arn:").and_then(|arn| arn.split(':').nth(2)).map(String::from);
    account.region = arguments.region_name.or(region_in_arn).or(account.region);
    say(job, &format!("Invoking {function} ({kind})")).await;
    let invocation = Invocation {
        function: function.clone(),
        qualifier: arguments.qualifier,
        log_tail: kind == "RequestResponse" && arguments.log_type.as_deref() != Some("None"),
        kind,
        client_context: arguments.client_context,
        payload: payload.map(String::into_bytes),
    };
    let invoked = place.cloud()?.invoke(&account, invocation).await?;
    if let Some(tail) = &invoked.log_tail {
        say(job, &format!("The end of the function's log:\n{}", String::from_utf8_lossy(tail).trim_end()))
            .await;
    }
    let reply = String::from_utf8_lossy(&invoked.payload);
    if let Some(error) = invoked.function_error {
        say(job, &reply).await;
        let details: Value = serde_json::from_str(&reply).unwrap_or_default();
        let message = details["errorMessage"].as_str().unwrap_or("see the log");
        bail!("{function} failed with {}: {message}", details["errorType"].as_str().unwrap_or(&error));
    }
    if str::from_utf8(&invoked.payload).is_err() {
        say(job, "The function's reply is not UTF-8, so the task has no result").await;
        return Ok(success(Json::default()));
    }
    Ok(success(match short {
        true if reply.is_empty() => Json::default(),
        true => json_or_text(&reply),
        false => Json::of(&reply),
    }))
}
