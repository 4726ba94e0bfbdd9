//! Python's operators.

use std::cmp::Ordering;

use chrono::TimeDelta;

use super::dates;
use super::fault::{Result, needs_python, wrong};
use super::format;
use super::value::{Shape, Value, check_length};

/// Up to here a float holds every integer, so mixing the two is exact.
const EXACT: u128 = 1 << 53;

pub fn apply(sign: &str, left: &Value, right: &Value) -> Result<Value> {
    use Value::{Sequence, Text};
    let (left, right) = (left.defined()?, right.defined()?);
    if let (Some(left), Some(right)) = (left.as_int(), right.as_int()) {
        return integers(sign, left, right);
    }
    if let (Some(left), Some(right)) = (left.as_float(), right.as_float()) {
        return floats(sign, left, right);
    }
    match (sign, left, right) {
        ("+", Text(left), Text(right)) => concatenate(left, right),
        ("+", Sequence(shape @ (Shape::List | Shape::Tuple), left), Sequence(other, right))
            if shape == other =>
        {
            Value::of(*shape, left.items.iter().chain(&right.items).cloned())
        }
        ("*", Text(text), count) | ("*", count, Text(text)) => {
            let count = count.int::<i64>()?.max(0) as usize;
            check_length(text.len().saturating_mul(count))?;
            Ok(text.repeat(count).into())
        }
        ("*", Sequence(shape @ (Shape::List | Shape::Tuple), inner), count)
        | ("*", count, Sequence(shape @ (Shape::List | Shape::Tuple), inner)) => {
            let length = inner.items.len().saturating_mul(count.int::<i64>()?.max(0) as usize);
            check_length(length.saturating_mul(8))?;
            Value::of(*shape, inner.items.iter().cycle().take(length).cloned())
        }
        ("%", Text(pattern), values) => Ok(format::percent(pattern, values)?.into()),
        _ => dates::arithmetic(sign, left, right)?.map_or_else(|| mismatch(sign, left, right), Ok),
    }
}

pub fn concatenate(left: &str, right: &str) -> Result<Value> {
    check_length(left.len() + right.len())?;
    Ok([left, right].concat().into())
}

fn mismatch<T>(sign: &str, left: &Value, right: &Value) -> Result<T> {
    let known = |value: &Value| value.is_plain() || matches!(value, Value::Moment(_) | Value::Delta(_));
    let (one, other) = (left.type_name(), right.type_name());
    if known(left) && known(right) && (one != other || !matches!(left, Value::Delta(_))) {
        wrong!("'{sign}' does not work on {one} and {other}");
    }
    needs_python!("'{sign}' on {one} and {other}")
}

fn integers(sign: &str, left: i128, right: i128) -> Result<Value> {
    if right == 0 && ["/", "//", "%"].contains(&sign) {
        wrong!("division by zero");
    }
    let floor =
        || Some(left.checked_div(right)? - i128::from(left % right != 0 && (left < 0) != (right < 0)));
    let result = match sign {
        "+" => left.checked_add(right),
        "-" => left.checked_sub(right),
        "*" => left.checked_mul(right),
        "//" => floor(),
        "%" => floor().and_then(|quotient| left.checked_sub(quotient.checked_mul(right)?)),
        "**" if right >= 0 => u32::try_from(right).ok().and_then(|power| left.checked_pow(power)),
        _ if left.unsigned_abs().max(right.unsigned_abs()) <= EXACT => {
            return floats(sign, left as f64, right as f64);
        }
        _ => needs_python!("dividing so large an integer"),
    };
    // Python has no such limit, but would spend without bound on a number like `9 ** 9 ** 9`.
    result.map_or_else(
        || wrong!("an integer in a template must fit in 128 bits"),
        |number| Ok(Value::Int(number)),
    )
}

fn floats(sign: &str, left: f64, right: f64) -> Result<Value> {
    if right == 0.0 && ["/", "//", "%"].contains(&sign) {
        wrong!("division by zero");
    }
    let remainder = match left % right {
        0.0 => 0f64.copysign(right),
        rest if (rest < 0.0) != (right < 0.0) => rest + right,
        rest => rest,
    };
    Ok(Value::Float(match sign {
        "+" => left + right,
        "-" => left - right,
        "*" => left * right,
        "/" => left / right,
        "%" => remainder,
        "//" => ((left - remainder) / right).round().copysign(left / right),
        _ => match left.powf(right) {
            power if power.is_finite() => power,
            _ => needs_python!("{left} ** {right}"),
        },
    }))
}

pub fn negate(value: &Value) -> Result<Value> {
    match value {
        Value::Float(number) => Ok(Value::Float(-number)),
        Value::Delta(delta) => Ok(Value::Delta(TimeDelta::zero() - *delta)),
        other => integers("-", 0, other.int()?),
    }
}

