//! Combines the changes of a task's ancestors.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;

use leeward_core::ids::{MapIndex, TaskIndex, UNMAPPED};
use leeward_core::model::Graph;

use super::{Change, Changes, Instance, Unshareable};

/// The changes to one path that no later task has replaced.
type Standing<'a> = BTreeMap<TaskIndex, BTreeMap<MapIndex, &'a Change>>;

/// A change replaces those of the tasks upstream of it. Changes that are left side by side must agree.
pub fn merge(
    graph: &Graph,
    sources: &BTreeMap<Instance, Changes>,
    root: &Path,
) -> Result<Changes, Unshareable> {
    if sources.is_empty() {
        return Ok(Changes::new());
    }
    let mut paths = BTreeMap::<&Path, Standing>::new();
    let mut ancestors = HashMap::<TaskIndex, BTreeSet<TaskIndex>>::new();
    for &task in graph.order() {
        let instances =
            Instance { task, map_index: MapIndex::MIN }..=Instance { task, map_index: MapIndex::MAX };
        for (instance, changes) in sources.range(instances) {
            for (path, change) in changes {
                let standing = paths.entry(path).or_default();
                standing.retain(|&earlier, by_index| {
                    let follows = graph.upstream(task).contains(&earlier)
                        || ancestors
                            .entry(task)
                            .or_insert_with(|| graph.reach([task], Graph::upstream))
                            .contains(&earlier);
                    if follows && graph.in_step(earlier, task) {
                        by_index.remove(&instance.map_index);
                        return !by_index.is_empty();
                    }
                    !follows
                });
                standing.entry(task).or_default().insert(instance.map_index, change);
            }
        }
    }

    let mut merged = Changes::new();
    for (path, standing) in paths {
        let mut rivals = standing.iter().flat_map(|(&task, by_index)| {
            by_index.iter().map(move |(&map_index, &change)| (Instance { task, map_index }, change))
        });
        let Some((one, change)) = rivals.next() else { continue };
        if let Some((other, _)) = rivals.find(|(_, rival)| !agree(change, rival)) {
            return Err(Unshareable(format!(
                "The tasks {} and {} ran side by side and left different contents at {}, so this task cannot be \
                 given either. Have each write a path of its own, or delete the file before it ends, or set \
                 executor_config={{\"share_files\": False}} on them",
                name(graph, one),
                name(graph, other),
                root.join(path).display()
            )));
        }
        merged.insert(path.to_owned(), change.clone());
    }

    // One task may have removed a folder while another put a file in it.
    let present = merged.iter().filter(|(_, change)| **change != Change::Deleted);
    let folders: BTreeSet<_> =
        present.flat_map(|(path, _)| path.ancestors().skip(1)).map(Path::to_owned).collect();
    for folder in folders {
        merged.entry(folder).and_modify(|change| *change = Change::Folder);
    }
    Ok(merged)
}

fn agree(one: &Change, other: &Change) -> bool {
    match (one, other) {
        (Change::File(one), Change::File(other)) => one.hash == other.hash,
        _ => one == other,
    }
}

fn name(graph: &Graph, instance: Instance) -> String {
    let task_id = &graph.task(instance.task).task_id;
    match instance.map_index {
        UNMAPPED => task_id.to_string(),
        index => format!("{task_id}[{index}]"),
    }
}
