//! Jinja2's filters on collections, and its tests.

use std::cmp::Ordering;
use std::collections::HashSet;

use super::arithmetic::{apply, compare, equal, order, slice};
use super::evaluate::Evaluator;
use super::fault::{Result, needs_python, wrong};
use super::filters::apply_filter;
use super::methods;
use super::value::{Arguments, Shape, Value, check_length, flag, given};

impl Evaluator<'_> {
    pub fn filter(&self, name: &str, value: Value, arguments: Arguments) -> Result<Value> {
        self.spend()?;
        let value = value.usable()?;
        match name {
            "map" => self.map(&value, arguments),
            "select" | "reject" | "selectattr" | "rejectattr" => self.select(name, &value, arguments),
            "join" => {
                let [separator, attribute] = arguments.bind(["d", "attribute"])?;
                let items = value.items()?;
                let parts = items.iter().map(|item| self.field(item, attribute.as_ref())?.print());
                methods::join(&separator.unwrap_or("".into()).print()?, parts)
            }
            "sum" => {
                let [attribute, start] = arguments.bind(["attribute", "start"])?;
                value.items()?.iter().try_fold(start.unwrap_or(0.into()), |total, item| {
                    match self.field(item, attribute.as_ref())? {
                        // Python 3.12 began to compensate for rounding, so the answer depends on its version.
                        Value::Float(number) if (number * 1024.0).fract() != 0.0 => {
                            needs_python!("a sum of fractions")
                        }
                        item => apply("+", &total, &item),
                    }
                })
            }
            "sort" => {
                let [reverse, exact, attribute] =
                    arguments.bind(["reverse", "case_sensitive", "attribute"])?;
                Value::of(Shape::List, sorted(self.keyed(&value, exact, attribute)?, flag(reverse)?)?)
            }
            "dictsort" => {
                let [exact, by, reverse] = arguments.bind(["case_sensitive", "by", "reverse"])?;
                let position = match by.as_ref().map_or(Ok("key"), Value::text)? {
                    "key" => 0,
                    "value" => 1,
                    _ => wrong!("dictsort sorts by key or by value"),
                };
                let pairs = self.filter("items", value.defined()?.clone(), Arguments::default())?;
                Value::of(
                    Shape::List,
                    sorted(self.keyed(&pairs, exact, Some(position.into()))?, flag(reverse)?)?,
                )
            }
            "min" | "max" | "unique" => {
                let [exact, attribute] = arguments.bind(["case_sensitive", "attribute"])?;
                let keyed = self.keyed(&value, exact, attribute)?;
                if name == "unique" {
                    return unique(keyed);
                }
                Ok(sorted(keyed, name == "max")?.into_iter().next().unwrap_or_else(no_items))
            }
            "batch" => {
                let [size, filler] = arguments.bind(["linecount", "fill_with"])?;
                let size = Value::from(size).int::<usize>()?;
                if size == 0 {
                    needs_python!("batches of nothing");
                }
                let mut items = value.items()?;
                if let Some(filler) = given(filler) {
                    let length = items.len().next_multiple_of(size);
                    check_length(length.saturating_mul(size_of::<Value>()))?;
                    items.resize(length, filler);
                }
                Value::sequence(
                    Shape::Generator,
                    items.chunks(size).map(|batch| Value::of(Shape::List, batch.to_vec())),
                )
            }
            "list" | "first" | "last" | "reverse" | "items" => {
                arguments.bind([])?;
                rearrange(name, &value)
            }
            _ => {
                let result = apply_filter(name, value, arguments)?;
                if let (Value::Text(text) | Value::Markup(text), false) = (&result, name == "default") {
                    check_length(text.len())?;
                }
                Ok(result)
            }
        }
    }

    /// Follows a dotted path, as in `attribute='owner.name'`.
    fn field(&self, item: &Value, path: Option<&Value>) -> Result<Value> {
        self.spend()?;
        match path {
            None | Some(Value::None) => Ok(item.clone()),
            Some(Value::Text(path)) if path.contains(',') => needs_python!("several attributes at once"),
            Some(Value::Text(path)) => path.split('.').try_fold(item.clone(), |item, part| {
                self.item(&item, &part.parse::<u32>().map_or_else(|_| part.into(), Value::from))
            }),
            Some(key) => self.item(item, key),
        }?
        .usable()
    }

    /// Each item, after what it is compared by.
    fn keyed(
        &self,
        value: &Value,
        exact: Option<Value>,
        attribute: Option<Value>,
    ) -> Result<Vec<(Value, Value)>> {
        let exact = flag(exact)?;
        let pair = |item: Value| match self.field(&item, attribute.as_ref())? {
            Value::Text(text) if !exact => Ok((text.to_lowercase().into(), item)),
            key => Ok((key, item)),
        };
        value.items()?.into_iter().map(pair).collect()
    }

    fn map(&self, value: &Value, mut arguments: Arguments) -> Result<Value> {
        let items = if value.truth()? { value.items()? } else { Vec::new() }.into_iter();
        if arguments.positional.is_empty() {
            let [attribute, default] = arguments.bind(["attribute", "default"])?.map(given);
            if attribute.is_none() {
                wrong!("map needs the name of a filter, or an attribute");
            }
            let pick = |item| match (self.field(&item, Some(&attribute.clone().into()))?, &default) {
                (Value::Undefined(_), Some(default)) => Ok(default.clone()),
                (found, _) => Ok(found),
            };
            return Value::sequence(Shape::Generator, items.map(pick));
        }
        let name = arguments.positional.remove(0);
        Value::sequence(
            Shape::Generator,
            items.map(|item| self.filter(name.text()?, item, arguments.clone())),
        )
    }

    fn select(&self, name: &str, value: &Value, arguments: Arguments) -> Result<Value> {
        let mut rest = arguments.positional.into_iter();
        let attribute = if name.ends_with("attr") { rest.next() } else { None };
        if name.ends_with("attr") && attribute.is_none() {
            wrong!("{name} needs the name of an attribute");
        }
        let test_name = rest.next();
        let arguments = Arguments { positional: rest.collect(), named: arguments.named };
        let mut kept = Vec::new();
        for item in if value.truth()? { value.items()? } else { Vec::new() } {
            let subject = self.field(&item, attribute.as_ref())?;
            let passes = match &test_name {
                Some(test_name) => test(test_name.text()?, &subject, arguments.clone())?,
                None => subject.truth()?,
            };
            if passes == name.starts_with("select") {
                kept.push(item);
            }
        }
        Value::of(Shape::Generator, kept)
    }
}

