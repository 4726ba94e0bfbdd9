//! What is probably a mistake, but is no reason to refuse a file.

use leeward_core::ids::TaskIndex;
use leeward_core::json::Json;
use leeward_core::model::{Body, DagDef, Graph};
use serde_json::Value;

use super::document::Node;
use super::{declares_dags, documents};
use crate::arguments::ITEM;
use crate::catalog::{Kind, Operator};
use crate::spec::{DagSpec, Fields, Source, TaskSpec};
use crate::template;

/// Seeking the near name takes a pass over the tasks, so a DAG that is all slips must not have them all found.
const MOST_SLIPS: usize = 100;

#[derive(Debug)]
pub struct Doubt {
    pub line: Option<u32>,
    pub message: String,
}

/// Misspelt names in the templates of native tasks. As in Airflow, such a task fails only when it comes to them.
pub fn in_templates(dag: &DagDef) -> Vec<Doubt> {
    let has_native_tasks = dag.tasks.iter().any(|task| matches!(task.body, Body::Native(_)));
    if !has_native_tasks || DagSpec::of(dag).is_ok_and(|spec| spec.custom_jinja) {
        return Vec::new();
    }
    let Ok(graph) = Graph::new(dag.clone()) else { return Vec::new() };
    (0..graph.len()).filter_map(|task| in_task(&graph, task)).flatten().take(MOST_SLIPS).collect()
}

fn in_task(graph: &Graph, index: TaskIndex) -> Option<Vec<Doubt>> {
    let task = graph.task(index);
    let Body::Native(call) = &task.body else { return None };
    let (operator, spec) = (Operator::named(&call.operator)?, TaskSpec::of(task).ok()?);
    let mut written: Vec<(String, Json)> = call.arguments.read::<Fields>().ok()?.into_iter().collect();
    for (key, source) in &spec.expand {
        if let Source::Literal(items) = source {
            written.extend(items.iter().map(|item| (key.clone(), item.clone())));
        }
    }
    let has_item = spec.expand.contains_key(ITEM) || spec.expand_kwargs.is_some();

    let mut messages = Vec::new();
    for (key, value) in written {
        if !operator.kind_of(&key).is_some_and(|kind| kind.is_rendered() || kind == Kind::Condition) {
            continue;
        }
        let extra = [has_item.then_some(ITEM), (key == "check").then_some("response")];
        let extra: Vec<_> = extra.into_iter().flatten().collect();
        for text in texts(&value.read().ok()?) {
            let slips = template::slips(text, graph, index, &extra);
            messages.extend(slips.into_iter().map(|slip| format!("task '{}': {key}: {slip}", task.task_id)));
        }
    }
    messages.dedup();
    Some(messages.into_iter().map(|message| Doubt { line: task.line, message }).collect())
}

fn texts(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(texts).collect(),
        Value::Object(entries) => entries.values().flat_map(texts).collect(),
        _ => Vec::new(),
    }
}

