//! Jinja templates with Airflow's context. minijinja parses them, and they are evaluated here with Python's
//! values. A template is rendered exactly as Jinja2 would render it, or gives [`Fault::NeedsPython`].

mod arithmetic;
mod collections;
mod context;
mod date_text;
mod dates;
mod evaluate;
mod fault;
mod filters;
mod format;
mod functions;
mod json;
mod lookups;
mod made_up;
mod methods;
mod print;
mod references;
mod slips;
mod statements;
mod syntax;
#[cfg(test)]
mod tests;
mod value;

use std::sync::Arc;

use leeward_core::ids::TaskIndex;
use leeward_core::json::Json;
use leeward_core::model::Graph;
use leeward_core::turn::Launch;
use leeward_engine::runner::{Host, Secrets};
use minijinja::machinery::ast::{Expr, Stmt};

use self::context::Context;
use self::evaluate::Evaluator;
pub use self::fault::Fault;
use self::fault::{Result, needs_python, wrong};
pub use self::format::pattern;
pub use self::json::plain;
pub use self::slips::slips;
pub use self::syntax::is_template;
use self::value::Value;
use crate::spec::DagSpec;

/// What a task's templates can see.
#[derive(Clone)]
pub struct Scene {
    pub launch: Arc<Launch>,
    pub graph: Arc<Graph>,
    pub task: TaskIndex,
    pub secrets: Arc<dyn Secrets>,
    /// `None` for a run that does not exist.
    pub host: Option<Arc<dyn Host>>,
    pub item: Option<Json>,
    pub response: Option<Arc<Response>>,
}

/// An HTTP response, for a `check`.
pub struct Response {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub text: String,
    /// `text` lacks some bytes that made no letter.
    pub is_binary: bool,
}

/// What becomes of a template that is one `{{ expression }}` and nothing else.
#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Text,
    /// It keeps its type, so that it needs no quoting in JSON.
    Whole,
    Truth,
}

impl Scene {
    /// Renders each text in `source`, at any depth. What a template gives is never rendered again.
    pub async fn render(&self, source: &Json, mode: Mode) -> Result<Json> {
        let text = source.text();
        if !is_template(text) && !text.contains("\\n") && !text.contains("\\r") {
            return Ok(source.clone());
        }
        let (scene, source, runtime) = (self.clone(), source.clone(), tokio::runtime::Handle::current());
        // On a thread of its own, a template can wait for the store, and a slow one holds up no other task.
        let work = tokio::task::spawn_blocking(move || {
            let context = Context::new(scene, runtime);
            let rendered = render_all(&json::parse(source.text())?, mode, &context)?;
            // The limit is on a text itself, not on its quotes and escapes in JSON.
            if let Value::Text(text) = &rendered {
                value::check_length(text.len())?;
                return Ok(Json::of(&&**text));
            }
            json::payload(&rendered)
        });
        work.await.map_err(anyhow::Error::from)?
    }
}

/// Finds what is wrong with a template whatever its context.
pub fn check(source: &str, mode: Mode) -> Result<(), String> {
    match syntax::parse(&syntax::normalize(source)) {
        Err(Fault::Wrong(problem)) => Err(problem),
        Ok(tree) if mode == Mode::Truth && sole_expression(&tree).is_none() => {
            Err("write a condition as one expression, as in `params.size > 10`".into())
        }
        _ => Ok(()),
    }
}

/// Whether the text is one `{{ expression }}` and nothing else.
pub fn is_expression(source: &str) -> bool {
    syntax::parse(&syntax::normalize(source)).is_ok_and(|tree| sole_expression(&tree).is_some())
}

fn render_all(value: &Value, mode: Mode, context: &Context) -> Result<Value> {
    match value {
        Value::Text(source) => render_one(&syntax::normalize(source), mode, context),
        Value::Sequence(shape, inner) => {
            Value::sequence(*shape, inner.items.iter().map(|item| render_all(item, mode, context)))
        }
        Value::Dict(inner) => Value::dict(
            inner.items.iter().map(|(key, item)| Ok((key.clone(), render_all(item, mode, context)?))),
        ),
        other => Ok(other.clone()),
    }
}

fn render_one(source: &str, mode: Mode, context: &Context) -> Result<Value> {
    if !is_template(source) {
        return Ok(source.strip_suffix('\n').unwrap_or(source).into());
    }
    let settings = DagSpec::of(&context.scene.graph.def)?;
    if settings.custom_jinja {
        needs_python!("a DAG with macros, filters or Jinja settings of its own");
    }
    let tree = syntax::parse(source)?;
    let mut evaluator = Evaluator::new(context);
    let mut text = String::new();
    match (sole_expression(&tree), mode) {
        (Some(expression), Mode::Truth) => return Ok(evaluator.value(expression)?.truth()?.into()),
        (None, Mode::Truth) => wrong!("a condition must be one expression"),
        (Some(expression), Mode::Whole) => return evaluator.value(expression)?.defined().cloned(),
        _ => evaluator.run(std::slice::from_ref(&tree), &mut text)?,
    }
    if settings.native_objects && mode == Mode::Text && may_be_literal(&text) {
        needs_python!("render_template_as_native_obj");
    }
    Ok(text.into())
}

fn may_be_literal(text: &str) -> bool {
    let text = text.trim();
    let opens_literal = |letter: char| letter.is_ascii_digit() || "[{('\"+-.#".contains(letter);
    text.starts_with(opens_literal) || ["True", "False", "None"].iter().any(|word| text.starts_with(word))
}

fn sole_expression<'a>(tree: &'a Stmt<'a>) -> Option<&'a Expr<'a>> {
    match tree {
        Stmt::Template(template) => match &template.children[..] {
            [Stmt::EmitExpr(emit)] => Some(&emit.expr),
            _ => None,
        },
        _ => None,
    }
}
