//! The OpenAPI document, assembled from the routes and the types in their handlers' signatures.

use std::collections::HashMap;

use axum::http::StatusCode;
use serde_json::{Map, Value, json};
use utoipa::ToSchema;

use super::routes::Route;
use super::{Access, FromQuery, Routes};
use crate::error::ErrorBody;

/// The parts of a path that are whole numbers.
const NUMBERED: &str = "map_index try_number task_try_number version_number asset_id asset_alias_id backfill_id \
    event_log_id import_error_id";

#[derive(Default)]
pub struct Operation {
    pub(super) parameters: Vec<Value>,
    pub body: Option<Value>,
    pub replies: Value,
    schemas: Map<String, Value>,
}

impl Operation {
    /// A reference to the type's schema, which joins the document's components.
    pub fn schema<T: ToSchema>(&mut self) -> Value {
        let mut schemas = vec![(T::name().into_owned(), T::schema())];
        T::schemas(&mut schemas);
        self.schemas.extend(schemas.into_iter().map(|(name, schema)| (name, json!(schema))));
        json!({"$ref": format!("#/components/schemas/{}", T::name())})
    }

    pub fn parameter<T: FromQuery>(&mut self, name: &str) {
        self.query_parameter(name, T::schema(), T::REQUIRED);
    }

    pub(super) fn query_parameter(&mut self, name: &str, schema: Value, required: bool) {
        self.parameters.push(json!({"name": name, "in": "query", "required": required, "schema": schema}));
    }

    pub fn reply(&mut self, status: StatusCode, media_type: &str, schema: Value) {
        let reply = &mut self.replies[status.as_str()];
        reply["description"] = status.canonical_reason().into();
        reply["content"][media_type] = json!({"schema": schema});
    }

    pub fn json_reply<T: ToSchema>(&mut self, status: StatusCode) {
        let schema = self.schema::<T>();
        self.reply(status, "application/json", schema);
    }
}

/// `base` is what comes before each path, such as API Gateway's stage.
pub fn document(routes: &Routes, base: &str) -> Value {
    let (mut paths, mut schemas) = (json!({}), Map::new());
    let mut uses = HashMap::new();
    for route in routes.iter().filter(|route| route.is_documented) {
        let path = route.path.replace("{*", "{");
        let mut operation = describe(route, &path, &mut schemas);
        // An operation's id is unique, and one handler may serve several paths.
        if let count @ 2.. = *uses.entry(route.name).and_modify(|count| *count += 1).or_insert(1) {
            operation["operationId"] = format!("{}_{count}", route.name).into();
        }
        paths[&path][route.method.as_str().to_lowercase()] = operation;
    }
    json!({
        "openapi": "3.1.0",
        "info": {"title": "Leeward", "version": env!("CARGO_PKG_VERSION")},
        "servers": [{"url": if base.is_empty() { "/" } else { base }}],
        "security": [{"bearer": []}, {"basic": []}],
        "paths": paths,
        "components": {
            "schemas": schemas,
            "securitySchemes": {
                "bearer": {"type": "http", "scheme": "bearer"},
                "basic": {"type": "http", "scheme": "basic"},
            },
        },
    })
}

fn describe(route: &Route, path: &str, schemas: &mut Map<String, Value>) -> Value {
    let mut operation = Operation::default();
    (route.describe)(&mut operation);
    let error = operation.schema::<ErrorBody>();
    operation.replies["4XX"] =
        json!({"description": "Refused", "content": {"application/json": {"schema": error}}});
    for name in path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}')) {
        let kind = if NUMBERED.split(' ').any(|numbered| numbered == name) { "integer" } else { "string" };
        operation.parameters.retain(|parameter| parameter["name"] != name);
        operation
            .parameters
            .push(json!({"name": name, "in": "path", "required": true, "schema": {"type": kind}}));
    }
    schemas.extend(operation.schemas);
    let mut described = json!({
        "operationId": route.name,
        "summary": route.name.replace('_', " "),
        "tags": [route.topic],
        "parameters": operation.parameters,
        "responses": operation.replies,
    });
    if let Some(schema) = operation.body {
        described["requestBody"] =
            json!({"required": true, "content": {"application/json": {"schema": schema}}});
    }
    match route.access {
        Access::Public => described["security"] = json!([]),
        Access::Needs(role) => described["x-role"] = json!(role),
        Access::Trigger => described["x-role"] = json!(crate::auth::Role::Operator),
    }
    described
}
