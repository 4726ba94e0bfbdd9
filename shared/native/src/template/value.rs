//! Python's values, as far as templates need them.

use std::cell::RefCell;
use std::rc::Rc;

use chrono::{NaiveDate, NaiveTime, TimeDelta};
use indexmap::IndexMap;
use leeward_core::limits;
use leeward_core::schedule::Zone;

use super::dates::{Moment, Relative};
use super::fault::{Result, needs_python, wrong};

#[derive(Clone)]
pub enum Value {
    /// Any use but a test is an error, with this message.
    Undefined(Rc<str>),
    /// What `a if b` gives when `b` is false.
    Omitted,
    None,
    /// Airflow 3's lazy wrapper around `None`, which prints as one but fails `is none`.
    LazyNone,
    /// A part of an XCom that only Python can use, by the name of its type. The rest of the XCom can still be read.
    Foreign(Rc<str>),
    Bool(bool),
    Int(i128),
    Float(f64),
    Text(Rc<str>),
    /// From `tojson` and `escape`. It escapes whatever is added to it.
    Markup(Rc<str>),
    Sequence(Shape, Rc<Measured<Vec<Value>>>),
    Dict(Rc<Measured<Entries>>),
    /// An object that has these attributes, and others that only Python knows.
    Record(&'static str, Rc<Measured<Entries>>),
    Namespace(Rc<RefCell<Entries>>),
    /// A part of Airflow's context or a function, by its dotted name.
    Named(Rc<str>),
    /// The position of a macro among those that the template has defined.
    Macro(usize),
    /// A member of an enumeration of texts.
    Member {
        class: &'static str,
        value: &'static str,
    },
    Loop {
        index: usize,
        length: usize,
    },
    Moment(Moment),
    Date(NaiveDate),
    Clock(NaiveTime),
    Delta(TimeDelta),
    /// The difference of two of pendulum's moments.
    Interval(TimeDelta),
    Relative(Rc<Relative>),
    Zone(Zone),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    List,
    Tuple,
    /// A range, a view of a dict or a lazy list of XComs: it has a length, and prints in a way of its own.
    View,
    /// What `map` and `select` give. It is always true, and can be read only once.
    Generator,
}

pub type Entries = IndexMap<Key, Value>;

#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Key {
    Int(i128),
    Text(Rc<str>),
}

/// A container that knows its size with all that it holds, so that sharing cannot hide an enormous value.
pub struct Measured<T> {
    pub items: T,
    size: Size,
    read: std::cell::Cell<bool>,
}

#[derive(Clone, Copy, Default)]
struct Size {
    bytes: usize,
    depth: usize,
}

impl Size {
    /// Room for the largest XCom, whose items count for at least a word each.
    const LARGEST: usize = 4 * limits::XCOM_BYTES;

    fn add(&mut self, value: &Value) -> Result<()> {
        let part = match value {
            Value::Text(text) | Value::Markup(text) => Self { bytes: text.len(), depth: 0 },
            Value::Sequence(_, inner) => inner.size,
            Value::Dict(inner) | Value::Record(_, inner) => inner.size,
            Value::Namespace(_) => needs_python!("a namespace inside another value"),
            _ => Self::default(),
        };
        self.bytes += part.bytes + size_of::<Value>();
        self.depth = self.depth.max(part.depth + 1);
        if self.bytes > Self::LARGEST || self.depth > 2 * limits::DOCUMENT_DEPTH {
            wrong!("the template builds a value that is too large or too deeply nested");
        }
        Ok(())
    }
}

pub fn check_length(bytes: usize) -> Result<()> {
    if bytes > limits::RENDERED_BYTES {
        wrong!("the template gives more than the limit of {} MiB", limits::RENDERED_BYTES >> 20);
    }
    Ok(())
}

impl Value {
    pub fn sequence(shape: Shape, values: impl IntoIterator<Item = Result<Value>>) -> Result<Self> {
        let (mut items, mut size) = (Vec::new(), Size::default());
        for value in values {
            let value = value?;
            size.add(&value)?;
            items.push(value);
        }
        Ok(Self::Sequence(shape, Rc::new(Measured { items, size, read: false.into() })))
    }

    pub fn of<T: Into<Value>>(shape: Shape, values: impl IntoIterator<Item = T>) -> Result<Self> {
        Self::sequence(shape, values.into_iter().map(|value| Ok(value.into())))
    }

