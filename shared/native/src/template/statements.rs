//! Carries out a template's statements, with Jinja2's scopes.

use std::collections::HashMap;

use minijinja::machinery::ast::{Expr, ForLoop, Macro, Stmt};

use super::evaluate::Evaluator;
use super::fault::{Result, needs_python, wrong};
use super::value::{Arguments, Value, check_length};

impl<'a> Evaluator<'a> {
    pub fn run(&mut self, statements: &'a [Stmt<'a>], out: &mut String) -> Result<()> {
        for statement in statements {
            self.nested(|this| this.statement(statement, out))?;
            check_length(out.len())?;
        }
        Ok(())
    }

    fn statement(&mut self, statement: &'a Stmt<'a>, out: &mut String) -> Result<()> {
        match statement {
            Stmt::Template(template) => self.run(&template.children, out)?,
            Stmt::EmitRaw(text) => out.push_str(text.raw),
            Stmt::EmitExpr(emit) => out.push_str(&self.value(&emit.expr)?.print()?),
            Stmt::IfCond(choice) => {
                let holds = self.value(&choice.expr)?.truth()?;
                self.run(if holds { &choice.true_body } else { &choice.false_body }, out)?;
            }
            Stmt::ForLoop(repeat) if !repeat.recursive => self.repeat(repeat, out)?,
            Stmt::Set(set) => self.value(&set.expr).and_then(|value| self.assign(&set.target, value))?,
            Stmt::SetBlock(set) => {
                let value = self.capture(&set.body, set.filter.as_ref())?;
                self.assign(&set.target, value)?;
            }
            Stmt::FilterBlock(block) => out.push_str(self.capture(&block.body, Some(&block.filter))?.text()?),
            Stmt::WithBlock(block) => {
                let values = block.assignments.iter().map(|(_, value)| self.value(value));
                let values = values.collect::<Result<Vec<_>>>()?;
                self.scoped(|this| {
                    let mut pairs = block.assignments.iter().zip(values);
                    pairs.try_for_each(|((target, _), value)| this.assign(target, value))?;
                    this.run(&block.body, out)
                })?;
            }
            Stmt::Macro(definition) if self.scopes.len() == 1 => {
                self.scopes[0].insert(definition.name, Value::Macro(self.macros.len()));
                self.macros.push(definition);
            }
            Stmt::Break(_) | Stmt::Continue(_) => wrong!("Airflow's templates have no break or continue"),
            _ => needs_python!(
                "include, import, extends, call, do, autoescape, a recursive loop or an inner macro"
            ),
        }
        Ok(())
    }

    fn scoped<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.scopes.push(HashMap::new());
        let result = work(self);
        self.scopes.pop();
        result
    }

    fn capture(&mut self, body: &'a [Stmt<'a>], filter: Option<&'a Expr<'a>>) -> Result<Value> {
        let mut text = String::new();
        self.scoped(|this| this.run(body, &mut text))?;
        match filter {
            Some(filter) => self.filtered(filter, Some(text.into())),
            None => Ok(text.into()),
        }
    }

    fn define(&mut self, name: &'a str, value: Value) {
        self.scopes.last_mut().expect("the template's own scope").insert(name, value);
    }

    fn assign(&mut self, target: &'a Expr<'a>, value: Value) -> Result<()> {
        let targets = match target {
            Expr::Var(variable) => {
                // Jinja2 would have hidden the context's value from the inner scope that has already read it.
                if self.borrowed.borrow().get(variable.id).is_some_and(|&depth| depth > self.scopes.len()) {
                    needs_python!("setting '{}' after a block has read it", variable.id);
                }
                self.define(variable.id, value);
                return Ok(());
            }
            Expr::GetAttr(access) => {
                let Value::Namespace(entries) = self.value(&access.expr)? else {
                    wrong!("only the attributes of a namespace can be set");
                };
                if let Value::Namespace(_) = value {
                    needs_python!("a namespace inside another");
                }
                entries.borrow_mut().insert(access.name.into(), value);
                return Ok(());
            }
            Expr::List(list) => &list.items,
            Expr::Tuple(tuple) => &tuple.items,
            _ => wrong!("this cannot be assigned to"),
        };
        let items = value.items()?;
        if items.len() != targets.len() {
            wrong!("cannot unpack {} values into {} names", items.len(), targets.len());
        }
        targets.iter().zip(items).try_for_each(|(target, item)| self.assign(target, item))
    }

    fn repeat(&mut self, repeat: &'a ForLoop<'a>, out: &mut String) -> Result<()> {
        let mut items = self.value(&repeat.iter)?.items()?;
        if let Some(condition) = &repeat.filter_expr {
            for item in std::mem::take(&mut items) {
                let wanted = self.scoped(|this| {
                    this.assign(&repeat.target, item.clone())?;
                    this.value(condition)?.truth()
                });
                items.extend(wanted?.then_some(item));
            }
            // Jinja2 tests each item just before its pass, by when the body may have changed a namespace.
            if self.scopes.iter().flat_map(HashMap::values).any(|value| matches!(value, Value::Namespace(_)))
            {
                needs_python!("a loop with a condition beside a namespace");
            }
        }
        let length = items.len();
        for (index, item) in items.into_iter().enumerate() {
            self.spend()?;
            self.scoped(|this| {
                this.define("loop", Value::Loop { index, length });
                this.assign(&repeat.target, item)?;
                this.run(&repeat.body, out)
            })?;
        }
        if length == 0 { self.scoped(|this| this.run(&repeat.else_body, out)) } else { Ok(()) }
    }

    pub fn call_macro(&mut self, definition: &'a Macro<'a>, mut arguments: Arguments) -> Result<Value> {
        let callers = self.scopes.split_off(1);
        let mut positional = arguments.positional.into_iter();
        let result = self.scoped(|this| {
            let required = definition.args.len() - definition.defaults.len();
            for (at, parameter) in definition.args.iter().enumerate() {
                let Expr::Var(parameter) = parameter else { wrong!("a macro's parameter must be a name") };
                let value = match positional.next().or_else(|| arguments.named.shift_remove(parameter.id)) {
                    Some(value) => value,
                    None if at >= required => this.value(&definition.defaults[at - required])?,
                    None => Value::undefined(format!("the macro was given no '{}'", parameter.id)),
                };
                this.define(parameter.id, value);
            }
            if positional.next().is_some() || !arguments.named.is_empty() {
                needs_python!("a macro called with more arguments than it names");
            }
            this.capture(&definition.body, None)
        });
        self.scopes.extend(callers);
        result
    }
}

pub fn loop_attribute(index: usize, length: usize, name: &str) -> Result<Value> {
    Ok(match name {
        "index" => (index + 1).into(),
        "index0" => index.into(),
        "revindex" => (length - index).into(),
        "revindex0" => (length - index - 1).into(),
        "first" => (index == 0).into(),
        "last" => (index + 1 == length).into(),
        "length" => length.into(),
        _ => needs_python!("loop.{name}"),
    })
}
