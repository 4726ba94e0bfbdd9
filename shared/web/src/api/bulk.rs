//! Airflow's bulk calls: a list of actions, each on a list of entities.

use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;
use axum::http::StatusCode;
use leeward_core::json::Json;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;

use super::UpdateMask;
use crate::error::{ApiError, Result};
use crate::http::{Call, Input, Operation, Raw, parse_json};

/// One kind of thing that can be changed in bulk. A delete may give its name in place of it.
#[async_trait]
pub trait Entity: DeserializeOwned + ToSchema + Send + Sync + 'static {
    fn named(name: String) -> Self;
    /// What the reply calls it.
    fn name(&self, call: &Call) -> String;
    /// Refuses what could never be stored, before anything is.
    fn check(&self) -> Result<()> {
        Ok(())
    }
    async fn exists(&self, call: &Call) -> Result<bool>;
    /// Replaces one of the same name.
    async fn create(self, _: &Call) -> Result<()> {
        Err(ApiError::new(StatusCode::METHOD_NOT_ALLOWED, "These cannot be created in bulk."))
    }
    async fn update(self, call: &Call, mask: &UpdateMask) -> Result<()>;
    async fn delete(self, call: &Call) -> Result<()>;
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Verb {
    Create,
    Update,
    Delete,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Otherwise {
    Fail,
    Skip,
    Overwrite,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Request {
    actions: Vec<Action>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Action {
    action: Verb,
    entities: Vec<Json>,
    update_mask: Option<Vec<String>>,
    action_on_existence: Option<Otherwise>,
    action_on_non_existence: Option<Otherwise>,
}

/// Every entity has been read and checked, so a bad one stores nothing.
pub struct Bulk<T>(Vec<(Action, Vec<T>)>);

impl<T: Entity> Input for Bulk<T> {
    fn read(raw: &mut Raw) -> Result<Self> {
        let Request { actions } = parse_json(&raw.take_body(), &[])?;
        let read_action = |(position, action): (usize, Action)| {
            let read_entity = |(at, json): (usize, &Json)| match json.read() {
                Ok(name) if action.action == Verb::Delete => Ok(T::named(name)),
                _ => {
                    let within = [json!("actions"), json!(position), json!("entities"), json!(at)];
                    let entity: T = parse_json(json.text().as_bytes(), &within)?;
                    entity.check().map_err(|error| error.within(&within))?;
                    Ok(entity)
                }
            };
            let entities = action.entities.iter().enumerate().map(read_entity).collect::<Result<_>>()?;
            Ok((action, entities))
        };
        actions.into_iter().enumerate().map(read_action).collect::<Result<_>>().map(Self)
    }

    fn describe(operation: &mut Operation) {
        let action = json!({
            "type": "object",
            "required": ["action", "entities"],
            "additionalProperties": false,
            "properties": {
                "action": {"enum": ["create", "update", "delete"]},
                "entities": {"type": "array", "items": {"anyOf": [operation.schema::<T>(), {"type": "string"}]}},
                "update_mask": {"type": "array", "items": {"type": "string"}},
                "action_on_existence": {"enum": ["fail", "skip", "overwrite"]},
                "action_on_non_existence": {"enum": ["fail", "skip"]},
            },
        });
        let actions = json!({"type": "array", "items": action});
        operation.body =
            Some(json!({"type": "object", "required": ["actions"], "properties": {"actions": actions}}));
    }
}

/// By action: `create`, `update` or `delete`.
#[derive(Default, Serialize, ToSchema)]
#[schema(value_type = BTreeMap<String, ActionResult>)]
pub struct BulkResult(BTreeMap<Verb, ActionResult>);

#[derive(Default, Serialize, ToSchema)]
struct ActionResult {
    success: Vec<String>,
    errors: Vec<ActionError>,
}

#[derive(Serialize, ToSchema)]
struct ActionError {
    error: String,
    status_code: u16,
}

impl From<ApiError> for ActionError {
    fn from(error: ApiError) -> Self {
        Self { error: error.message(), status_code: error.status.as_u16() }
    }
}

impl<T: Entity> Bulk<T> {
    pub async fn apply(self, call: &Call) -> Result<BulkResult> {
        let mut results = BulkResult::default();
        for (action, entities) in self.0 {
            let result = results.0.entry(action.action).or_default();
            let chosen = match choose(call, &action, entities).await {
                Ok(chosen) => chosen,
                Err(error) => {
                    result.errors.push(error.into());
                    continue;
                }
            };
            let mask = UpdateMask { update_mask: action.update_mask.unwrap_or_default() };
            for entity in chosen {
                let name = entity.name(call);
                let outcome = match action.action {
                    Verb::Create => entity.create(call).await,
                    Verb::Update => entity.update(call, &mask).await,
                    Verb::Delete => entity.delete(call).await,
                };
                match outcome {
                    Ok(()) => result.success.push(name),
                    Err(error) => result.errors.push(error.into()),
                }
            }
        }
        call.remark(
            "changed",
            results.0.iter().map(|(verb, result)| (verb, &result.success)).collect::<BTreeMap<_, _>>(),
        );
        Ok(results)
    }
}

/// The entities to act on. If the action is to fail on one of them, it touches none.
async fn choose<T: Entity>(call: &Call, action: &Action, entities: Vec<T>) -> Result<Vec<T>> {
    let creates = action.action == Verb::Create;
    let otherwise = if creates { action.action_on_existence } else { action.action_on_non_existence };
    if creates && otherwise == Some(Otherwise::Overwrite) {
        return Ok(entities);
    }
    let (mut chosen, mut others) = (Vec::new(), BTreeSet::new());
    for entity in entities {
        if entity.exists(call).await? == creates {
            others.insert(entity.name(call));
        } else {
            chosen.push(entity);
        }
    }
    if others.is_empty() || otherwise == Some(Otherwise::Skip) {
        return Ok(chosen);
    }
    let names = Vec::from_iter(others).join(", ");
    Err(match creates {
        true => ApiError::conflict(format!("These already exist: {names}.")),
        false => ApiError::not_found(format!("These do not exist: {names}.")),
    })
}