    fn entries(pairs: impl IntoIterator<Item = Result<(Key, Value)>>) -> Result<Rc<Measured<Entries>>> {
        let (mut items, mut size) = (Entries::new(), Size::default());
        for pair in pairs {
            let (key, value) = pair?;
            size.add(&key.clone().into())?;
            size.add(&value)?;
            items.insert(key, value);
        }
        Ok(Rc::new(Measured { items, size, read: false.into() }))
    }

    pub fn dict(pairs: impl IntoIterator<Item = Result<(Key, Value)>>) -> Result<Self> {
        Self::entries(pairs).map(Self::Dict)
    }

    pub fn record<'a>(
        name: &'static str,
        fields: impl IntoIterator<Item = (&'a str, Value)>,
    ) -> Result<Self> {
        Ok(Self::Record(name, Self::entries(fields.into_iter().map(|(key, value)| Ok((key.into(), value))))?))
    }

    pub fn undefined(message: String) -> Self {
        Self::Undefined(message.into())
    }

    pub fn type_name(&self) -> &str {
        match self {
            Self::Undefined(_) | Self::Omitted => "undefined",
            Self::None | Self::LazyNone => "None",
            Self::Bool(_) => "bool",
            Self::Int(_) => "int",
            Self::Float(_) => "float",
            Self::Text(_) => "str",
            Self::Markup(_) => "Markup",
            Self::Sequence(Shape::List, _) => "list",
            Self::Sequence(Shape::Tuple, _) => "tuple",
            Self::Sequence(..) => "iterable",
            Self::Dict(_) => "dict",
            Self::Record(name, _) | Self::Member { class: name, .. } => name,
            Self::Namespace(_) => "namespace",
            Self::Named(name) | Self::Foreign(name) => name,
            Self::Macro(_) => "macro",
            Self::Loop { .. } => "loop",
            Self::Moment(_) => "datetime",
            Self::Date(_) => "date",
            Self::Clock(_) => "time",
            Self::Delta(_) => "timedelta",
            Self::Interval(_) => "Interval",
            Self::Relative(_) => "relativedelta",
            Self::Zone(_) => "timezone",
        }
    }

    /// Whether it is of one of the types that JSON has, whose behaviour is known in full.
    pub fn is_plain(&self) -> bool {
        use Value::{Bool, Dict, Float, Int, Sequence, Text};
        matches!(
            self,
            Self::None | Bool(_) | Int(_) | Float(_) | Text(_) | Dict(_) | Sequence(Shape::List, _)
        )
    }

    pub fn usable(self) -> Result<Self> {
        if let Self::Foreign(_) = self { self.defined().cloned() } else { Ok(self) }
    }

    pub fn defined(&self) -> Result<&Self> {
        match self {
            Self::Foreign(kind) => needs_python!("a result of the type {kind} (return text in its place)"),
            Self::Undefined(message) => wrong!("{message}"),
            value => Ok(value),
        }
    }

    /// The fault for a value that is not of the type that was wanted.
    pub fn refuse<T>(&self, wanted: &str) -> Result<T> {
        if self.defined()?.is_plain() {
            wrong!("expected {wanted}, not {}", self.type_name());
        }
        needs_python!("using {} as {wanted}", self.type_name())
    }

    pub fn truth(&self) -> Result<bool> {
        Ok(match self.defined()? {
            Self::Omitted | Self::None | Self::LazyNone => false,
            Self::Bool(truth) => *truth,
            Self::Int(number) => *number != 0,
            Self::Float(number) => *number != 0.0,
            Self::Text(text) | Self::Markup(text) => !text.is_empty(),
            Self::Sequence(shape, inner) => *shape == Shape::Generator || !inner.items.is_empty(),
            Self::Dict(inner) => !inner.items.is_empty(),
            Self::Delta(delta) | Self::Interval(delta) => !delta.is_zero(),
            Self::Relative(_) => needs_python!("the truth of a relativedelta"),
            _ => true,
        })
    }

    pub fn text(&self) -> Result<&str> {
        match self {
            Self::Text(text) | Self::Markup(text) => Ok(text),
            other => other.refuse("text"),
        }
    }

    pub fn as_int(&self) -> Option<i128> {
        match self {
            Self::Bool(truth) => Some((*truth).into()),
            Self::Int(number) => Some(*number),
            _ => None,
        }
    }

