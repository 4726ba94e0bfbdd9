//! The tasks that a template names.

use leeward_core::ids::TaskIndex;
use leeward_core::model::Graph;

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
