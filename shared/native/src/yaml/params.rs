//! A param: a value, or a default with rules.

use leeward_core::model::Param;
use leeward_engine::service::check_params;

use super::document::{Content, Node, Result};
use crate::suggest;

const TYPES: [&str; 7] = ["string", "number", "integer", "boolean", "array", "object", "null"];

fn keywords() -> impl Iterator<Item = &'static str> {
    "type default description description_md title section examples enum const format pattern items minimum maximum \
     exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength minItems maxItems uniqueItems"
        .split(' ')
}

/// The samples of MWAA Serverless leave the class out.
fn has_rules(node: &Node) -> bool {
    let (None, Ok(entries)) = (node.class(), node.map()) else { return node.class() == Some("Param") };
    let is_type = |name: &Node| name.is_null() || name.text().is_ok_and(|name| TYPES.contains(&name));
    let has_type = node.get("type").is_some_and(|names| names.one_or_many().iter().all(is_type));
    let has_only_rules = entries.keys().all(|key| keywords().any(|known| known == &**key));
    let has_default = entries.contains_key("default");
    has_type && (has_default || has_only_rules) || has_default && has_only_rules && entries.len() > 1
}

pub fn read(name: &str, node: &Node) -> Result<Param> {
    if !has_rules(node) {
        return Ok(Param { name: name.into(), value: node.json(false)?, ..Param::default() });
    }
    let entries = node.map()?;
    let default = node.positional().first().or(entries.get("default").map(|entry| &entry.value));
    let mut rules = entries.clone();
    rules.retain(|key, _| !key.starts_with("__") && !["default", "description"].contains(&&**key));
    if let Some(null) = node.get("type").and_then(|types| types.one_or_many().iter().find(|it| it.is_null()))
    {
        return null.at.refuse("as the name of a type, null needs quotes");
    }
    for (key, entry) in rules.iter().filter(|(key, _)| !keywords().any(|known| known == &***key)) {
        if let Some(meant) = suggest::nearest(key, keywords()) {
            return entry.key_at.refuse(format!("unknown key '{key}'; did you mean '{meant}'?"));
        }
    }
    let param = Param {
        name: name.into(),
        value: default.map(|default| default.json(false)).transpose()?.unwrap_or_default(),
        required: default.is_none(),
        description: node.get("description").map(|text| text.text().map(String::from)).transpose()?,
        schema: Some(
            node.get("schema")
                .cloned()
                .unwrap_or(Node::new(node.at.clone(), Content::Map(rules)))
                .json(false)?,
        ),
    };
    // A default that breaks the rules is Airflow's way to demand a value, but only if it is null.
    if !param.required && param.value.text() != "null" {
        check_params(std::slice::from_ref(&param), None)
            .or_else(|error| node.at.refuse(error.to_string()))?;
    }
    Ok(param)
}
