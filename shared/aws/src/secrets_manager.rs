//! Variables and Connections from Secrets Manager, under the names that Airflow's backend uses.
//! As in Airflow, they come before the stored ones.

use std::sync::Arc;

use anyhow::{Context, Result};
use async_trait::async_trait;
use aws_config::SdkConfig;
use aws_sdk_secretsmanager::Client;
use leeward_engine::runner::Secrets;
use leeward_engine::vault::Connection;
use serde_json::{Map, Value};

/// Other words that Airflow's backend takes for the fields of a Connection.
const SYNONYMS: [(&str, &[&str]); 5] = [
    ("login", &["user", "username", "user_name"]),
    ("password", &["pass", "key"]),
    ("host", &["remote_host", "server"]),
    ("schema", &["database"]),
    ("conn_type", &["conn_id", "connection_type", "engine"]),
];

pub struct SecretsManager {
    client: Client,
    prefix: String,
    stored: Arc<dyn Secrets>,
}

impl SecretsManager {
    pub fn new(config: &SdkConfig, prefix: &str, stored: Arc<dyn Secrets>) -> Self {
        Self { client: Client::new(config), prefix: prefix.to_owned(), stored }
    }

    async fn get(&self, kind: &str, name: &str) -> Result<Option<String>> {
        let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"/_+=.@-".contains(&byte);
        if !name.bytes().all(is_allowed) {
            return Ok(None);
        }
        let id = format!("{}/{kind}/{name}", self.prefix);
        match self
            .client
            .get_secret_value()
            .secret_id(&id)
            .send()
            .await
            .map_err(|error| error.into_service_error())
        {
            Ok(secret) => Ok(secret.secret_string),
            // The second is the answer for a secret that is being deleted.
            Err(error) if error.is_resource_not_found_exception() || error.is_invalid_request_exception() => {
                Ok(None)
            }
            Err(error) => Err(error).with_context(|| format!("cannot read the secret {id}")),
        }
    }
}

fn parse_connection(id: &str, text: &str) -> Result<Connection> {
    let Ok(mut fields) = serde_json::from_str::<Map<String, Value>>(text) else {
        return Ok(Connection::parse(id, text)?);
    };
    for (field, synonyms) in SYNONYMS {
        for synonym in synonyms {
            if let Some(value) = fields.remove(*synonym) {
                fields.entry(field).or_insert(value);
            }
        }
    }
    // The secrets that RDS makes have fields of their own besides.
    fields.retain(|name, _| {
        name == "port" || name == "extra" || SYNONYMS.iter().any(|(field, _)| field == name)
    });
    Ok(Connection::parse(id, &Value::from(fields).to_string())?)
}

#[async_trait]
impl Secrets for SecretsManager {
    async fn variable(&self, key: &str) -> Result<Option<String>> {
        match self.get("variables", key).await? {
            None => self.stored.variable(key).await,
            found => Ok(found),
        }
    }

    async fn connection(&self, id: &str) -> Result<Option<Connection>> {
        match self.get("connections", id).await? {
            None => self.stored.connection(id).await,
            Some(text) => parse_connection(id, &text).map(Some),
        }
    }

    async fn set_variable(&self, key: &str, value: String, description: Option<String>) -> Result<()> {
        self.stored.set_variable(key, value, description).await
    }

    async fn delete_variable(&self, key: &str) -> Result<()> {
        self.stored.delete_variable(key).await
    }
}
