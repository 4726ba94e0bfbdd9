//! Evaluates expressions. minijinja's own machine is not used, because its operators, lookups and
//! comparisons are not Python's and cannot be replaced.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::time::{Duration, Instant};

use minijinja::machinery::ast::{BinOp, BinOpKind, CallArg, CompareOpKind, Expr, Macro, UnaryOpKind};
use minijinja::value::ValueKind;

use super::arithmetic::{apply, compare, concatenate, negate, slice};
use super::context::Context;
use super::fault::{Result, needs_python, wrong};
use super::value::{Arguments, Key, Shape, Value, given};
use super::{collections, dates, methods, statements};
use crate::suggest;

const MOST_STEPS: u32 = 3_000_000;
/// For the few steps whose cost grows with their values. Waiting for the store does not count.
const LONGEST: Duration = Duration::from_secs(5);
const DEEPEST: u32 = 120;

pub struct Evaluator<'a> {
    pub context: &'a Context,
    pub scopes: Vec<HashMap<&'a str, Value>>,
    pub macros: Vec<&'a Macro<'a>>,
    /// The names that came from the context, with the most scopes that were open at the time.
    pub borrowed: RefCell<HashMap<&'a str, usize>>,
    depth: u32,
    steps: Cell<u32>,
    started: Instant,
}

impl<'a> Evaluator<'a> {
    pub fn new(context: &'a Context) -> Self {
        let (macros, borrowed, steps) = Default::default();
        context.waited.take();
        Self {
            context,
            scopes: vec![HashMap::new()],
            macros,
            borrowed,
            depth: 0,
            steps,
            started: Instant::now(),
        }
    }

    pub fn spend(&self) -> Result<()> {
        self.steps.set(self.steps.get() + 1);
        if self.steps.get() > MOST_STEPS || self.started.elapsed() > LONGEST + self.context.waited.get() {
            wrong!("the template does too much work: the limit is {MOST_STEPS} steps or {LONGEST:?}");
        }
        Ok(())
    }

