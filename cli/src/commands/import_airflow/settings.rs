//! Copies pools, Connections and Variables, and names the secrets that Airflow's API holds back.

use anyhow::Result;
use leeward_core::pool::DEFAULT_POOL;
use leeward_engine::vault::masking::MASK;
use serde_json::Value;

use super::Import;
use crate::commands::{set_variable, text};

/// Airflow's `default_pool` has this many slots when nobody has chosen.
const UNCHOSEN_SLOTS: i64 = 128;
const CONNECTION_FIELDS: [&str; 7] =
    ["connection_id", "conn_type", "description", "host", "login", "schema", "port"];

/// Takes the masked values out of a JSON document, and gives their names.
fn unmask(value: &mut Value, name: &str, hidden: &mut Vec<String>) {
    match value {
        Value::Object(fields) => fields.iter_mut().for_each(|(name, value)| unmask(value, name, hidden)),
        Value::Array(items) => items.iter_mut().for_each(|item| unmask(item, name, hidden)),
        Value::String(text) if text.contains(MASK) => {
            hidden.push(name.to_owned());
            *value = Value::Null;
        }
        _ => {}
    }
}

impl Import<'_> {
    pub(super) async fn pools(&mut self) -> Result<()> {
        for pool in self.airflow.list(&["pools"], "pools", &[]).await? {
            let name = text(&pool, "name");
            let here = self.leeward.get(&["pools", name]).find().await?;
            let request = match here {
                Some(_) if name == DEFAULT_POOL && pool["slots"] == UNCHOSEN_SLOTS => continue,
                Some(here) if name == DEFAULT_POOL && here["slots"] == -1 => {
                    self.leeward.patch(&["pools", name]).query("update_mask", "slots")
                }
                Some(_) => {
                    self.note("pool", name, "already here");
                    continue;
                }
                None => self
                    .leeward
                    .post(&["pools"])
                    .field("name", name)
                    .field("description", &pool["description"]),
            };
            if !self.dry_run {
                request.field("slots", &pool["slots"]).send().await?;
            }
            let caveat =
                if pool["include_deferred"] == true { ", but deferred tasks take no slots here" } else { "" };
            self.note("pool", name, format!("imported{caveat}"));
        }
        Ok(())
    }

    pub(super) async fn connections(&mut self) -> Result<()> {
        for listed in self.airflow.list(&["connections"], "connections", &[]).await? {
            let id = text(&listed, "connection_id");
            if self.leeward.get(&["connections", id]).find().await?.is_some() {
                self.note("connection", id, "already here");
                continue;
            }
            let connection = self.airflow.get(&["connections", id]).await?;
            // Airflow 2 does not even say whether there is a password.
            let password = connection.get("password");
            let mut hidden: Vec<_> =
                password.is_none_or(|it| it == MASK).then(|| "password".to_owned()).into_iter().collect();
            let extra = connection["extra"].as_str().filter(|extra| !extra.is_empty());
            let mut extra =
                extra.map(|extra| serde_json::from_str(extra).unwrap_or_else(|_| Value::from(MASK)));
            extra.iter_mut().for_each(|extra| unmask(extra, "extra", &mut hidden));
            let request = self
                .leeward
                .post(&["connections"])
                .optional_field("password", password.filter(|it| *it != MASK));
            let request = request
                .optional_field("extra", extra.filter(Value::is_object).map(|extra| extra.to_string()));
            if !self.dry_run {
                CONNECTION_FIELDS
                    .into_iter()
                    .fold(request, |all, field| all.field(field, &connection[field]))
                    .send()
                    .await?;
            }
            let lacks =
                if hidden.is_empty() { String::new() } else { format!(" without: {}", hidden.join(", ")) };
            self.note("connection", id, format!("imported{lacks}"));
        }
        Ok(())
    }

    /// With `replace`, those that differ here take Airflow's values.
    pub(super) async fn variables(&mut self, replace: bool) -> Result<()> {
        let here = self.leeward.get(&["export", "variables"]).list("variables").await?;
        for variable in self.airflow.list(&["variables"], "variables", &[]).await? {
            let (key, value) = (text(&variable, "key"), text(&variable, "value"));
            let old = here.iter().find(|old| old["key"] == key).map(|old| text(old, "value"));
            let outcome = match old {
                Some(old) if old == value && replace => continue,
                Some(old) if old == value || value.contains(MASK) => "already here",
                Some(_) if !replace => "differs here, and is replaced at the cutover",
                None if value.contains(MASK) => "not imported: Airflow hides its value, so set it by hand",
                _ if self.dry_run => "imported",
                _ => {
                    let description = variable["description"].as_str().map(str::to_owned);
                    set_variable(self.leeward, key, value.to_owned(), description).await?;
                    "imported"
                }
            };
            self.note("variable", key, outcome);
        }
        Ok(())
    }
}
