//! Makes an HTTP request, once or as a sensor.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use indexmap::IndexMap;
use leeward_core::json::Json;
use leeward_engine::runner::RawReport;
use leeward_engine::vault::Connection;
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Method, RequestBuilder, Url};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{Turn, extra_of, http_client, is_on, json_body, json_or_text, say, success};
use crate::suggest;
use crate::template::{Mode, Response, Scene};

/// The keys of a Connection's extra that are options. All its others are headers.
const OPTIONS: [&str; 7] =
    ["timeout", "verify", "verify_ssl", "allow_redirects", "check_response", "stream", "max_redirects"];
const PYTHON_ONLY_OPTIONS: [&str; 5] = ["cert", "proxies", "proxy", "trust_env", "srv_lookup"];

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Arguments {
    url: Option<String>,
    http_conn_id: Option<String>,
    endpoint: String,
    method: Option<String>,
    headers: IndexMap<String, String>,
    #[serde(alias = "request_params")]
    data: Option<Json>,
    json: Option<Json>,
    extra_options: Map<String, Value>,
    check: Option<Json>,
    log_response: bool,
    response_error_codes_allowlist: Option<Vec<String>>,
}

pub async fn call(arguments: Arguments, turn: &Turn<'_>) -> Result<RawReport> {
    let only_reads = arguments.url.is_some() && arguments.data.is_none() && arguments.json.is_none();
    let (response, refused) = request(&arguments, if only_reads { "GET" } else { "POST" }, turn).await?;
    if arguments.log_response || refused {
        say(turn.job, &response.text).await;
    }
    ensure!(!refused, "the server answered {}{}", response.status, unasked_check(&arguments));
    ensure!(passes(&arguments, &response, turn).await?, "the response did not pass its check");
    if turn.short && response.is_binary {
        say(turn.job, "The response is not text in its encoding, so the task has no result").await;
        return Ok(success(Json::default()));
    }
    let is_json =
        response.headers.iter().any(|(name, value)| name == "content-type" && value.contains("json"));
    Ok(success(if turn.short && is_json { json_or_text(&response.text) } else { Json::of(&response.text) }))
}

pub async fn poke(arguments: Arguments, turn: &Turn<'_>) -> Result<bool> {
    let (response, refused) = request(&arguments, "GET", turn).await?;
    if !refused {
        return passes(&arguments, &response, turn).await;
    }
    let status = response.status.to_string();
    let advice = unasked_check(&arguments);
    let not_yet = arguments.response_error_codes_allowlist.unwrap_or(vec!["404".into()]);
    ensure!(not_yet.iter().any(|code| status.starts_with(code)), "the server answered {status}{advice}");
    Ok(false)
}

fn unasked_check(arguments: &Arguments) -> &'static str {
    let reads_status = arguments.check.as_ref().is_some_and(|check| check.text().contains("status_code"));
    if reads_status { ". To let the check decide, set `extra_options: {check_response: false}`" } else { "" }
}

async fn passes(arguments: &Arguments, response: &Arc<Response>, turn: &Turn<'_>) -> Result<bool> {
    let Some(check) = &arguments.check else { return Ok(true) };
    let scene = Scene { response: Some(response.clone()), ..turn.scene.clone() };
    Ok(scene.render(check, Mode::Truth).await.context("cannot evaluate the check")?.read()?)
}

/// Also says whether the status counts as a failure.
async fn request(
    arguments: &Arguments,
    usual_method: &str,
    turn: &Turn<'_>,
) -> Result<(Arc<Response>, bool)> {
    let connection = match (arguments.http_conn_id.as_deref(), &arguments.url) {
        (None, Some(_)) => Connection::default(),
        (id, _) => {
            let id = id.unwrap_or("http_default");
            turn.job
                .host
                .secrets()
                .connection(id)
                .await?
                .with_context(|| format!("there is no Connection '{id}'"))?
        }
    };
    let (mut options, extra_headers): (Map<_, _>, Map<_, _>) = extra_of(&connection)?
        .into_iter()
        .partition(|(name, _)| OPTIONS.contains(&&**name) || PYTHON_ONLY_OPTIONS.contains(&&**name));
    options.extend(arguments.extra_options.clone());
    options.retain(|_, value| !value.is_null());
    if let Some(name) = options.keys().find(|name| !OPTIONS.contains(&name.as_str())) {
        let advice = match suggest::nearest(name, OPTIONS) {
            Some(meant) => format!("did you mean '{meant}'?"),
            None => "call the HTTP provider's hook from Python".into(),
        };
        bail!("the HTTP option '{name}' is not supported here; {advice}");
    }
    let method = arguments.method.as_deref().unwrap_or(usual_method).to_uppercase();
    let method: Method = method.parse().ok().with_context(|| format!("{method:?} is not an HTTP method"))?;
    let url = address(arguments, &connection)?;
    // A query or a login may hold a secret, so neither is shown.
    let shown = format!("{method} {}{}", url.origin().ascii_serialization(), url.path());

    let mut headers = HeaderMap::new();
    let inherited = extra_headers.iter().map(|(name, value)| (name, plain_text(value)));
    for (name, value) in inherited.chain(arguments.headers.iter().map(|(name, value)| (name, value.clone())))
    {
        let pair = name.parse::<HeaderName>().ok().zip(HeaderValue::from_str(value.trim()).ok());
        let (name, value) =
            pair.with_context(|| format!("the header {name:?} has a character that HTTP forbids"))?;
        headers.insert(name, value);
    }
    let sends_json = headers
        .get(CONTENT_TYPE)
        .and_then(|kind| kind.to_str().ok())
        .is_some_and(|kind| kind.contains("json"));
    // In Airflow's class the Connection's login wins.
    let has_own_login = turn.short && arguments.headers.keys().any(|name| AUTHORIZATION == name.as_str());
    let login = connection.login.filter(|login| !login.is_empty() && !has_own_login);
    if login.is_some() {
        headers.remove(AUTHORIZATION);
    }
    let client = http_client::client(verifies(&options)?)?;
    let mut builder =
        with_data(client.request(method.clone(), url), &method, arguments, sends_json)?.headers(headers);
    if let Some(login) = login {
        builder = builder.basic_auth(login, connection.password);
    }
    if let Some(seconds) = options.get("timeout") {
        let limit =
            crate::times::span(&plain_text(seconds)).context("the HTTP timeout must be a length of time")?;
        builder = builder.timeout(limit.as_duration());
    }
    let request = builder.build().map_err(http_client::without_url)?;
    let response = http_client::send(&client, request, most_redirects(&options)).await;
    let response = response.with_context(|| shown.clone())?;
    say(turn.job, &format!("{shown} answered {}", response.status)).await;
    let refused =
        response.status >= 400 && options.get("check_response").is_none_or(|check| is_on(Some(check)));
    Ok((Arc::new(response), refused))
}