    pub fn nested<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.spend()?;
        if self.depth >= DEEPEST {
            wrong!("the template is nested too deeply, or a macro calls itself without end");
        }
        self.depth += 1;
        let result = work(self);
        self.depth -= 1;
        result
    }

    pub fn value(&mut self, expression: &'a Expr<'a>) -> Result<Value> {
        self.nested(|this| match expression {
            Expr::Var(variable) => this.variable(variable.id),
            Expr::Const(constant) => literal(&constant.value),
            Expr::BinOp(operation) => this.binary(operation),
            Expr::GetAttr(access) => {
                this.value(&access.expr).and_then(|value| this.attribute(&value, access.name))
            }
            Expr::Call(call) => this.call(&call.expr, &call.args),
            Expr::Filter(_) => this.filtered(expression, None),
            _ => this.compound(expression),
        })?
        .usable()
    }

    fn compound(&mut self, expression: &'a Expr<'a>) -> Result<Value> {
        match expression {
            Expr::List(list) => Value::sequence(Shape::List, list.items.iter().map(|item| self.value(item))),
            Expr::Tuple(tuple) => {
                Value::sequence(Shape::Tuple, tuple.items.iter().map(|item| self.value(item)))
            }
            Expr::Map(map) => {
                let pairs = map.keys.iter().zip(&map.values);
                Value::dict(pairs.map(|(key, item)| Ok((self.value(key)?.key()?, self.value(item)?))))
            }
            Expr::UnaryOp(operation) => match operation.op {
                UnaryOpKind::Not => Ok((!self.value(&operation.expr)?.truth()?).into()),
                UnaryOpKind::Neg => negate(&self.value(&operation.expr)?),
            },
            Expr::IfExpr(choice) => match (self.value(&choice.test_expr)?.truth()?, &choice.false_expr) {
                (true, _) => self.value(&choice.true_expr),
                (false, Some(otherwise)) => self.value(otherwise),
                (false, None) => Ok(Value::Omitted),
            },
            Expr::Compare(chain) => {
                let mut left = self.value(&chain.expr)?;
                for link in &chain.ops {
                    let right = self.value(&link.expr)?;
                    if !compare(comparison(link.op), &left, &right)? {
                        return Ok(false.into());
                    }
                    left = right;
                }
                Ok(true.into())
            }
            Expr::Test(test) => {
                collections::test(test.name, &self.value(&test.expr)?, self.arguments(&test.args)?)
                    .map(Value::from)
            }
            Expr::GetItem(access) => {
                let (value, key) = (self.value(&access.expr)?, self.value(&access.subscript_expr)?);
                self.item(&value, &key)
            }
            Expr::Slice(range) => {
                let value = self.value(&range.expr)?;
                let mut bounds = [None; 3];
                for (bound, part) in bounds.iter_mut().zip([&range.start, &range.stop, &range.step]) {
                    let part = part.as_ref().map(|part| self.value(part)).transpose()?;
                    *bound = given(part).map(|part| part.int()).transpose()?;
                }
                slice(&value, bounds)
            }
            _ => self.value(expression),
        }
    }

    /// `captured` is the text of a block, which is the input of the innermost filter.
    pub fn filtered(&mut self, expression: &'a Expr<'a>, captured: Option<Value>) -> Result<Value> {
        let Expr::Filter(filter) = expression else { return self.value(expression) };
        let input = match &filter.expr {
            Some(inner) => self.nested(|this| this.filtered(inner, captured))?,
            None => captured.into(),
        };
        let arguments = self.arguments(&filter.args)?;
        self.filter(filter.name, input, arguments)
    }

    fn variable(&self, name: &'a str) -> Result<Value> {
        if let Some(value) = self.scopes.iter().rev().find_map(|scope| scope.get(name)) {
            return Ok(value.clone());
        }
        let value = self.context.variable(name)?;
        if !matches!(value, Value::Undefined(_)) {
            let mut borrowed = self.borrowed.borrow_mut();
            let depth = borrowed.entry(name).or_default();
            *depth = self.scopes.len().max(*depth);
        }
        Ok(value)
    }

    fn binary(&mut self, operation: &'a BinOp<'a>) -> Result<Value> {
        use BinOpKind as Kind;
        let left = self.value(&operation.left)?;
        if let Kind::ScAnd | Kind::ScOr = operation.op {
            let decided = left.truth()? == matches!(operation.op, Kind::ScOr);
            return if decided { Ok(left) } else { self.value(&operation.right) };
        }
        let right = self.value(&operation.right)?;
        let compared = |sign| compare(sign, &left, &right).map(Value::from);
        match operation.op {
            Kind::Add => apply("+", &left, &right),
            Kind::Sub => apply("-", &left, &right),
            Kind::Mul => apply("*", &left, &right),
            Kind::Div => apply("/", &left, &right),
            Kind::FloorDiv => apply("//", &left, &right),
            Kind::Rem => apply("%", &left, &right),
            // Jinja2 compiles `-2 ** n` to Python source in which the minus then binds less tightly.
            Kind::Pow if left.as_float().is_some_and(|base| base < 0.0) => {
                needs_python!("a power of a negative number")
            }
            Kind::Pow => apply("**", &left, &right),
            Kind::Eq => compared("=="),
            Kind::Ne => compared("!="),
            Kind::Lt => compared("<"),
            Kind::Lte => compared("<="),
            Kind::Gt => compared(">"),
            Kind::Gte => compared(">="),
            Kind::In => compared("in"),
            Kind::Concat | Kind::ScAnd | Kind::ScOr => concatenate(&left.print()?, &right.print()?),
        }
    }

    fn arguments(&mut self, written: &'a [CallArg<'a>]) -> Result<Arguments> {
        let mut arguments = Arguments::default();
        for argument in written {
            match argument {
                CallArg::Pos(value) => arguments.positional.push(self.value(value)?),
                CallArg::Kwarg(name, value) => {
                    drop(arguments.named.insert((*name).into(), self.value(value)?))
                }
                CallArg::PosSplat(_) | CallArg::KwargSplat(_) => needs_python!("* or ** in a call"),
            }
        }
        Ok(arguments)
    }

    fn call(&mut self, callee: &'a Expr<'a>, written: &'a [CallArg<'a>]) -> Result<Value> {
        let function = match callee {
            Expr::GetAttr(access) => match self.value(&access.expr)? {
                Value::Named(owner) => Value::Named(format!("{owner}.{}", access.name).into()),
                owner if !owner.is_plain() => {
                    return dates::method(owner.defined()?, access.name, self.arguments(written)?);
                }
                owner if methods::exists(&owner, access.name) => {
                    return methods::call(&owner, access.name, self.arguments(written)?);
                }
                owner => self.attribute(&owner, access.name)?,
            },
            other => self.value(other)?,
        };
        let arguments = self.arguments(written)?;
        match function {
            Value::Named(name) => self.context.call(&name, arguments),
            Value::Macro(index) => self.call_macro(self.macros[index], arguments),
            other => other.refuse("a function"),
        }
    }

    pub fn attribute(&self, value: &Value, name: &str) -> Result<Value> {
        let key = Key::from(name);
        let missing =
            |hint: String| Value::undefined(format!("the {} has no '{name}'{hint}", value.type_name()));
        match value.defined()? {
            plain if plain.is_plain() && methods::exists(plain, name) => {
                needs_python!(
                    "the method {}.{name} without a call (for a key, write ['{name}'])",
                    plain.type_name()
                )
            }
            Value::Dict(inner) if inner.items.contains_key(&key) => Ok(inner.items[&key].clone()),
            _ if name.starts_with("__") => wrong!("a template may not read '{name}'"),
            Value::Dict(inner) => {
                let names = inner.items.keys().take(100).filter_map(|key| match key {
                    Key::Text(text) => Some(&**text),
                    Key::Int(_) => None,
                });
                Ok(missing(suggest::hint(name, names)))
            }
            Value::Namespace(entries) => {
                Ok(entries.borrow().get(&key).cloned().unwrap_or_else(|| missing(String::new())))
            }
            Value::Record(_, inner) if inner.items.contains_key(&key) => Ok(inner.items[&key].clone()),
            Value::Member { value, .. } if name == "value" => Ok((*value).into()),
            Value::Loop { index, length } => statements::loop_attribute(*index, *length, name),
            Value::Named(owner) => self.context.attribute(owner, name),
            plain if plain.is_plain() => Ok(missing(String::new())),
            other => dates::attribute(other, name),
        }
    }

    pub fn item(&self, value: &Value, key: &Value) -> Result<Value> {
        let missing =
            || Ok(Value::undefined(format!("the {} has no item {}", value.type_name(), key.repr()?)));
        let position =
            |at: i128, length: usize| usize::try_from(if at < 0 { at + length as i128 } else { at }).ok();
        let found = match (value.defined()?, key.key()?) {
            (Value::Dict(inner), key) if inner.items.contains_key(&key) => Some(inner.items[&key].clone()),
            (_, Key::Text(name)) => return self.attribute(value, &name),
            (Value::Sequence(Shape::List | Shape::Tuple, inner), Key::Int(at)) => {
                position(at, inner.items.len()).and_then(|at| inner.items.get(at)).cloned()
            }
            (Value::Text(text), Key::Int(at)) => position(at, value.length()?)
                .and_then(|at| text.chars().nth(at))
                .map(|letter| letter.to_string().into()),
            (plain, _) if plain.is_plain() => None,
            (other, _) => needs_python!("an index into {}", other.type_name()),
        };
        found.map_or_else(missing, Ok)
    }
}

fn comparison(kind: CompareOpKind) -> &'static str {
    match kind {
        CompareOpKind::Eq => "==",
        CompareOpKind::Ne => "!=",
        CompareOpKind::Lt => "<",
        CompareOpKind::Lte => "<=",
        CompareOpKind::Gt => ">",
        CompareOpKind::Gte => ">=",
        CompareOpKind::In => "in",
        CompareOpKind::NotIn => "not in",
    }
}

fn literal(value: &minijinja::Value) -> Result<Value> {
    let converted = match value.kind() {
        ValueKind::None => Some(Value::None),
        ValueKind::Bool => Some(value.is_true().into()),
        ValueKind::String => value.as_str().map(Value::from),
        _ if value.is_integer() => i128::try_from(value.clone()).ok().map(Value::Int),
        _ => f64::try_from(value.clone()).ok().map(Value::Float),
    };
    converted.map_or_else(|| needs_python!("the literal {value}"), Ok)
}
