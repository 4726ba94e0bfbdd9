//! Finds misspelt names in a template without rendering it.

use std::collections::HashSet;

use leeward_core::ids::TaskIndex;
use leeward_core::model::{Flavor, Graph};
use minijinja::Environment;
use minijinja::machinery::{self, Token};

use super::{Scene, context, filters, references, syntax};
use crate::spec::Fields;
use crate::suggest;

/// With one of these, a template may mean to read a name that is not there.
const GUARDS: [&str; 4] = ["default", "d", "defined", "undefined"];

pub fn slips(source: &str, scene: &Scene) -> Vec<String> {
    let (graph, task) = (&*scene.graph, scene.task);
    let source = syntax::normalize(source);
    if !syntax::is_template(&source) || syntax::parse(&source).is_err() {
        return Vec::new();
    }
    let tokens = machinery::tokenize(&source, false, Default::default());
    let tokens: Vec<_> = tokens.map_while(Result::ok).map(|(token, _)| token).collect();
    let free = from_context(&source, &tokens);
    let mentions = |word: &str| tokens.iter().any(|token| matches!(token, Token::Ident(it) if *it == word));

    let mut found = Vec::new();
    found.extend(tokens.windows(2).filter_map(|pair| match pair {
        [Token::Pipe, Token::Ident(name)] => filters::unknown(name),
        _ => None,
    }));
    if !GUARDS.into_iter().any(mentions) {
        found.extend(misspelt_params(&tokens, graph, task));
        let is_given = |name: &str| {
            name == "item" && scene.item.is_some() || name == "response" && scene.response.is_some()
        };
        let names = free.iter().filter(|name| !is_given(name));
        found.extend(names.filter_map(|name| context::unknown(name, graph.def.airflow == Flavor::V2)));
    }
    let stays_in_its_dag = !mentions("dag_id");
    for at in 1..tokens.len() {
        let Token::Ident(word) = tokens[at] else { continue };
        let is_attribute = matches!(tokens[at - 1], Token::Dot);
        let is_from_context = !is_attribute && free.contains(word);
        let lookup = match (word, &tokens[at + 1..]) {
            (
                "outputs",
                [Token::Dot, Token::Ident(name), ..]
                | [Token::BracketOpen, Token::Str(name), Token::BracketClose, ..],
            ) if is_from_context => references::earlier_task(graph, name, task),
            (
                "callback_url" | "callback_token",
                [Token::ParenOpen, Token::Str(name), Token::ParenClose | Token::Comma, ..],
            ) if is_from_context => references::task(graph, name),
            (
                "xcom_pull",
                [Token::ParenOpen, Token::Str(name), Token::ParenClose, ..]
                | [Token::ParenOpen, Token::Str(name), Token::Comma, Token::Ident(_), Token::Assign, ..],
            )
            | ("task_ids", [Token::Assign, Token::Str(name), Token::ParenClose | Token::Comma, ..])
                if stays_in_its_dag =>
            {
                references::task(graph, name)
            }
            _ => continue,
        };
        found.extend(lookup.err().map(|fault| fault.to_string()));
    }
    found.sort();
    found.dedup();
    found
}

/// A run's `conf` can add any param, so only one that is nearly a declared one is suspect.
fn misspelt_params(tokens: &[Token], graph: &Graph, task: TaskIndex) -> Vec<String> {
    let own: Fields =
        graph.task(task).details.get("params").and_then(|it| it.read().ok()).unwrap_or_default();
    let declared = || graph.def.params.iter().map(|param| &param.name).chain(own.keys()).map(String::as_str);
    let each = tokens.windows(4).filter_map(|window| {
        let [before, Token::Ident("params"), Token::Dot, Token::Ident(name)] = window else { return None };
        let is_method = ["get", "items", "keys", "values"].contains(name);
        let is_sound = is_method || matches!(before, Token::Dot) || declared().any(|known| known == *name);
        let meant = suggest::nearest(name, declared()).filter(|_| !is_sound)?;
        Some(format!("there is no param '{name}'; did you mean '{meant}'?"))
    });
    each.collect()
}

/// The names that a template reads and nowhere defines.
fn from_context(source: &str, tokens: &[Token]) -> HashSet<String> {
    let read = Environment::empty().template_from_str(source).map(|it| it.undeclared_variables(false));
    let mut names = read.unwrap_or_default();
    // minijinja also lists those that are defined inside an `if`.
    for tag in tokens.split(|token| matches!(token, Token::BlockStart)) {
        let [Token::Ident("set" | "macro"), rest @ ..] = tag else { continue };
        for token in rest.iter().take_while(|token| !matches!(token, Token::Assign | Token::BlockEnd)) {
            if let Token::Ident(name) = token {
                names.remove(*name);
            }
        }
    }
    names
}