pub fn equal(left: &Value, right: &Value) -> Result<bool> {
    use Value::{Dict, LazyNone, Markup, Sequence, Text};
    match (left.defined()?, right.defined()?) {
        (Value::None | LazyNone, Value::None | LazyNone) => Ok(true),
        (Value::None | LazyNone, _) | (_, Value::None | LazyNone) => Ok(false),
        (Value::Member { value, .. }, Text(text)) | (Text(text), Value::Member { value, .. }) => {
            Ok(**value == **text)
        }
        (Text(left) | Markup(left), Text(right) | Markup(right)) => Ok(left == right),
        (Sequence(shape @ (Shape::List | Shape::Tuple), left), Sequence(other, right)) if shape == other => {
            Ok(left.items.len() == right.items.len()
                && first_difference(&left.items, &right.items)?.is_none())
        }
        (Dict(left), Dict(right)) => {
            for (key, value) in &left.items {
                if !right.items.get(key).map_or(Ok(false), |other| equal(value, other))? {
                    return Ok(false);
                }
            }
            Ok(left.items.len() == right.items.len())
        }
        _ if left.is_plain() && right.is_plain() && left.as_float().and(right.as_float()).is_none() => {
            Ok(false)
        }
        (Value::Moment(_), Text(_)) | (Text(_), Value::Moment(_)) => Ok(false),
        _ => match order(left, right) {
            Ok(order) => Ok(order == Ordering::Equal),
            Err(_) => needs_python!("comparing {} and {}", left.type_name(), right.type_name()),
        },
    }
}

fn first_difference<'a>(left: &'a [Value], right: &'a [Value]) -> Result<Option<(&'a Value, &'a Value)>> {
    for (left, right) in left.iter().zip(right) {
        if !equal(left, right)? {
            return Ok(Some((left, right)));
        }
    }
    Ok(None)
}

pub fn order(left: &Value, right: &Value) -> Result<Ordering> {
    order_for("<", left, right)
}

/// `sign` is the comparison to blame, if the two have no order.
fn order_for(sign: &str, left: &Value, right: &Value) -> Result<Ordering> {
    use Value::{Clock, Date, Delta, Interval, Moment, Sequence, Text};
    if let (Some(left), Some(right)) = (left.as_int(), right.as_int()) {
        return Ok(left.cmp(&right));
    }
    if let (Some(one), Some(other)) = (left.as_float(), right.as_float()) {
        let exact = left.as_int().or(right.as_int()).is_none_or(|number| number.unsigned_abs() <= EXACT);
        return one
            .partial_cmp(&other)
            .filter(|_| exact)
            .map_or_else(|| needs_python!("{one} < {other}"), Ok);
    }
    match (left.defined()?, right.defined()?) {
        (Text(left), Text(right)) => Ok(left.cmp(right)),
        (Sequence(shape @ (Shape::List | Shape::Tuple), left), Sequence(other, right)) if shape == other => {
            match first_difference(&left.items, &right.items)? {
                Some((left, right)) => order_for(sign, left, right),
                None => Ok(left.items.len().cmp(&right.items.len())),
            }
        }
        (Moment(left), Moment(right)) => Ok(left.since(right)?.cmp(&TimeDelta::zero())),
        (Date(left), Date(right)) => Ok(left.cmp(right)),
        (Clock(left), Clock(right)) => Ok(left.cmp(right)),
        (Delta(left) | Interval(left), Delta(right)) => Ok(left.cmp(right)),
        _ => mismatch(sign, left, right),
    }
}

pub fn contains(container: &Value, item: &Value) -> Result<bool> {
    match container {
        Value::Text(text) | Value::Markup(text) => Ok(text.contains(item.text()?)),
        Value::Dict(inner) => Ok(inner.items.contains_key(&item.key()?)),
        other => other.items()?.iter().try_fold(false, |found, member| Ok(found || equal(member, item)?)),
    }
}

/// `sign` is one of Python's comparisons, or `in`.
pub fn compare(sign: &str, left: &Value, right: &Value) -> Result<bool> {
    Ok(match sign {
        "==" => equal(left, right)?,
        "!=" => !equal(left, right)?,
        "in" => contains(right, left)?,
        "not in" => !contains(right, left)?,
        "<" => order_for(sign, left, right)?.is_lt(),
        "<=" => order_for(sign, left, right)?.is_le(),
        ">" => order_for(sign, left, right)?.is_gt(),
        _ => order_for(sign, left, right)?.is_ge(),
    })
}

pub fn slice(value: &Value, [start, stop, step]: [Option<i64>; 3]) -> Result<Value> {
    let (items, step) = (value.items()?, step.unwrap_or(1));
    if step == 0 {
        wrong!("the step of a slice cannot be zero");
    }
    let length = items.len() as i64;
    let (lowest, highest) = if step > 0 { (0, length) } else { (-1, length - 1) };
    let place = |at: i64| (if at < 0 { at + length } else { at }).clamp(lowest, highest);
    let first = start.map_or(if step > 0 { lowest } else { highest }, place);
    let end = stop.map_or(if step > 0 { highest } else { lowest }, place);
    let positions = std::iter::successors(Some(first), |at| at.checked_add(step));
    let inside = positions.take_while(|&at| if step > 0 { at < end } else { at > end });
    let chosen = inside.map(|at| &items[at as usize]);
    match value {
        Value::Text(_) => Ok(chosen.map(Value::text).collect::<Result<String>>()?.into()),
        Value::Sequence(shape @ (Shape::List | Shape::Tuple), _) => Value::of(*shape, chosen.cloned()),
        other => other.refuse("something to slice"),
    }
}
