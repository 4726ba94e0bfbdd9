//! One field of a cron expression, read in the dialect that Airflow accepts.
//!
//! That dialect differs from croner's (ranges wrap, `L5` is the last Friday, `5-5` is the whole
//! field), so each field is reduced here to plain values, which croner cannot misread.

use std::collections::BTreeSet;

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Field {
    pub name: &'static str,
    min: u32,
    max: u32,
    names: &'static [&'static str],
}

pub(super) const SECOND: Field = Field { name: "second", min: 0, max: 59, names: &[] };
pub(super) const MINUTE: Field = Field { name: "minute", min: 0, max: 59, names: &[] };
pub(super) const HOUR: Field = Field { name: "hour", min: 0, max: 23, names: &[] };
pub(super) const DAY: Field = Field { name: "day of month", min: 1, max: 31, names: &[] };
pub(super) const MONTH: Field = Field {
    name: "month",
    min: 1,
    max: 12,
    names: &["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"],
};
pub(super) const WEEKDAY: Field =
    Field { name: "day of week", min: 0, max: 6, names: &["sun", "mon", "tue", "wed", "thu", "fri", "sat"] };
pub(super) const YEAR: Field = Field { name: "year", min: 1970, max: 2099, names: &[] };

/// What a field selects.
#[derive(Default)]
pub(super) struct Selection {
    /// Written as `*` or `?`. In a day field that is not the same as listing every day.
    any: bool,
    values: BTreeSet<u32>,
    /// Days that depend on the month, as croner writes them: `L`, `5#2` and `5#L`.
    pub positions: BTreeSet<String>,
    /// The day of `15W`.
    pub nearest_weekday: Option<u32>,
}

impl Selection {
    pub fn contains(&self, value: u32) -> bool {
        self.any || self.values.contains(&value)
    }
}

impl Field {
    /// Reads lowercase `text`. `seed` settles what `R` stands for.
    pub fn parse(self, text: &str, seed: u32) -> Result<Selection, String> {
        let mut selection = Selection::default();
        if text == "?" && (self == DAY || self == WEEKDAY) {
            selection.any = true;
        } else if self == DAY
            && let Some(day) = text.strip_suffix('w').or(text.strip_prefix('w'))
            && is_number(day)
        {
            selection.nearest_weekday = Some(self.value(day)?);
        } else if let Some(choice) = text.strip_prefix('r') {
            selection.values.extend(self.choose(choice, seed)?);
        } else {
            text.split(',').try_for_each(|item| self.add(item, &mut selection))?;
        }
        if self == WEEKDAY
            && !selection.positions.is_empty()
            && (selection.any || !selection.values.is_empty())
        {
            return Err("plain days cannot be listed together with # or L".into());
        }
        Ok(selection)
    }

    /// The selection in croner's syntax, as short as it can be, since descriptions are made from it.
    pub fn write(self, selection: &Selection) -> String {
        if let Some(day) = selection.nearest_weekday {
            return if day == DAY.max { "LW".into() } else { format!("{day}W") };
        }
        let values: Vec<u32> = selection.values.iter().copied().collect();
        let is_every = |step: u32| (self.min..=self.max).step_by(step as usize).eq(values.iter().copied());
        let is_time = [SECOND, MINUTE, HOUR].contains(&self);
        if selection.any || (self != DAY && self != WEEKDAY && is_every(1)) {
            return "*".into();
        }
        if let [0, step, _, ..] = values[..]
            && is_time
            && is_every(step)
        {
            return format!("*/{step}");
        }
        let runs = values.chunk_by(|left, right| left + 1 == *right).map(|run| match run {
            [first, .., last] => format!("{first}-{last}"),
            _ => run[0].to_string(),
        });
        runs.chain(selection.positions.iter().cloned()).collect::<Vec<_>>().join(",")
    }

    fn add(self, item: &str, selection: &mut Selection) -> Result<(), String> {
        if item == "*" {
            selection.any = true;
        } else if self == DAY && item == "l" {
            selection.positions.insert("L".into());
        } else if self == WEEKDAY
            && let Some(day) = item.strip_prefix('l').filter(|day| is_number(day))
        {
            selection.positions.insert(format!("{}#L", self.value(day)?));
        } else if self == WEEKDAY
            && let Some((days, week)) = item.split_once('#').filter(|(days, _)| !days.contains('/'))
        {
            let week = number(week).filter(|week| (1..=5).contains(week));
            let week = week.ok_or("# takes a week from 1 to 5; the last Friday is written L5")?;
            selection.positions.extend(self.range(days)?.iter().map(|day| format!("{day}#{week}")));
        } else {
            selection.values.extend(self.range(item)?);
        }
        Ok(())
    }

    /// `5`, `1-5`, `22-2`, `*/5`, `10/5` or `10-30/5`.
    fn range(self, item: &str) -> Result<Vec<u32>, String> {
        let (bounds, step) = split_step(item)?;
        let (low, high) = match bounds.split_once('-') {
            Some((low, "l")) if self == DAY => (self.value(low)?, self.max),
            Some((low, high)) => match (self.value(low)?, self.value(high)?) {
                (low, high) if self == YEAR && low > high => return Err("the years are reversed".into()),
                // Once round the field, which is how `0-7` comes to mean every day of the week.
                (low, high) if self != YEAR && low == high => (self.min, self.max),
                bounds => bounds,
            },
            None if step.is_none() => return Ok(vec![self.value(bounds)?]),
            None if bounds == "*" => (self.min, self.max),
            None => (self.value(bounds)?, self.max),
        };
        let size = self.max - self.min + 1;
        let end = if high < low { high + size } else { high };
        let values = (low..=end).step_by(step.unwrap_or(1) as usize);
        Ok(values.map(|value| self.min + (value - self.min) % size).collect())
    }

    /// What follows the `R` of `R`, `R(0-29)`, `R/15` or `R(0-29)/15`.
    fn choose(self, choice: &str, seed: u32) -> Result<Vec<u32>, String> {
        let (bounds, step) = split_step(choice)?;
        let within = bounds.strip_prefix('(').and_then(|rest| rest.strip_suffix(')')?.split_once('-'));
        let (low, high) = match within {
            None if bounds.is_empty() => (self.min, self.max),
            Some((low, "7")) if self == WEEKDAY => (self.value(low)?, 7),
            Some((low, high)) => (self.value(low)?, self.value(high)?),
            None => return Err("R is written R, R(0-29) or R/15".into()),
        };
        if low >= high {
            return Err("the range of R must go upwards".into());
        }
        let step = step.unwrap_or(u32::MAX).min(high - low + 1);
        let values = (low + seed % step..=high).step_by(step as usize);
        Ok(values.map(|value| value % (self.max + 1)).collect())
    }

    fn value(self, text: &str) -> Result<u32, String> {
        let named = || (self.min..).zip(self.names).find(|(_, name)| **name == text).map(|(value, _)| value);
        match number(text).or_else(named) {
            Some(7) if self == WEEKDAY => Ok(0),
            Some(value) if (self.min..=self.max).contains(&value) => Ok(value),
            _ => Err(format!("{text:?} is not a value from {} to {}", self.min, self.max)),
        }
    }
}

fn split_step(item: &str) -> Result<(&str, Option<u32>), String> {
    let Some((bounds, step)) = item.split_once('/') else { return Ok((item, None)) };
    let size = number(step).filter(|&size| size > 0);
    Ok((bounds, Some(size.ok_or_else(|| format!("the step {step:?} is not a number above 0"))?)))
}

fn number(text: &str) -> Option<u32> {
    text.parse().ok().filter(|_| is_number(text))
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}