fn no_items() -> Value {
    Value::undefined("the list is empty".into())
}

fn rearrange(name: &str, value: &Value) -> Result<Value> {
    match (name, value) {
        ("items", Value::Dict(inner)) => methods::pairs(&inner.items, Shape::Generator),
        ("items", Value::Undefined(_)) => Value::sequence(Shape::Generator, []),
        ("items", other) => other.refuse("a dict"),
        ("list", _) => Value::of(Shape::List, value.items()?),
        ("first", _) => Ok(value.items()?.into_iter().next().unwrap_or_else(no_items)),
        ("last", Value::Sequence(Shape::Generator, _)) => wrong!("this has no last item: add `| list` first"),
        ("last", _) => Ok(value.items()?.pop().unwrap_or_else(no_items)),
        (_, Value::Text(_)) => slice(value, [None, None, Some(-1)]),
        (_, Value::Sequence(Shape::Generator, _)) => Value::of(Shape::List, value.items()?.into_iter().rev()),
        _ => Value::of(Shape::Generator, value.items()?.into_iter().rev()),
    }
}

fn unique(keyed: Vec<(Value, Value)>) -> Result<Value> {
    let (mut seen, mut kept) = (HashSet::new(), Vec::new());
    for (key, item) in keyed {
        if seen.insert(key.key()?) {
            kept.push(item);
        }
    }
    Value::of(Shape::Generator, kept)
}

/// A stable merge sort. The standard one cannot stop at a pair that has no order.
fn sorted(keyed: Vec<(Value, Value)>, reverse: bool) -> Result<Vec<Value>> {
    fn sort(mut items: Vec<(Value, Value)>, earlier: Ordering) -> Result<Vec<(Value, Value)>> {
        if items.len() < 2 {
            return Ok(items);
        }
        let mut right = sort(items.split_off(items.len() / 2), earlier)?.into_iter().peekable();
        let mut merged = Vec::new();
        for item in sort(items, earlier)? {
            while right.peek().map(|next| order(&next.0, &item.0)).transpose()? == Some(earlier) {
                merged.extend(right.next());
            }
            merged.push(item);
        }
        merged.extend(right);
        Ok(merged)
    }
    let earlier = if reverse { Ordering::Greater } else { Ordering::Less };
    Ok(sort(keyed, earlier)?.into_iter().map(|(_, item)| item).collect())
}

pub fn test(name: &str, value: &Value, arguments: Arguments) -> Result<bool> {
    let [other] = arguments.bind(["other"])?;
    let remainder = |divisor: &Value, rest: i32| equal(&apply("%", value, divisor)?, &rest.into());
    if let Some(other) = other {
        let sign = match name {
            "eq" | "equalto" | "==" => "==",
            "ne" | "!=" => "!=",
            "lt" | "lessthan" | "<" => "<",
            "gt" | "greaterthan" | ">" => ">",
            "le" | "<=" => "<=",
            "ge" | ">=" => ">=",
            "in" => "in",
            "divisibleby" => return remainder(&other, 0),
            _ => needs_python!("the test '{name}'"),
        };
        return compare(sign, value, &other);
    }
    let known = value.is_plain() || matches!(value, Value::Undefined(_) | Value::Moment(_));
    Ok(match name {
        "defined" => !matches!(value, Value::Undefined(_) | Value::Omitted),
        "undefined" => matches!(value, Value::Undefined(_) | Value::Omitted),
        "none" => matches!(value, Value::None),
        "true" => matches!(value, Value::Bool(true)),
        "false" => matches!(value, Value::Bool(false)),
        "boolean" => matches!(value, Value::Bool(_)),
        "integer" => matches!(value, Value::Int(_)),
        "float" => matches!(value, Value::Float(_)),
        "number" => value.as_float().is_some(),
        "string" => matches!(value, Value::Text(_) | Value::Markup(_) | Value::Member { .. }),
        "mapping" if known => matches!(value, Value::Dict(_)),
        "sequence" | "iterable" if known => value.defined()?.length().is_ok(),
        "odd" => remainder(&2.into(), 1)?,
        "even" => remainder(&2.into(), 0)?,
        _ => needs_python!("the test '{name}' here"),
    })
}
