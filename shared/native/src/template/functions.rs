//! Jinja2's global functions and Airflow's `macros`.

use std::cell::RefCell;
use std::rc::Rc;

use chrono::{NaiveDate, SubsecRound, Utc};

use super::arithmetic::apply;
use super::dates::{self, DAY, HOUR, MINUTE, Moment, Relative, SECOND};
use super::fault::{Result, needs_python, wrong};
use super::json::{self, Style};
use super::value::{Arguments, Key, Shape, Value, flag, given, int_or};

/// As in Jinja2's sandbox.
const LONGEST_RANGE: i128 = 100_000;

pub fn call(name: &str, arguments: Arguments) -> Result<Value> {
    let now = || Utc::now().trunc_subsecs(6);
    Ok(match name {
        "range" => range(arguments)?,
        "dict" | "namespace" if arguments.positional.is_empty() => {
            let entries = arguments.named.into_iter().map(|(key, value)| Ok((Key::from(&*key), value)));
            match Value::dict(entries)? {
                Value::Dict(inner) if name == "namespace" => {
                    Value::Namespace(Rc::new(RefCell::new(inner.items.clone())))
                }
                dict => dict,
            }
        }
        "macros.ds_add" => {
            let [date, days] = arguments.exactly(["ds", "days"])?;
            if !days.truth()? {
                return Ok(Value::Text(date.print()?));
            }
            let date = date.print()?;
            // The usual form is read without compiling a pattern.
            let usual = date.parse::<NaiveDate>().ok().filter(|parsed| parsed.to_string() == *date);
            let start = usual
                .map_or_else(|| Moment::strptime(&date, "%Y-%m-%d"), |date| Ok(Moment::of_date(date)))?;
            let end = apply("+", &start.into(), &Value::Delta(dates::delta([(Some(days), DAY)])?))?;
            Value::Text(dates::method(&end, "date", Arguments::default())?.print()?)
        }
        "macros.ds_format" => {
            let [date, input, output] = arguments.exactly(["ds", "input_format", "output_format"])?;
            Moment::strptime(&date.print()?, input.text()?)?.strftime(output.text()?)?.into()
        }
        "macros.timedelta" => {
            let amounts = arguments.bind([
                "days",
                "seconds",
                "microseconds",
                "milliseconds",
                "minutes",
                "hours",
                "weeks",
            ])?;
            Value::Delta(dates::delta(amounts.into_iter().zip([
                DAY,
                SECOND,
                1,
                1000,
                MINUTE,
                HOUR,
                7 * DAY,
            ]))?)
        }
        "macros.datetime" => {
            let mut fields = [0; 7];
            for (field, value) in fields.iter_mut().zip(arguments.bind(dates::FIELDS)?) {
                *field = int_or(value, 0)?;
            }
            Moment::naive(dates::compose(fields)?).into()
        }
        "macros.datetime.strptime" => {
            let [text, format] = arguments.exactly(["text", "format"])?;
            Moment::strptime(text.text()?, format.text()?)?.into()
        }
        "macros.dateutil.relativedelta.relativedelta" => relative(arguments)?,
        "macros.json.loads" => json::parse(arguments.exactly(["s"])?[0].text()?)?,
        "macros.json.dumps" => {
            let [value, indent, sort_keys] = arguments.bind(["obj", "indent", "sort_keys"])?;
            let indent = given(indent).map(|width| width.int::<u8>().map(usize::from)).transpose()?;
            Style { indent, sort_keys: flag(sort_keys)?, ..Style::default() }.dump(&value.into())?.into()
        }
        _ if !arguments.positional.is_empty() || !arguments.named.is_empty() => needs_python!("{name}(...)"),
        "macros.datetime.utcnow" => Moment::naive(now().naive_utc()).into(),
        "macros.datetime.now" | "macros.datetime.today" => {
            Moment::naive(now().with_timezone(&chrono::Local).naive_local()).into()
        }
        "macros.time.time" => (now().timestamp_micros() as f64 / 1e6).into(),
        "macros.random" => rand::random::<f64>().into(),
        _ => needs_python!("{name}()"),
    })
}

fn range(arguments: Arguments) -> Result<Value> {
    let [first, second, step] = arguments.bind(["", "", ""])?;
    let first = Value::from(first).int::<i64>()?;
    let (start, stop) = second.map_or(Ok((0, first)), |stop| stop.int().map(|stop: i64| (first, stop)))?;
    let [start, stop, step] = [start, stop, int_or(step, 1)?].map(i128::from);
    if step == 0 {
        wrong!("the step of a range cannot be zero");
    }
    let length = ((stop - start + step - step.signum()) / step).max(0);
    if length > LONGEST_RANGE {
        wrong!("a range can have at most {LONGEST_RANGE} items");
    }
    Value::of(Shape::View, (0..length).map(|at| Value::Int(start + at * step)))
}

fn relative(mut arguments: Arguments) -> Result<Value> {
    let mut take = |name: &str| arguments.named.shift_remove(name);
    let months = i64::from(int_or(take("years"), 0i32)?) * 12 + i64::from(int_or(take("months"), 0i32)?);
    let units =
        [("weeks", 7 * DAY), ("days", DAY), ("hours", HOUR), ("minutes", MINUTE), ("seconds", SECOND)];
    let delta = dates::delta(units.map(|(name, unit)| (take(name), unit)))?;
    let mut fields = [None; 7];
    for (field, name) in fields.iter_mut().zip(dates::FIELDS) {
        *field = given(take(name)).map(|value| value.int()).transpose()?;
    }
    if fields[..3].contains(&Some(0)) || fields[1] > Some(12) {
        needs_python!("a relativedelta with a field out of range");
    }
    arguments.bind([])?;
    Ok(Value::Relative(Rc::new(Relative { months, delta, fields })))
}
