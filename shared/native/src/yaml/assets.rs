//! Assets, and the conditions on them.

use std::iter::Peekable;
use std::sync::LazyLock;

use leeward_core::limits;
use leeward_core::model::{Asset, AssetCondition};
use regex::Regex;

use super::Source;
use super::document::{Node, Result};
use crate::template::pattern;

/// A condition: a list of which all are needed, an expression with `&` and `|`, or `__and__` and `__or__`.
pub fn condition(node: &Node, source: &Source) -> Result<AssetCondition> {
    let each = |parts: &[Node]| parts.iter().map(|part| condition(part, source)).collect::<Result<Vec<_>>>();
    if let Some(inner) = node.get("datasets").or(node.get("assets")) {
        let mut found = condition(inner, source)?;
        if let Some(file) = node.get("file") {
            let catalog = source.other_document(file.text()?, &file.at)?;
            look_up(&mut found, catalog.as_ref().and_then(|catalog| catalog.get("datasets")), inner)?;
        }
        return Ok(found);
    }
    match (node.class(), node.get("__and__").or(node.get("and")), node.get("__or__").or(node.get("or"))) {
        _ if node.is_list() => each(node.one_or_many()).map(AssetCondition::All),
        (_, Some(parts), _) => each(parts.one_or_many()).map(AssetCondition::All),
        (_, _, Some(parts)) => each(parts.one_or_many()).map(AssetCondition::Any),
        (Some("AssetAll" | "DatasetAll"), ..) => each(node.positional()).map(AssetCondition::All),
        (Some("AssetAny" | "DatasetAny"), ..) => each(node.positional()).map(AssetCondition::Any),
        (Some("AssetAlias" | "DatasetAlias"), ..) => {
            let name = node.arguments(["name", "group"])?[0].unwrap_or(node).text()?;
            Ok(AssetCondition::Asset(Asset {
                name: name.into(),
                group: "asset".into(),
                is_alias: true,
                ..Asset::default()
            }))
        }
        (None, ..) if node.map().is_err() => expression(node),
        (Some("Asset" | "Dataset") | None, ..) => described(node).map(AssetCondition::Asset),
        _ => node.expected("an asset"),
    }
}

pub fn list(node: &Node, source: &Source) -> Result<Vec<Asset>> {
    Ok(condition(node, source)?.assets().into_iter().cloned().collect())
}

fn described(node: &Node) -> Result<Asset> {
    if let Some(watchers) = node.get("watchers") {
        return watchers
            .at
            .refuse("an asset's watchers are not supported: post its events to the API instead");
    }
    let [name, uri, group, extra] = node.arguments(["name", "uri", "group", "extra"])?;
    let mut asset = named(uri.or(name).unwrap_or(node).text()?);
    if let Some((name, _)) = name.zip(uri) {
        asset.name = name.text()?.into();
    }
    asset.group = group.map_or(Ok("asset"), Node::text)?.into();
    asset.extra = extra.map(|extra| extra.json(false)).transpose()?;
    Ok(asset)
}

/// Spelled as a Python file's `Asset` would spell it: with no login, no slash at the end and a sorted query.
fn named(text: &str) -> Asset {
    let uri = match text.split_once("://").filter(|(scheme, _)| !scheme.starts_with("x-")) {
        None => text.into(),
        Some((scheme, rest)) => {
            let rest = rest.split('#').next().unwrap_or_default();
            let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
            let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
            let mut pairs: Vec<_> = url::form_urlencoded::parse(query.as_bytes())
                .filter(|(_, value)| !value.is_empty())
                .collect();
            pairs.sort();
            let query = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish();
            let (host, mark) =
                (authority.rsplit('@').next().unwrap_or_default(), if query.is_empty() { "" } else { "?" });
            format!("{}://{host}/{}{mark}{query}", scheme.to_lowercase(), path.trim_end_matches('/'))
        }
    };
    Asset { name: uri.as_str().into(), uri, group: "asset".into(), ..Asset::default() }
}

fn look_up(condition: &mut AssetCondition, catalog: Option<&Node>, node: &Node) -> Result<()> {
    match condition {
        AssetCondition::All(parts) | AssetCondition::Any(parts) => {
            parts.iter_mut().try_for_each(|part| look_up(part, catalog, node))
        }
        AssetCondition::Asset(asset) => {
            let is_it =
                |entry: &&Node| entry.get("name").and_then(|name| name.text().ok()) == Some(&asset.name);
            let uri = catalog.and_then(|catalog| catalog.one_or_many().iter().find(is_it)?.get("uri"));
            let Some(uri) = uri else {
                return node.at.refuse(format!("the file gives no uri for '{}'", asset.name));
            };
            *asset = named(uri.text()?);
            Ok(())
        }
    }
}

fn expression(node: &Node) -> Result<AssetCondition> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| pattern(r"[()|&]|[^\s()|&?]+(?:\?[^\s()|]*)?"));
    let text = node.text()?.trim();
    if !text.contains(['&', '|']) {
        return Ok(AssetCondition::Asset(named(text)));
    }
    let mut tokens = TOKEN.find_iter(text).map(|token| token.as_str()).peekable();
    let parsed = operands(&mut tokens, "|", 0).filter(|_| tokens.next().is_none());
    parsed.map_or_else(|| node.expected("assets joined by & and |, with brackets"), Ok)
}

fn operands<'a>(
    tokens: &mut Peekable<impl Iterator<Item = &'a str>>,
    sign: &str,
    depth: usize,
) -> Option<AssetCondition> {
    let mut parts = Vec::new();
    while parts.is_empty() || tokens.next_if_eq(&sign).is_some() {
        parts.push(match sign {
            "|" => operands(tokens, "&", depth)?,
            _ => match tokens.next()? {
                "(" if depth < limits::DOCUMENT_DEPTH / 4 => {
                    operands(tokens, "|", depth + 1).filter(|_| tokens.next() == Some(")"))?
                }
                "(" | ")" | "&" | "|" => return None,
                name => AssetCondition::Asset(named(name)),
            },
        });
    }
    match (parts.len(), sign) {
        (1, _) => parts.pop(),
        (_, "|") => Some(AssetCondition::Any(parts)),
        _ => Some(AssetCondition::All(parts)),
    }
}
