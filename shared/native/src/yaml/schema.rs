//! The JSON Schema of a YAML file, for editors. It is made from the tables that the compiler reads.

use leeward_core::state::TriggerRule;
use serde_json::{Map, Value, json};
use strum::IntoEnumIterator;

use super::keys;
use crate::catalog::{Key, Kind, OPERATORS, Operator};

fn of_kind(kind: Kind) -> Value {
    let types: &[&str] = match kind {
        Kind::Text | Kind::Template | Kind::Condition => &["string", "number", "boolean"],
        Kind::Texts | Kind::Templates | Kind::Codes => &["string", "number", "array"],
        Kind::TemplateMap => &["object"],
        Kind::Flag => &["boolean", "string"],
        Kind::Count => &["integer", "string"],
        Kind::Duration | Kind::Minutes => &["number", "string", "object"],
        Kind::Payload | Kind::Options => return json!({}),
    };
    let types = [types, &["null"]].concat();
    json!({ "type": types })
}

fn properties<'a>(keys: impl IntoIterator<Item = &'a Key>, callbacks: &[&str]) -> Map<String, Value> {
    let mut properties = Map::new();
    for (name, kind, about) in keys {
        let mut property = of_kind(*kind);
        property["description"] = (*about).into();
        properties.insert((*name).into(), property);
    }
    for callback in callbacks {
        let forms = [
            ("", "A function's import path"),
            ("_name", "A function's name"),
            ("_file", "The file that holds it"),
        ];
        properties.extend(
            forms.map(|(ending, about)| (format!("{callback}{ending}"), json!({ "description": about }))),
        );
    }
    properties
}

fn map_or_list(definition: &str, name: &str) -> Value {
    let each = json!({ "$ref": format!("#/definitions/{definition}") });
    json!({ "type": ["object", "array"], "additionalProperties": each, "items": { "allOf": [each], "required": [name] } })
}

/// A task of a native operator, by its short name, may have that operator's keys and no others.
fn native_rule(operator: &Operator) -> Value {
    let own: Vec<_> = operator
        .keys()
        .map(|(name, ..)| *name)
        .chain(operator.ignored())
        .chain(operator.python_only())
        .collect();
    json!({
        "if": { "properties": { "operator": { "const": operator.name } }, "required": ["operator"] },
        "then": {
            "properties": properties(operator.keys(), &[]),
            "propertyNames": { "anyOf": [{ "$ref": "#/definitions/task_key" }, { "pattern": format!("^({})$", own.join("|")) }] },
        },
    })
}

pub fn schema() -> Value {
    let mut settings = properties(keys::TASK, keys::TASK_CALLBACKS);
    settings["trigger_rule"]["examples"] = TriggerRule::iter().map(<&str>::from).collect();
    let mut structure = properties(keys::TASK_STRUCTURE, &[]);
    structure["operator"]["examples"] =
        OPERATORS.iter().map(|operator| operator.name).chain(["python"]).collect();
    let task_keys: Vec<_> = settings
        .keys()
        .chain(structure.keys())
        .map(String::as_str)
        .chain(keys::TASK_PYTHON_ONLY.iter().copied())
        .collect();
    let task_settings = json!({ "$ref": "#/definitions/task_settings" });
    let rules: Vec<_> =
        std::iter::once(task_settings.clone()).chain(OPERATORS.iter().map(native_rule)).collect();

    let mut dag = properties(keys::DAG, keys::DAG_CALLBACKS);
    dag.extend(keys::DAG_IGNORED.iter().map(|name| ((*name).into(), json!({ "description": "Not used" }))));
    dag["tasks"] = map_or_list("task", "task_id");
    dag["task_groups"] = map_or_list("group", "group_name");
    dag["default_args"] = task_settings;
    json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "Leeward DAGs",
        "type": "object",
        "patternProperties": { "^(x-|\\.)": { "description": "A place for anchors" } },
        "additionalProperties": { "$ref": "#/definitions/dag" },
        "definitions": {
            "dag": { "type": "object", "properties": dag, "additionalProperties": false },
            "group": { "type": ["object", "null"], "properties": properties(keys::GROUP, &[]), "additionalProperties": false },
            "task": { "type": "object", "properties": structure, "allOf": rules },
            "task_key": { "enum": task_keys },
            "task_settings": { "type": "object", "properties": settings },
        },
    })
}
