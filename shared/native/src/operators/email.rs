//! Sends an email, by SMTP or through SES.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use leeward_core::model::Flavor;
use leeward_engine::runner::Job;
use leeward_engine::vault::Connection;
use lettre::message::header::{ContentType, HeaderName, HeaderValue};
use lettre::message::{Attachment, Mailbox, Mailboxes, MultiPart, SinglePart};
use lettre::transport::smtp::authentication::Credentials;
use lettre::transport::smtp::client::{Tls, TlsParameters};
use lettre::{AsyncSmtpTransport, AsyncTransport, Message, Tokio1Executor};
use serde::Deserialize;
use serde_json::Value;

use super::{OneOrMany, aws, extra_of, is_on, say};
use crate::Workplace;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Arguments {
    to: OneOrMany<String>,
    cc: OneOrMany<String>,
    bcc: OneOrMany<String>,
    from_email: Option<String>,
    subject: String,
    html_content: String,
    files: OneOrMany<PathBuf>,
    custom_headers: BTreeMap<String, String>,
    mime_subtype: Option<String>,
    mime_charset: Option<String>,
    conn_id: Option<String>,
}

impl Arguments {
    pub fn plain(to: Vec<String>, subject: String, html_content: String) -> Self {
        Self { to: OneOrMany::Many(to), subject, html_content, ..Self::default() }
    }
}

pub async fn send(arguments: Arguments, job: &Job, place: &Workplace) -> Result<()> {
    let named = arguments.conn_id.as_deref().or(place.setting("email", "email_conn_id"));
    let id = named.unwrap_or("smtp_default");
    let connection = job.host.secrets().connection(id).await?;
    let backend = place.setting("email", "email_backend").unwrap_or("smtp");
    let by_ses = match connection.as_ref().and_then(|connection| connection.conn_type.as_deref()) {
        Some("aws") => true,
        Some("smtp") => false,
        _ => id == "aws_default" || backend == "ses" || backend.contains(".amazon."),
    };
    if !by_ses && connection.is_none() {
        ensure!(id == "smtp_default", "there is no Connection '{id}'");
        ensure!(backend.contains("smtp"), "[email] email_backend must be SMTP or SES, not {backend}");
    }
    let connection = connection.unwrap_or_default();
    let extra = extra_of(&connection)?;
    let sender = (arguments.from_email.as_deref())
        .or(extra.get("from_email").and_then(Value::as_str))
        .or(place.setting("smtp", "smtp_mail_from").filter(|_| !by_ses))
        .or(place.setting("email", "from_email"))
        .unwrap_or("airflow@example.com");
    let message = compose(&arguments, sender, place)?;
    let recipients: Vec<String> = message.envelope().to().iter().map(ToString::to_string).collect();
    let sent = format!("Sent an email to {}", recipients.join(", "));
    if by_ses {
        let account = aws::account("SES", Some(id).filter(|&id| id != "smtp_default"), job, place).await?;
        place.cloud()?.send_email(&account, recipients, message.formatted()).await?;
    } else {
        let server = Server::choose(&connection, job.graph.def.airflow, place)?;
        let failure =
            |error| anyhow!("cannot send the email through {}:{}: {error}", server.host, server.port);
        server.transport(&connection, place)?.send(message).await.map_err(failure)?;
    }
    say(job, &sent).await;
    Ok(())
}

fn compose(arguments: &Arguments, sender: &str, place: &Workplace) -> Result<Message> {
    let charset = arguments.mime_charset.as_deref().unwrap_or("utf-8").to_lowercase().replace(['-', '_'], "");
    ensure!(["utf8", "usascii", "ascii"].contains(&&*charset), "emails are sent in UTF-8, not {charset}");
    let sender = sender.parse().with_context(|| format!("the sender {sender:?} is not an email address"))?;
    let mut builder = Message::builder().from(sender).subject(one_line(&arguments.subject)).message_id(None);
    builder = mailboxes(&arguments.to)?.into_iter().fold(builder, |builder, to| builder.to(to));
    builder = mailboxes(&arguments.cc)?.into_iter().fold(builder, |builder, to| builder.cc(to));
    builder = mailboxes(&arguments.bcc)?.into_iter().fold(builder, |builder, to| builder.bcc(to));
    for (name, value) in &arguments.custom_headers {
        let valid = name.chars().all(|letter| letter.is_ascii_graphic());
        let header = HeaderName::new_from_ascii(name.clone()).ok().filter(|_| valid);
        let header = header.with_context(|| format!("{name:?} cannot be the name of a header"))?;
        builder = builder.raw_header(HeaderValue::new(header, one_line(value)));
    }
    let parts = match arguments.mime_subtype.as_deref().unwrap_or("mixed") {
        "mixed" => MultiPart::mixed(),
        "alternative" => MultiPart::alternative(),
        "related" => MultiPart::related(),
        other => bail!("mime_subtype must be mixed, alternative or related, not {other:?}"),
    };
    let mut parts = parts.singlepart(SinglePart::html(arguments.html_content.clone()));
    for file in arguments.files.iter() {
        let content = std::fs::read(place.root.join(file));
        let content = content.with_context(|| format!("cannot attach {}", file.display()))?;
        let name = one_line(&file.file_name().unwrap_or_default().to_string_lossy());
        let attachment = match arguments.html_content.contains(&format!("cid:{name}")) {
            true => Attachment::new_inline_with_name(name.clone(), name),
            false => Attachment::new(name),
        };
        parts = parts.singlepart(attachment.body(content, ContentType::parse("application/octet-stream")?));
    }
    builder.multipart(parts).context("cannot compose the email")
}

