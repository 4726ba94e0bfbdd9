//! When each try ran, and the chain of tasks that decided when the run ended.

use std::collections::BTreeSet;

use axum::extract::Query;
use leeward_core::ids::{MapIndex, TaskIndex};
use leeward_core::run::{Run, Try};
use leeward_core::time::{Span, Time};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{INSTANCE_ROWS, Place, RunPage, instances};
use crate::error::Result;
use crate::pages::drawing::chart::Axis;
use crate::pages::listing::Paging;
use crate::pages::{View, rows};

#[derive(Deserialize)]
pub struct Choice {
    only: Option<Only>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Only {
    Critical,
}

/// From the instance that ended last, back through whichever upstream instance each had to wait for longest.
fn critical_path(run: &Run, now: Time) -> BTreeSet<(TaskIndex, MapIndex)> {
    let end = |place: &Place| place.2.started_at.map(|_| place.2.ended_at.unwrap_or(now));
    let mut path = BTreeSet::new();
    let mut last = instances(run).filter(|place| end(place).is_some()).max_by_key(end);
    while let Some((task, map_index, instance)) = last {
        path.insert((task, map_index));
        let upstream = run.graph().upstream(task).iter().flat_map(|&before| {
            let in_step = run.graph().in_step(before, task);
            let awaited = run.instances_of(before).filter(move |&(index, _)| !in_step || index == map_index);
            awaited.map(move |(index, instance)| (before, index, instance))
        });
        // A trigger rule may let a task start before all of its upstream has ended.
        last = upstream
            .filter(|place| end(place).is_some() && end(place) <= instance.started_at)
            .max_by_key(end);
    }
    path
}

pub async fn gantt(
    page: RunPage,
    Query(Choice { only }): Query<Choice>,
    Query(paging): Query<Paging>,
) -> Result<View> {
    let look = |run: &Run, now: Time| {
        let critical = critical_path(run, now);
        let mut places: Vec<_> = instances(run).filter(|place| place.2.started_at.is_some()).collect();
        // Tries from before a clear may be days old, and would squeeze the rest into a line.
        let tries = |place: &Place| {
            let cleared = place.2.cleared_tries;
            place.2.tries().into_iter().filter(move |one| one.number > cleared)
        };
        let first = |place: &Place| {
            tries(place).find_map(|one| one.queued_at.or(one.started_at)).or(place.2.started_at)
        };
        places.sort_by_cached_key(first);
        let start = places.first().and_then(first).unwrap_or(now);
        let end = places.iter().map(|place| place.2.ended_at.unwrap_or(now)).max().unwrap_or(now);
        let axis = Axis::covering(Span::between(start, end).as_seconds());
        let percent = |from, to| axis.percent(Span::between(from, to).as_seconds().max(0.0));
        let bar = |one: Try| {
            let (queued, started) = (one.queued_at.or(one.started_at)?, one.started_at?);
            Some(json!({
                "number": one.number,
                "state": one.state,
                "queued": percent(start, queued),
                "waited": percent(queued, started),
                "started": percent(start, started),
                "ran": percent(started, one.ended_at.unwrap_or(now)).max(0.15),
            }))
        };
        let is_critical = |place: &Place| critical.contains(&(place.0, place.1));
        places.retain(|place| only.is_none() || is_critical(place));
        let list = paging.of(INSTANCE_ROWS, places).map(|place| {
            json!({
                "instance": rows::instance(run, place, now),
                "is_critical": is_critical(&place),
                "bars": tries(&place).filter_map(bar).collect::<Vec<_>>(),
            })
        });
        json!({"list": list, "axis": axis, "only": only})
    };
    page.view("run/gantt.html", look).await
}