/// Why a file that speaks of tasks declares no DAG. A Python DAG's own configuration can look the same.
pub fn near_miss(file: &str, content: &[u8]) -> Option<Doubt> {
    let documents = documents(file, content).ok().filter(|all| !all.iter().any(declares_dags))?;
    let tasks_line = |node: &Node| Some(node.map().ok()?.get("tasks")?.key_at.line);
    let (line, cause) = documents.iter().find_map(|document| {
        let at_the_top = tasks_line(document).map(|line| (line, "`tasks` must be indented under a DAG's id"));
        let mut entries = document.map().into_iter().flatten();
        at_the_top.or_else(|| {
            Some((entries.find_map(|(_, it)| tasks_line(&it.value))?, "no task has a known `operator`"))
        })
    })?;
    let message =
        format!("the file declares no DAG: {cause}. If it is not meant to, list it in .airflowignore");
    Some(Doubt { line: Some(line), message })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::dag;

    fn doubts_about(template: &str) -> Vec<String> {
        let others = "    first: {operator: empty}\n    get-it: {operator: empty, dependencies: first}\n    \
            beside: {operator: callback}\n";
        let task =
            format!("{{operator: bash, dependencies: get-it, bash_command: {}}}", Json::of(&template).text());
        let doubts = in_templates(&dag(format!("d:\n  tasks:\n    t: {task}\n{others}"), None));
        assert!(doubts.iter().all(|doubt| doubt.line == Some(3)));
        doubts.into_iter().map(|doubt| doubt.message.replace("task 't': bash_command: ", "")).collect()
    }

    #[test]
    fn a_misspelt_name_in_a_template_is_found() {
        for (template, wanted) in [
            ("{{ ds_nodahs }}", "'ds_nodahs' is undefined; did you mean 'ds_nodash'?"),
            ("{% if params.x %}{{ next_ds }}{% endif %}", "'next_ds' is undefined: only Airflow 2 has it"),
            ("{{ item }}", "'item' is undefined: it needs `expand: {item: ...}`"),
            ("{{ response }}", "'response' is undefined: only a `check` has it"),
            ("{{ outputs.frist.rows }}", "there is no task 'frist'; did you mean 'first'?"),
            ("{{ outputs['frist'] | default(1) }}", "there is no task 'frist'; did you mean 'first'?"),
            ("{{ ti.xcom_pull('frist', key='a') }}", "there is no task 'frist'; did you mean 'first'?"),
            (
                "{{ ti.xcom_pull(key='a', task_ids='frist') }}",
                "there is no task 'frist'; did you mean 'first'?",
            ),
            ("{{ callback_url('besid') }}", "there is no task 'besid'; did you mean 'beside'?"),
            (
                "{{ outputs.beside }}",
                "task 'beside' may not have run yet: add it to this task's dependencies",
            ),
            ("{{ outputs.get-ds }}", "there is no task 'get'; quote a name like 'get-it': outputs['get-it']"),
        ] {
            assert_eq!(doubts_about(template), [wanted], "{template}");
        }
    }

    #[test]
    fn a_sound_template_raises_no_doubt() {
        for template in [
            "{{ ds }} {{ run_id }} {{ task_instance.try_number }} {{ prev_start_date_success }} {{ inlets }}",
            "{{ outputs.first }} {{ outputs['get-it'] }} {{ outputs['fir' ~ 'st'] }} {{ callback_url('beside') }}",
            "{% set day = ds %}{% for n in range(2) %}{{ day }}{{ n }}{{ loop.index }}{% endfor %}",
            "{% if ds %}{% set a, b = 1, 2 %}{% else %}{% set a %}3{% endset %}{% endif %}{{ a }}{{ b }}",
            "{% macro twice(word) %}{{ word }}{{ word }}{% endmacro %}{{ twice('a') }}",
            "{% set outputs = {'a': 1} %}{{ outputs.a }} {{ params.outputs.b }}",
            "{{ optional | default('a') }} {% if other is defined %}{{ other }}{% endif %}",
            "{{ ti.xcom_pull('theirs', 'another') }} {% raw %}{{ outputs.none }}{% endraw %}",
            "{{ ti.xcom_pull(task_ids='theirs', dag_id='another') }}",
        ] {
            assert_eq!(doubts_about(template), [""; 0], "{template}");
        }
        let tasks = "a: {operator: http, url: '{{ item }}', check: response.text, expand: {item: [1]}}";
        assert!(in_templates(&dag(format!("d: {{tasks: {{{tasks}}}}}"), None)).is_empty());
    }

    #[test]
    fn a_file_that_nearly_declares_a_dag_is_told_what_it_lacks() {
        let doubt =
            |text: &str| near_miss("a.yaml", text.as_bytes()).map(|it| (it.line.unwrap(), it.message));
        let (line, message) = doubt("schedule: 1h\ntasks:\n  a: {operator: empty}").unwrap();
        assert!(line == 2 && message.contains("under a DAG's id"), "{message}");
        let (line, message) = doubt("d:\n  schedule: 1h\n  tasks:\n    a: {bash_command: ls}").unwrap();
        assert!(line == 3 && message.contains("`operator`"), "{message}");
        assert_eq!([doubt("tables: [a]"), doubt("d: {tasks: {a: {operator: empty}}}")], [None, None]);
    }
}
