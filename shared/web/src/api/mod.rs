//! The REST API: Airflow 3's `/api/v2`, part of it again as `/api/v1`, and routes of our own.

mod accounts;
mod approvals;
mod assets;
pub(crate) mod audit;
mod backfills;
mod bulk;
mod connections;
mod dags;
mod explain;
mod history;
mod instances;
mod logs;
mod pools;
mod runs;
mod system;
mod tasks;
pub(crate) mod v1;
mod variables;
mod xcoms;

use leeward_core::limits::ID_LENGTH;
use leeward_engine::vault::Secret;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::auth::Role;
use crate::error::{ApiError, Result};
use crate::http::{Access, Call, NoContent, Routes, query};

const VIEWER: Access = Access::Needs(Role::Viewer);
const OPERATOR: Access = Access::Needs(Role::Operator);
const ADMIN: Access = Access::Needs(Role::Admin);

pub fn routes() -> Routes {
    let mut routes = Routes::default();
    let topics = [
        system::routes,
        accounts::routes,
        dags::routes,
        tasks::routes,
        runs::routes,
        history::routes,
        instances::routes,
        logs::routes,
        xcoms::routes,
        explain::routes,
        backfills::routes,
        assets::routes,
        approvals::routes,
        pools::routes,
        variables::routes,
        connections::routes,
        audit::routes,
        v1::routes,
    ];
    topics.iter().for_each(|add| add(&mut routes));
    routes
}

query! {
    /// The fields of a body that a change applies. With none, it applies all that the body has.
    #[derive(Default)]
    pub struct UpdateMask { update_mask: Vec<String> }
}

impl UpdateMask {
    fn names(&self) -> impl Iterator<Item = &str> {
        self.update_mask.iter().flat_map(|names| names.split(','))
    }

    /// `fields` are separated by spaces.
    fn check(&self, fields: &str) -> Result<()> {
        match self.names().find(|name| !fields.split(' ').any(|field| field == *name)) {
            Some(name) => {
                Err(ApiError::bad_request(format!("update_mask has '{name}', but can have only: {fields}.")))
            }
            None => Ok(()),
        }
    }

    fn pick<T>(&self, field: &str, value: Option<T>) -> Option<T> {
        value.filter(|_| self.update_mask.is_empty() || self.names().any(|name| name == field))
    }

    fn assign<T>(&self, field: &str, value: Option<T>, target: &mut T) {
        if let Some(value) = self.pick(field, value) {
            *target = value;
        }
    }
}

/// A field for a feature of Airflow that Leeward lacks. Clients send it as null or false, which is fine.
#[derive(Clone, Copy, Default, utoipa::ToSchema)]
#[schema(value_type = Option<bool>)]
struct Unsupported(());

impl<'de> Deserialize<'de> for Unsupported {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            Value::Null | Value::Bool(false) => Ok(Self(())),
            _ => Err(D::Error::custom("Leeward does not have this feature, so leave the field out.")),
        }
    }
}

fn check_name(field: &str, name: &str) -> Result<()> {
    if (1..=ID_LENGTH).contains(&name.chars().count()) {
        return Ok(());
    }
    Err(ApiError::invalid("body", field, format!("Expected 1 to {ID_LENGTH} characters.")))
}

async fn secret<T: Secret>(call: &Call, name: &str) -> Result<T> {
    let found = call.engine().vault().get(name).await?;
    found.ok_or_else(|| ApiError::not_found(format!("There is no {} '{name}'.", T::NOUN)))
}

async fn delete_secret<T: Secret>(call: &Call, name: &str) -> Result<NoContent> {
    secret::<T>(call, name).await?;
    call.engine().vault().delete::<T>(name).await?;
    Ok(NoContent)
}

#[cfg(test)]
mod tests {
    use crate::http::document;

    #[test]
    fn no_routes_clash_and_every_reference_resolves() {
        drop(super::routes().into_router());
        let document = document(&super::routes(), "/prod");
        assert_eq!(document["servers"][0]["url"], "/prod");
        for reference in document.to_string().split("\"$ref\":\"#").skip(1) {
            let pointer = reference.split('"').next().unwrap();
            assert!(document.pointer(pointer).is_some(), "{pointer}");
        }
    }
}