    pub fn as_float(&self) -> Option<f64> {
        match self {
            Self::Float(number) => Some(*number),
            other => other.as_int().map(|number| number as f64),
        }
    }

    pub fn int<T: TryFrom<i128>>(&self) -> Result<T> {
        let Some(number) = self.as_int() else { return self.refuse("a whole number") };
        T::try_from(number).or_else(|_| needs_python!("the number {number} here"))
    }

    pub fn float(&self) -> Result<f64> {
        self.as_float().map_or_else(|| self.refuse("a number"), Ok)
    }

    pub fn key(&self) -> Result<Key> {
        match self.defined()? {
            Self::Text(text) => Ok(Key::Text(text.clone())),
            Self::Int(number) => Ok(Key::Int(*number)),
            other => needs_python!("{} as the key of a dict", other.type_name()),
        }
    }

    pub fn length(&self) -> Result<usize> {
        match self {
            Self::Text(text) | Self::Markup(text) => Ok(text.chars().count()),
            Self::Sequence(Shape::Generator, _) => wrong!("this has no length: add `| list` first"),
            Self::Sequence(_, inner) => Ok(inner.items.len()),
            Self::Dict(inner) => Ok(inner.items.len()),
            other => other.refuse("something with a length"),
        }
    }

    pub fn items(&self) -> Result<Vec<Value>> {
        match self {
            Self::Text(text) => {
                check_length(text.len().saturating_mul(4))?;
                Ok(text.chars().map(|letter| letter.to_string().into()).collect())
            }
            Self::Sequence(Shape::Generator, inner) if inner.read.replace(true) => {
                needs_python!("reading a generator twice")
            }
            Self::Sequence(_, inner) => Ok(inner.items.clone()),
            Self::Dict(inner) => Ok(inner.items.keys().cloned().map(Value::from).collect()),
            other => other.refuse("something to loop over"),
        }
    }
}

macro_rules! conversions {
    ($($from:ty => $convert:expr;)*) => {$(
        impl From<$from> for Value {
            fn from(value: $from) -> Self {
                $convert(value)
            }
        }
    )*};
}

conversions! {
    bool => Value::Bool;
    f64 => Value::Float;
    i32 => |number: i32| Value::Int(number.into());
    u32 => |number: u32| Value::Int(number.into());
    i64 => |number: i64| Value::Int(number.into());
    usize => |number: usize| Value::Int(number as i128);
    &str => |text: &str| Value::Text(text.into());
    String => |text: String| Value::Text(text.into());
    Moment => Value::Moment;
    Key => |key| match key {
        Key::Int(number) => Value::Int(number),
        Key::Text(text) => Value::Text(text),
    };
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::None, Into::into)
    }
}

impl From<&str> for Key {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

/// The arguments of a call.
#[derive(Clone, Default)]
pub struct Arguments {
    pub positional: Vec<Value>,
    pub named: IndexMap<String, Value>,
}

impl Arguments {
    /// Matches them to a function's parameters. Python's function may have more, so a surplus is left to it.
    pub fn bind<const N: usize>(mut self, names: [&str; N]) -> Result<[Option<Value>; N]> {
        let mut positional = self.positional.into_iter();
        let bound = names.map(|name| positional.next().or_else(|| self.named.shift_remove(name)));
        match (positional.next(), self.named.first()) {
            (None, None) => Ok(bound),
            (_, Some((name, _))) => needs_python!("the argument '{name}' here"),
            _ => needs_python!("a call with more than {N} arguments here"),
        }
    }

    pub fn exactly<const N: usize>(self, names: [&str; N]) -> Result<[Value; N]> {
        let bound = self.bind(names)?;
        if let Some(missing) = bound.iter().position(Option::is_none) {
            wrong!("the argument '{}' is missing", names[missing]);
        }
        Ok(bound.map(Value::from))
    }
}

/// An optional argument, for which `None` means the same as leaving it out.
pub fn given(argument: Option<Value>) -> Option<Value> {
    argument.filter(|value| !matches!(value, Value::None))
}

pub fn flag(argument: Option<Value>) -> Result<bool> {
    argument.map_or(Ok(false), |value| value.truth())
}

pub fn int_or<T: TryFrom<i128>>(argument: Option<Value>, default: T) -> Result<T> {
    argument.map_or(Ok(default), |value| value.int())
}
