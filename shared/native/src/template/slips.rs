//! Finds misspelt names in a template without rendering it.

use std::collections::HashSet;

use leeward_core::ids::TaskIndex;
use leeward_core::model::{Flavor, Graph};
use minijinja::Environment;
use minijinja::machinery::{self, Token};

use super::{context, references, syntax};

/// With one of these, a template may mean to read a name that is not there.
const GUARDS: [&str; 4] = ["default", "d", "defined", "undefined"];

/// `extra` are the names that this one argument of `task` has, beside those of every template.
pub fn slips(source: &str, graph: &Graph, task: TaskIndex, extra: &[&str]) -> Vec<String> {
    let source = syntax::normalize(source);
    if !syntax::is_template(&source) || syntax::parse(&source).is_err() {
        return Vec::new();
    }
    let tokens = machinery::tokenize(&source, false, Default::default());
    let tokens: Vec<_> = tokens.map_while(Result::ok).map(|(token, _)| token).collect();
    let free = from_context(&source, &tokens);
    let mentions = |word: &str| tokens.iter().any(|token| matches!(token, Token::Ident(it) if *it == word));

    let mut found = Vec::new();
    if !GUARDS.into_iter().any(mentions) {
        let names = free.iter().filter(|name| !extra.contains(&name.as_str()));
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