fn address(arguments: &Arguments, connection: &Connection) -> Result<Url> {
    let host = connection.host.as_deref().unwrap_or_default();
    let scheme = connection.schema.as_deref().filter(|scheme| !scheme.is_empty()).unwrap_or("http");
    let own = if host.contains("://") { host.into() } else { format!("{scheme}://{host}") };
    // The host may have a path, before which the port belongs.
    let path_at = own.match_indices('/').nth(2).map_or(own.len(), |(at, _)| at);
    let own =
        connection.port.map_or(own.clone(), |port| format!("{}:{port}{}", &own[..path_at], &own[path_at..]));

    let (base, endpoint) = (arguments.url.as_ref().unwrap_or(&own), &arguments.endpoint);
    let scheme = base.trim_start().split_once("://").map(|(scheme, _)| scheme.to_lowercase());
    ensure!(
        matches!(scheme.as_deref(), Some("http" | "https")),
        "the address must begin with http:// or https://"
    );
    let joined = endpoint.is_empty() || endpoint.starts_with('/') || base.ends_with('/');
    let url = Url::parse(&format!("{base}{}{endpoint}", if joined { "" } else { "/" }))
        .context("the address is not a valid URL")?;
    ensure!(
        host.is_empty() || Url::parse(&own).is_ok_and(|own| own.origin() == url.origin()),
        "{} is not the server of the Connection '{}', whose login and headers would go to it: \
         give url or http_conn_id, not both",
        url.origin().ascii_serialization(),
        connection.conn_id
    );
    Ok(url)
}

fn plain_text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Bool(truth) => if *truth { "True" } else { "False" }.into(),
        other => other.to_string(),
    }
}

fn with_data(
    mut builder: RequestBuilder,
    method: &Method,
    arguments: &Arguments,
    sends_json: bool,
) -> Result<RequestBuilder> {
    let in_query = matches!(*method, Method::GET | Method::HEAD);
    if let Some(json) = &arguments.json {
        ensure!(in_query || arguments.data.is_none(), "give json or data as the body, not both");
        builder = builder.header(CONTENT_TYPE, "application/json").body(json_body(json));
    }
    let Some(data) = &arguments.data else { return Ok(builder) };
    let pairs: Vec<(String, String)> = match data.read()? {
        Value::String(text) if in_query => {
            url::form_urlencoded::parse(text.as_bytes()).into_owned().collect()
        }
        Value::String(text) => return Ok(builder.body(text)),
        _ if sends_json && !in_query => return Ok(builder.body(data.text().to_owned())),
        Value::Object(fields) => {
            let values = |value: &Value| value.as_array().cloned().unwrap_or_else(|| vec![value.clone()]);
            let each = fields
                .iter()
                .flat_map(|(name, value)| values(value).into_iter().map(move |value| (name, value)));
            each.filter(|(_, value)| !value.is_null())
                .map(|(name, value)| (name.clone(), plain_text(&value)))
                .collect()
        }
        _ => bail!("data must be text or a map; use json for anything else"),
    };
    Ok(if in_query { builder.query(&pairs) } else { builder.form(&pairs) })
}

fn verifies(options: &Map<String, Value>) -> Result<bool> {
    let verify = options.get("verify").or(options.get("verify_ssl"));
    let names_bundle = verify.and_then(Value::as_str).is_some_and(|text| text.contains(['/', '.']));
    ensure!(
        !names_bundle,
        "verify cannot name a file here: add the certificate to the system's, or set SSL_CERT_FILE"
    );
    Ok(verify.is_none() || is_on(verify))
}

fn most_redirects(options: &Map<String, Value>) -> usize {
    let most = options.get("max_redirects").and_then(|most| plain_text(most).parse().ok()).unwrap_or(30);
    if options.get("allow_redirects").is_none_or(|allow| is_on(Some(allow))) { most } else { 0 }
}
