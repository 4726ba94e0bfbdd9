//! Sends an email, by SMTP or through SES.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use leeward_engine::runner::Job;
use lettre::message::header::{ContentType, HeaderName, HeaderValue};
use lettre::message::{Attachment, Mailbox, Mailboxes, MultiPart, SinglePart};
use lettre::{Address, Message};
use serde::Deserialize;
use serde_json::Value;

use super::smtp::Server;
use super::{OneOrMany, aws, extra_of, say};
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
    let texts = |addresses: &[Address]| addresses.iter().map(Address::to_string).collect::<Vec<_>>();
    let reached = if by_ses {
        let account = aws::account("SES", Some(id).filter(|&id| id != "smtp_default"), job, place).await?;
        let everyone = texts(message.envelope().to());
        place.cloud()?.send_email(&account, everyone.clone(), message.formatted()).await?;
        everyone
    } else {
        let server = Server::choose(&connection, job.graph.def.airflow, place)?;
        texts(&server.send(&message, &connection, job, place).await?)
    };
    say(job, &format!("Sent an email to {}", reached.join(", "))).await;
    Ok(())
}

fn compose(arguments: &Arguments, sender: &str, place: &Workplace) -> Result<Message> {
    let charset = arguments.mime_charset.as_deref().unwrap_or("utf-8");
    let is_utf8 = ["utf8", "usascii", "ascii"].contains(&&*charset.to_lowercase().replace(['-', '_'], ""));
    ensure!(is_utf8, "emails are sent in UTF-8, not {charset}: leave mime_charset out");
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
            let advice = if list.starts_with('[') { "; give a list in a template `| join(',')`" } else { "" };
            let parsed = list.parse::<Mailboxes>().ok();
            all.extend(parsed.with_context(|| format!("{list:?} is not an email address{advice}"))?);
        }
    }
    Ok(all)
}
