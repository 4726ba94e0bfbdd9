//! Finds the SMTP server, and hands it a message.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use leeward_core::model::Flavor;
use leeward_engine::runner::Job;
use leeward_engine::vault::Connection;
use lettre::address::Envelope;
use lettre::transport::smtp::authentication::Credentials;
use lettre::transport::smtp::client::{Tls, TlsParameters};
use lettre::transport::smtp::response::Category;
use lettre::{Address, AsyncSmtpTransport, AsyncTransport, Message, Tokio1Executor};
use serde_json::Value;

use super::{extra_of, is_on, say};
use crate::Workplace;

pub struct Server {
    host: String,
    port: u16,
    implicit_tls: bool,
    starttls: bool,
    verify: bool,
    timeout: Option<f64>,
}

impl Server {
    /// Airflow 2 takes the server from its settings, and Airflow 3 from the Connection. Either does here.
    pub fn choose(connection: &Connection, flavor: Flavor, place: &Workplace) -> Result<Self> {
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

    /// Gives those who took it. As in Airflow, it fails only if nobody did.
    pub async fn send(
        &self,
        message: &Message,
        connection: &Connection,
        job: &Job,
        place: &Workplace,
    ) -> Result<Vec<Address>> {
        let (transport, content) = (self.transport(connection, place)?, message.formatted());
        let (everyone, mut reached) = (message.envelope(), Vec::new());
        let Err(error) = transport.send_raw(everyone, &content).await else {
            return Ok(everyone.to().into());
        };
        // A refusal does not say whom it is about, so each is tried alone. Codes x3y are about signing in.
        if everyone.to().len() > 1
            && error.status().is_some_and(|code| code.category != Category::Unspecified3)
        {
            for address in everyone.to() {
                let alone = Envelope::new(everyone.from().cloned(), vec![address.clone()])?;
                match transport.send_raw(&alone, &content).await {
                    Ok(_) => reached.push(address.clone()),
                    Err(error) => say(job, &format!("The email did not reach {address}: {error}")).await,
                }
            }
        }
        ensure!(!reached.is_empty(), "cannot send the email through {}:{}: {error}", self.host, self.port);
        Ok(reached)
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
