//! DAGs, runs and tasks as the templates know them.

use leeward_core::dag::DagSummary;
use leeward_core::ids::{MapIndex, TaskIndex};
use leeward_core::model::{AssetCondition, Graph};
use leeward_core::run::{Instance, Run, Tally};
use leeward_core::schedule::Schedule;
use leeward_core::summary::RunSummary;
use leeward_core::time::Time;
use leeward_engine::vault::masking::{MASK, is_secret_name, mask_json};
use serde_json::{Value, json};

use super::{states, text};

/// How much of a note or a reason a list shows.
const GLIMPSE: usize = 200;

/// The members of two objects together.
pub fn merged(mut object: Value, more: Value) -> Value {
    if let (Some(object), Value::Object(more)) = (object.as_object_mut(), more) {
        object.extend(more);
    }
    object
}

fn glimpse(text: &Option<String>) -> Option<String> {
    text.as_deref().map(|text| text::shorten(text, GLIMPSE))
}

/// A user's JSON, with what lies under secret names hidden.
pub fn shown(json: &str) -> String {
    text::readable(&mask_json(json))
}

pub fn shown_as(name: &str, json: &str) -> String {
    if is_secret_name(name) { MASK.to_owned() } else { shown(json) }
}

fn condition(assets: &AssetCondition, is_nested: bool) -> String {
    let (parts, word) = match assets {
        AssetCondition::Asset(asset) => return asset.name.to_string(),
        AssetCondition::All(parts) => (parts, " and "),
        AssetCondition::Any(parts) => (parts, " or "),
    };
    let joined = parts.iter().map(|part| condition(part, true)).collect::<Vec<_>>().join(word);
    if is_nested && parts.len() > 1 { format!("({joined})") } else { joined }
}

pub fn dag(dag: &DagSummary) -> Value {
    let card = &dag.card;
    let timed = (card.timetable.schedule != Schedule::Never).then(|| card.timetable.summary());
    let by_assets = card.assets.as_ref().map(|assets| format!("after {}", condition(assets, false)));
    let schedule = timed.iter().chain(&by_assets).cloned().collect::<Vec<_>>().join(", or ");
    json!({
        "dag_id": card.dag_id,
        "name": card.display_name.as_deref().unwrap_or(&card.dag_id),
        "description": card.description,
        "tags": card.tags,
        "owners": card.owners,
        "paused": dag.paused,
        "stale": dag.stale,
        "is_withheld": card.schedule_withheld.is_some(),
        "schedule": if schedule.is_empty() { "by hand".to_owned() } else { text::shorten(&schedule, GLIMPSE) },
        "schedule_in_words": timed.and(card.timetable.description()),
        "next": dag.next.filter(|_| !dag.stale).map(|slot| slot.run_after),
        "version": dag.release.version,
        "task_count": card.task_count,
    })
}

pub fn run(run: &RunSummary, now: Time) -> Value {
    let info = &run.info;
    json!({
        "dag_id": info.dag_id,
        "run_id": info.run_id,
        "run_type": info.run_type,
        "state": run.state,
        "date": info.run_after,
        "logical_date": info.logical_date,
        "started_at": run.started_at,
        "ended_at": run.ended_at,
        "seconds": text::seconds(run.started_at, run.ended_at, now),
        "reason": glimpse(&run.reason),
        "note": glimpse(&run.note),
        "version": info.release.version,
        "user": info.user,
    })
}

pub fn progress(tally: Tally) -> Value {
    json!({"shares": states::shares(tally), "done": tally.total() - tally.unfinished(), "total": tally.total()})
}

pub fn instance(
    run: &Run,
    (task, map_index, instance): (TaskIndex, MapIndex, &Instance),
    now: Time,
) -> Value {
    let def = run.graph().task(task);
    json!({
        "task_id": def.task_id,
        "map_index": map_index,
        "label": instance.label,
        "operator": def.operator,
        "state": instance.state,
        "try_number": instance.try_number,
        "started_at": instance.started_at,
        "seconds": text::seconds(instance.started_at, instance.ended_at, now),
        "reason": glimpse(&instance.reason),
    })
}

pub fn task(graph: &Graph, task: TaskIndex) -> Value {
    let def = graph.task(task);
    let ids = |tasks: &[TaskIndex]| tasks.iter().map(|&task| &graph.task(task).task_id).collect::<Vec<_>>();
    let names = |names: Vec<String>| names.join(", ");
    let lasting = |span: leeward_core::time::Span| text::duration(span.as_seconds());
    let (retries, delay) = (def.retry.retries, lasting(def.retry.delay));
    let pools = def
        .pools
        .iter()
        .map(|claim| format!("{} ({})", claim.pool, text::counted(claim.slots as usize, "slot")));
    json!({
        "task_id": def.task_id,
        "operator": def.operator,
        "line": def.line,
        "doc_md": def.details.get("doc_md").and_then(|docs| docs.read::<String>().ok()),
        "upstream": ids(graph.upstream(task)),
        "downstream": ids(graph.downstream(task)),
        "settings": [
            ("Trigger rule", def.trigger_rule),
            ("Retries", if retries == 0 { "none".to_owned() } else { format!("{retries}, after {delay}") }),
            ("Timeout", def.execution_timeout.map(lasting)),
            ("SLA", def.sla.map(lasting)),
            ("Depends on past", def.depends_on_past.then_some("yes")),
            ("Pools", names(pools.collect())),
            ("Queue", &def.queue),
            ("Priority", graph.priority(task)),
            ("Owner", &def.owner),
            ("Reads", names(def.inlets.iter().map(|asset| asset.name.to_string()).collect())),
            ("Updates", names(def.outlets.iter().map(|asset| asset.name.to_string()).collect())),
        ],
    })
}
