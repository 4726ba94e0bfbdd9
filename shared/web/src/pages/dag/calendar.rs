//! A month of runs, past and planned, by the days of the DAG's own zone.

use std::collections::BTreeMap;

use axum::extract::Query;
use chrono::{Datelike, Months, NaiveDate, NaiveTime};
use leeward_core::dag::DagSummary;
use leeward_core::schedule::Slot;
use leeward_core::state::RunState;
use leeward_core::time::Span;
use leeward_engine::service::RunFilter;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::DagPage;
use crate::error::{ApiError, Result};
use crate::pages::View;
use crate::pages::lists::runs_of;

/// Enough for a run every five minutes.
const MOST_RUNS: usize = 9000;

#[derive(Deserialize)]
pub struct Month {
    /// Any day of it.
    month: Option<NaiveDate>,
}

#[derive(Serialize)]
struct Day {
    date: NaiveDate,
    number: u32,
    is_today: bool,
    runs: BTreeMap<RunState, usize>,
    planned: usize,
}

pub fn runs_between(dag: &DagSummary, first: NaiveDate, last: NaiveDate) -> Result<RunFilter> {
    if !(1000..9999).contains(&first.year()) {
        return Err(ApiError::bad_request("The year must be from 1000 to 9998."));
    }
    let start_of = |day: NaiveDate| dag.card.timetable.timezone.resolve(day.and_time(NaiveTime::MIN));
    let end = start_of(last + chrono::Days::new(1)) - Span::from(1e-6);
    Ok(RunFilter { from: Some(start_of(first)), to: Some(end), ..runs_of(dag) })
}

pub async fn calendar(page: DagPage, Query(Month { month }): Query<Month>) -> Result<View> {
    let (card, now) = (&page.dag.card, page.engine.now());
    let zone = card.timetable.timezone;
    let today = zone.to_wall(now).date();
    let first = month.unwrap_or(today).with_day(1).expect("a month has a first day");
    let dates: Vec<_> = first.iter_days().take_while(|date| date.month() == first.month()).collect();
    let filter = runs_between(&page.dag, first, dates[dates.len() - 1])?;
    let day = |date: NaiveDate| Day {
        date,
        number: date.day(),
        is_today: date == today,
        runs: BTreeMap::new(),
        planned: 0,
    };
    let mut days: BTreeMap<_, _> = dates.into_iter().map(|date| (date, day(date))).collect();

    let runs = page.engine.first_runs(filter.clone(), MOST_RUNS).await?;
    for run in &runs {
        let day = days.entry(zone.to_wall(run.info.run_after).date());
        day.and_modify(|day| *day.runs.entry(run.state).or_default() += 1);
    }
    // Each slot is asked for as of its own time, as if the one before had been run.
    let following = |slot: &Slot| {
        card.timetable
            .next(card.airflow, Some(*slot), slot.run_after)
            .filter(|next| next.run_after > slot.run_after)
    };
    let next = page.dag.next.filter(|_| !page.dag.paused && !page.dag.stale);
    let slots: Vec<_> = std::iter::successors(next, following)
        .take_while(|slot| Some(slot.run_after) <= filter.to)
        .take(MOST_RUNS)
        .collect();
    for slot in &slots {
        days.entry(zone.to_wall(slot.run_after).date()).and_modify(|day| day.planned += 1);
    }

    let blanks = (0..first.weekday().num_days_from_monday()).map(|_| None);
    let data = json!({
        "month": first.format("%B %Y").to_string(),
        "zone": zone.to_string(),
        "previous": first - Months::new(1),
        "following": first + Months::new(1),
        "days": blanks.chain(days.into_values().map(Some)).collect::<Vec<_>>(),
        "is_cut": runs.len().max(slots.len()) == MOST_RUNS,
    });
    Ok(page.view("dag/calendar.html", data))
}
