//! Lays settings over the defaults under them.

use super::document::{Content, Entries, Entry, Node};
use super::keys;

/// What the keys of a map are.
#[derive(Clone, Copy, PartialEq)]
pub enum Keys {
    Settings,
    /// Of tasks or groups.
    Names,
    Free,
}

/// Maps are merged key by key, at any depth; anything else in `over` wins whole.
pub fn merge(over: &Node, under: &Node, kind: Keys) -> Node {
    let (Content::Map(upper), Content::Map(lower)) = (&*over.content, &*under.content) else {
        return over.clone();
    };
    let mut entries: Entries = upper.clone();
    for (key, entry) in lower {
        let inner = match (kind, &**key) {
            (Keys::Names, _) | (Keys::Settings, "default_args") => Keys::Settings,
            (Keys::Settings, "tasks" | "task_groups") => Keys::Names,
            _ => Keys::Free,
        };
        match entries.get_mut(key) {
            // Half of one date or length of time and half of another is neither.
            Some(own) if own.value.class().is_some() || (own.value.span().is_ok() && !own.value.is_off()) => {
            }
            Some(own) if &**key == "tasks" => {
                own.value = merge(&by_id(&own.value), &by_id(&entry.value), inner)
            }
            Some(own) => own.value = merge(&own.value, &entry.value, inner),
            None if kind == Keys::Settings && is_replaced(key, upper) => {}
            None => drop(entries.insert(key.clone(), entry.clone())),
        }
    }
    Node::new(over.at.clone(), Content::Map(entries))
}

/// A task's or a group's argument replaces a default whole, but its `params` join the default's.
pub fn lay_over(defaults: &mut Entries, own: &Entries) {
    let inherited = defaults.get("params").and_then(|params| params.value.map().ok()).cloned();
    defaults.retain(|key, _| !is_replaced(key, own));
    defaults.extend(own.clone());
    if let (Some(mut joined), Some(params)) = (inherited, defaults.get_mut("params"))
        && let Ok(added) = params.value.map()
    {
        joined.extend(added.clone());
        params.value = Node::new(params.value.at.clone(), Content::Map(joined));
    }
}

/// Whether `over` has that setting under another of its names.
fn is_replaced(key: &str, over: &Entries) -> bool {
    keys::other_names(key).iter().any(|name| over.contains_key(name.as_str()))
}

/// A list of tasks as a map, so that `default` can give part of a task. A faulty list is left to be reported.
fn by_id(tasks: &Node) -> Node {
    let entry = |task: &Node| {
        let id = task.get("task_id")?;
        Some((id.text().ok()?.into(), Entry::new(id.at.clone(), task.clone())))
    };
    let entries: Entries = tasks.one_or_many().iter().filter_map(entry).collect();
    let is_whole = tasks.is_list() && entries.len() == tasks.one_or_many().len();
    if is_whole { Node::new(tasks.at.clone(), Content::Map(entries)) } else { tasks.clone() }
}

#[cfg(test)]
mod tests {
    use leeward_core::schedule::Schedule;
    use leeward_core::time::Span;

    use crate::spec::TaskSpec;
    use crate::testing::dag;

    #[test]
    fn the_nearest_setting_wins_under_any_of_its_names() {
        let text = "
default:
  schedule: 1h
  dagrun_timeout: 1h
  max_active_tasks: 9
  params: {sla: 1}
  default_args: {retry_delay: 1h, sla: 1h, max_active_tis_per_dag: 9, on_failure_callback_file: a.py}
d:
  schedule_interval: null
  dagrun_timeout_sec: 5
  concurrency: 1
  params: {sla_secs: 2}
  default_args: {retry_delay_sec: 6}
  task_groups: {g: {default_args: {sla_secs: 7, params: {region: eu, size: 1}}}}
  tasks:
    a: {operator: empty, task_group_name: g, task_concurrency: 2, on_failure_callback_name: f, params: {size: 2}}
";
        let dag = dag(text, None);
        assert_eq!((dag.run_timeout, dag.max_active_tasks), (Some(Span::seconds(5)), 1));
        assert_eq!((&dag.timetable.schedule, dag.params.len()), (&Schedule::Never, 2));
        let task = &dag.tasks[0];
        assert_eq!((task.retry.delay, task.sla), (Span::seconds(6), Some(Span::seconds(7))));
        assert_eq!(task.max_active_tis_per_dag, Some(2));
        assert_eq!(task.details["params"].text(), r#"{"region":"eu","size":2}"#);
        assert_eq!(TaskSpec::of(task).unwrap().arguments.len(), 2);
    }
}
