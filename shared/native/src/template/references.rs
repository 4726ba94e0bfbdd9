//! The tasks that a template names, and what it can learn of them.

use leeward_core::ids::{MapIndex, TaskIndex};
use leeward_core::json::Json;
use leeward_core::model::{Body, Graph};
use leeward_core::turn::{RETURN_VALUE, Work};
use leeward_engine::runner::XcomQuery;

use super::Scene;
use super::fault::{Result, wrong};
use crate::suggest;

pub fn task(graph: &Graph, name: &str) -> Result<TaskIndex> {
    let names = || graph.def.tasks.iter().map(|task| task.task_id.as_str());
    if let Some(task) = graph.index_of(name) {
        return Ok(task);
    }
    // Jinja reads `outputs.get-it` as a subtraction, and `outputs.group.task` as two lookups.
    match names().find(|whole| whole.strip_prefix(name).is_some_and(|rest| rest.starts_with(['-', '.']))) {
        Some(whole) => wrong!("there is no task '{name}'; quote a name like '{whole}': outputs['{whole}']"),
        None => wrong!("there is no task '{name}'{}", suggest::hint(name, names())),
    }
}

/// A task that has ended by the time `reader` starts.
pub fn earlier_task(graph: &Graph, name: &str, reader: TaskIndex) -> Result<TaskIndex> {
    let wanted = task(graph, name)?;
    let (mut seen, mut pending) = (vec![false; graph.len()], vec![reader]);
    while let Some(later) = pending.pop() {
        let before = graph.upstream(later);
        if before.contains(&wanted) {
            return Ok(wanted);
        }
        pending.extend(before.iter().filter(|&&task| !std::mem::replace(&mut seen[task], true)));
    }
    wrong!("task '{name}' may not have run yet: add it to this task's dependencies")
}

impl Scene {
    /// Unlike `xcom_pull`, it knows a misspelt task, and gives a list for a mapped one however short.
    pub async fn output(&self, name: &str) -> anyhow::Result<Json> {
        let source = match self.launch.work {
            Work::Callback(_) => task(&self.graph, name)?,
            _ => earlier_task(&self.graph, name, self.task)?,
        };
        let is_mapped = self.graph.length(source).is_some();
        let mut rows = Vec::new();
        if let Some(host) = &self.host {
            let (task_id, key) = (Some(name.into()), Some(RETURN_VALUE.into()));
            rows = host.xcoms(XcomQuery { task_id, key, ..XcomQuery::default() }).await?;
            if rows.is_empty() && !is_mapped {
                let note =
                    format!("Task '{name}' was skipped, failed or gave no result, so its output is None\n");
                host.log(note.as_bytes()).await;
            }
        }
        rows.sort_by_key(|row| row.map_index);
        let mut values: Vec<_> = rows.into_iter().map(|row| row.value).collect();
        Ok(if is_mapped { Json::of(&values) } else { values.pop().unwrap_or_default() })
    }

    /// `function` is `callback_url` or `callback_token`.
    pub fn callback(&self, function: &str, name: &str, map_index: MapIndex) -> Result<String> {
        let target = task(&self.graph, name)?;
        if !matches!(&self.graph.task(target).body, Body::Native(call) if call.operator == "callback") {
            wrong!("task '{name}' is no `callback`, so a call would end nothing");
        }
        match (self.graph.length(target).is_some(), map_index >= 0) {
            (true, false) => {
                wrong!("task '{name}' is mapped: give {function} the map index as a second argument")
            }
            (false, true) => wrong!("task '{name}' is not mapped, so {function} takes no map index"),
            _ => {}
        }
        let task_id = &self.graph.task(target).task_id;
        let Some(host) = &self.host else { return Ok(format!("<{function} of {task_id}>")) };
        let token = host.signal_token(task_id, map_index);
        Ok(if function == "callback_url" {
            format!("{}/api/v2/signals/{token}", host.base_url())
        } else {
            token
        })
    }
}
