//! Runs by tasks.

use std::collections::BTreeSet;

use axum_extra::extract::Query;
use leeward_core::model::Graph;
use leeward_core::run::Tally;
use leeward_core::state::TaskState;
use serde_json::json;

use super::DagPage;
use super::history::{Column, Window};
use crate::error::Result;
use crate::pages::listing::Paging;
use crate::pages::outline::{Entry, Folding, Outline};
use crate::pages::{View, rows, states, text};

const GRID_ROWS: usize = 500;

pub async fn grid(
    page: DagPage,
    Query(window): Query<Window>,
    Query(folding): Query<Folding>,
    Query(paging): Query<Paging>,
) -> Result<View> {
    let (current, history) = futures::try_join!(page.graph(), page.history(window))?;
    // Older runs are shown with the tasks that they had.
    let graph =
        history.columns.last().filter(|_| history.window["skip"] != 0).map_or(&current, Column::graph);
    let outline = Outline::new(graph, &folding, &folding.found(graph));
    let mut seen = BTreeSet::new();
    let list = paging.of(GRID_ROWS, outline.rows()).map(|entry| {
        json!({
            "id": entry.id,
            "title": entry.title,
            "kind": entry.kind,
            "depth": entry.depth,
            "size": entry.tasks.len(),
            "is_mapped": graph.length(entry.tasks[0]).is_some(),
            "cells": cells(graph, entry, &history.columns, &mut seen),
        })
    });
    let (now, runs) = (page.engine.now(), history.columns.iter().map(|column| &column.run));
    let data = json!({
        "list": list,
        "columns": runs.clone().map(|run| rows::run(run, now)).collect::<Vec<_>>(),
        "longest": runs.filter_map(|run| text::seconds(run.started_at, run.ended_at, now)).reduce(f64::max),
        "window": history.window,
        "states": seen,
        "has_groups": !graph.def.groups.is_empty(),
        "search": folding.search,
    });
    Ok(page.view("dag/grid.html", data).live(history.is_busy()))
}

/// A row's HTML, which holds nothing but names of states. There can be 50,000 cells, so each is as short as can be.
fn cells(graph: &Graph, entry: &Entry, columns: &[Column], seen: &mut BTreeSet<TaskState>) -> String {
    let mut html = String::new();
    for column in columns {
        let outcomes = entry.tasks.iter().filter_map(|&task| column.outcome(&graph.task(task).task_id, task));
        match states::overall(outcomes.map(|outcome| outcome.tally).collect::<Tally>()) {
            Some(state) => {
                seen.insert(state);
                html.extend(["<td class=", state.into(), ">"]);
            }
            None => html.push_str("<td>"),
        }
    }
    html
}
