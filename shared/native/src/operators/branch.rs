//! Chooses which downstream tasks run.

use anyhow::{Result, ensure};
use leeward_core::json::Json;
use leeward_core::turn::Steer;
use leeward_engine::runner::RawReport;
use serde::Deserialize;

use super::{OneOrMany, Turn, say, success};
use crate::suggest;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Arguments {
    r#if: Option<bool>,
    then: Vec<String>,
    r#else: Vec<String>,
    follow: OneOrMany<String>,
}

pub async fn choose(arguments: Arguments, turn: &Turn<'_>) -> Result<RawReport> {
    let chosen = match arguments.r#if {
        Some(true) => arguments.then,
        Some(false) => arguments.r#else,
        None => arguments.follow.iter().map(|id| id.trim().to_owned()).filter(|id| !id.is_empty()).collect(),
    };
    let graph = &turn.job.graph;
    for id in chosen.iter().filter(|id| graph.index_of(id).is_none()) {
        let next = graph.downstream(turn.scene.task).iter().map(|&task| graph.task(task).task_id.as_str());
        let is_group = graph.def.groups.iter().any(|group| group.group_id.as_str() == id);
        ensure!(is_group, "there is no task or group '{id}' to follow{}", suggest::hint(id, next));
    }
    say(
        turn.job,
        &format!("Following {}", if chosen.is_empty() { "nothing".into() } else { chosen.join(", ") }),
    )
    .await;
    let result = if let [only] = &chosen[..] { Json::of(only) } else { Json::of(&chosen) };
    Ok(RawReport { steer: Some(Steer::Follow(chosen)), ..success(result) })
}