fn one_line(text: &str) -> String {
    text.trim().replace("\r\n", " ").replace(['\r', '\n'], " ")
}

fn mailboxes(lists: &[String]) -> Result<Vec<Mailbox>> {
    let mut all = Vec::new();
    for list in lists.iter().flat_map(|list| list.split(';')) {
        let list = list.trim().trim_end_matches(',');
        if !list.is_empty() {
            all.extend(
                list.parse::<Mailboxes>()
                    .ok()
                    .with_context(|| format!("{list:?} is not an email address"))?,
            );
        }
    }
    Ok(all)
}

struct Server {
    host: String,
    port: u16,
    implicit_tls: bool,
    starttls: bool,
    verify: bool,
    timeout: Option<f64>,
}

impl Server {
    /// Airflow 2 takes the server from its settings, and Airflow 3 from the Connection. Either does here.
    fn choose(connection: &Connection, flavor: Flavor, place: &Workplace) -> Result<Self> {
        let configured = place.setting("smtp", "smtp_host");
        let host = connection.host.as_deref().filter(|host| !host.is_empty());
        let Some(host) = host.filter(|_| flavor == Flavor::V3 || configured.is_none()) else {
            return Ok(Self {
                host: configured.unwrap_or("localhost").into(),
                port: place
                    .setting("smtp", "smtp_port")
                    .unwrap_or("25")
                    .parse()
                    .context("[smtp] smtp_port")?,
                implicit_tls: place.switch("smtp", "smtp_ssl", false)?,
                starttls: place.switch("smtp", "smtp_starttls", true)?,
                verify: place.setting("email", "ssl_context") != Some("none"),
                timeout: place.setting("smtp", "smtp_timeout").and_then(|seconds| seconds.parse().ok()),
            });
        };
        let extra = extra_of(connection)?;
        let auth_type = extra.get("auth_type").and_then(Value::as_str).unwrap_or("basic");
        ensure!(auth_type == "basic", "auth_type {auth_type:?} needs the SMTP provider's own EmailOperator");
        let starttls = !is_on(extra.get("disable_tls"));
        // These two ports never speak TLS from the first byte, whatever the Connection leaves unsaid.
        let upgrades = starttls && matches!(connection.port, Some(25 | 587));
        let implicit_tls = !is_on(extra.get("disable_ssl")) && !upgrades;
        let port = connection.port.unwrap_or(if implicit_tls { 465 } else { 25 });
        let seconds = |value: &Value| value.as_f64().or_else(|| value.as_str()?.parse().ok());
        Ok(Self {
            host: host.into(),
            port: port.try_into().context("the Connection's port")?,
            implicit_tls,
            starttls,
            verify: extra.get("ssl_context").and_then(Value::as_str) != Some("none"),
            timeout: extra.get("timeout").and_then(seconds),
        })
    }

    fn transport(
        &self,
        connection: &Connection,
        place: &Workplace,
    ) -> Result<AsyncSmtpTransport<Tokio1Executor>> {
        let parameters =
            || TlsParameters::builder(self.host.clone()).dangerous_accept_invalid_certs(!self.verify).build();
        let tls = match (self.implicit_tls, self.starttls) {
            (true, _) => Tls::Wrapper(parameters()?),
            (false, true) => Tls::Required(parameters()?),
            (false, false) => Tls::None,
        };
        let timeout =
            Duration::try_from_secs_f64(self.timeout.unwrap_or(30.0)).context("the SMTP timeout")?;
        let mut builder = AsyncSmtpTransport::<Tokio1Executor>::builder_dangerous(&self.host)
            .port(self.port)
            .tls(tls)
            .timeout(Some(timeout));
        let login = (connection.login.as_deref().zip(connection.password.as_deref()))
            .or(place.setting("smtp", "smtp_user").zip(place.setting("smtp", "smtp_password")));
        if let Some((user, password)) = login.filter(|(user, _)| !user.is_empty()) {
            builder = builder.credentials(Credentials::new(user.into(), password.into()));
        }
        Ok(builder.build())
    }
}
