//! The schedules of EventBridge, which MWAA Serverless takes beside Airflow's.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::template::pattern;

/// The same schedule as Airflow would write it, or `None` if the text is not one of EventBridge's.
pub fn translate(text: &str) -> Option<Result<String, &'static str>> {
    let inside = |word: &str| text.strip_prefix(word)?.strip_prefix('(')?.strip_suffix(')');
    if let Some(period) = inside("rate") {
        return Some(Ok(period.into()));
    }
    let fields: Vec<_> = inside("cron").unwrap_or(text).split_whitespace().collect();
    match fields[..] {
        // Written bare, it shows itself by a `?` and by a sixth field that no one would mean as seconds.
        [minute, hour, day, month, weekday, year]
            if inside("cron").is_some() || [day, weekday].contains(&"?") && is_year(year) =>
        {
            let ending = if year == "*" { String::new() } else { format!(" 0 {year}") };
            let [minute, hour, day, month, weekday] =
                [minute, hour, day, month, weekday].map(without_empty_ranges);
            Some(weekdays(&weekday).map(|weekday| format!("{minute} {hour} {day} {month} {weekday}{ending}")))
        }
        _ => inside("cron").map(|_| Err("give six fields: minute, hour, day, month, day of week and year")),
    }
}

fn is_year(field: &str) -> bool {
    field == "*" || field.get(..4).is_some_and(|start| start.parse::<u16>().is_ok())
}

/// To Airflow, `9-9` is the whole field.
fn without_empty_ranges(field: &str) -> String {
    let each = field.split(',').map(|part| match part.split(['-', '/']).collect::<Vec<_>>()[..] {
        [first, last, ..] if part.contains('-') && first == last => first,
        _ => part,
    });
    each.collect::<Vec<_>>().join(",")
}

/// EventBridge counts from Sunday as 1, and writes "the last Friday" as `6L`.
fn weekdays(field: &str) -> Result<String, &'static str> {
    static DAY: LazyLock<Regex> = LazyLock::new(|| pattern(r"(^|[,-])(\d+)(L?)"));
    if field.contains('/') || DAY.captures_iter(field).any(|found| !matches!(found[2].parse(), Ok(1..=7u8))) {
        return Err("give the days of the week by name, or from 1 for Sunday to 7, with no step");
    }
    let shift =
        |found: &Captures| format!("{}{}{}", &found[1], &found[3], found[2].parse::<u8>().unwrap_or(1) - 1);
    Ok(DAY.replace_all(if field == "L" { "7" } else { field }, shift).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sixth_field_is_the_year_and_the_week_begins_at_one() {
        for (written, meant) in [
            ("rate(5 minutes)", "5 minutes"),
            ("cron(0 12 * * ? *)", "0 12 * * ?"),
            ("0 0 * * ? *", "0 0 * * ?"),
            ("0 9 ? * 2-6,1 *", "0 9 ? * 1-5,0"),
            ("cron(0 9 ? * MON-FRI *)", "0 9 ? * MON-FRI"),
            ("cron(15 10 ? * 6L 2030-2032)", "15 10 ? * L5 0 2030-2032"),
            ("cron(0 8 ? * 3#2 *)", "0 8 ? * 2#2"),
            ("cron(5/5 9-9 ? * 2-2,4-5 *)", "5/5 9 ? * 1,3-4"),
            ("cron(0 8 ? * L *)", "0 8 ? * 6"),
        ] {
            assert_eq!(translate(written), Some(Ok(meant.into())), "{written}");
        }
        for airflows in ["0 0 * * *", "* * * * * */10", "* * * * * *", "0 0 * * ? 30", "@daily"] {
            assert_eq!(translate(airflows), None, "{airflows}");
        }
        for wrong in ["cron(0 0 * * *)", "cron(0 0 ? * 0 *)", "cron(0 0 ? * 2/2 *)"] {
            assert!(matches!(translate(wrong), Some(Err(_))), "{wrong}");
        }
    }
}
