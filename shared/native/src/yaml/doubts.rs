//! What is probably a mistake, but is no reason to refuse a file.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use leeward_core::ids::TaskIndex;
use leeward_core::json::Json;
use leeward_core::model::{Body, DagDef, Graph, NativeCall, TaskDef};
use regex::{Captures, Regex};
use serde_json::Value;

use super::document::{Entry, Node, Position};
use super::edges::Outline;
use super::{declares_dags, documents, keys, names_operator, tasks_of};
use crate::arguments::{ITEM, mode_of};
use crate::catalog::{OPERATORS, Operator};
use crate::spec::{DagSpec, Fields, Source, TaskSpec};
use crate::suggest;
use crate::template::{self, Mode, Scene, pattern};
use crate::turn::refusal;

/// A near name takes a pass over the tasks, and a template can run away, so one DAG gets no more than this.
const PATIENCE: Duration = Duration::from_secs(5);
const LABEL: &str = "map_index_template";

#[derive(Debug)]
pub struct Doubt {
    pub line: Option<u32>,
    pub message: String,
}

/// The DAGs of a project, by id.
pub type Dags<'a> = BTreeMap<&'a str, &'a DagDef>;

/// Mostly what will fail a native task. As in Airflow, a mistake in a template does so only when the task comes to it.
pub async fn about(dag: &DagDef, all: &Dags<'_>) -> Vec<Doubt> {
    let (noted, began) = (DagSpec::of(dag).map(|spec| spec.doubts).unwrap_or_default(), Instant::now());
    let mut doubts: Vec<_> =
        noted.into_iter().map(|(line, message)| Doubt { line: Some(line), message }).collect();
    let has_native_tasks = dag.tasks.iter().any(|task| matches!(task.body, Body::Native(_)));
    let Some(Ok(graph)) = has_native_tasks.then(|| Graph::new(dag.clone()).map(Arc::new)) else {
        return doubts;
    };
    for index in (0..graph.len()).take_while(|_| began.elapsed() < PATIENCE) {
        let task = graph.task(index);
        let (Body::Native(call), Ok(spec)) = (&task.body, TaskSpec::of(task)) else { continue };
        let mut messages = in_templates(&graph, index, call, &spec).await.unwrap_or_default();
        messages.extend(spec.sources().filter_map(|source| map_over_text(&graph, source)));
        messages.extend(absent_elsewhere(call, all).into_iter().chain(conf_in_command(call, dag)));
        messages.dedup();
        let doubt =
            |message| Doubt { line: task.line, message: format!("task '{}': {message}", task.task_id) };
        doubts.extend(messages.into_iter().map(doubt));
    }
    doubts
}

async fn in_templates(
    graph: &Arc<Graph>,
    task: TaskIndex,
    call: &NativeCall,
    spec: &TaskSpec,
) -> Option<Vec<String>> {
    let operator = Operator::named(&call.operator)?;
    let mut written: Vec<(String, Json)> = call.arguments.read::<Fields>().ok()?.into_iter().collect();
    for (key, source) in &spec.expand {
        if let Source::Literal(items) = source {
            written.extend(items.iter().map(|item| (key.clone(), item.clone())));
        }
    }
    written.extend(spec.map_index_template.iter().map(|label| (LABEL.into(), Json::of(label))));
    let has_item = spec.expand.contains_key(ITEM) || spec.expand_kwargs.is_some();
    let has_own_names = DagSpec::of(&graph.def).ok()?.custom_jinja;

    let (mut messages, began) = (Vec::new(), Instant::now());
    for (key, value) in written.into_iter().take_while(|_| began.elapsed() < PATIENCE) {
        let mode = if key == LABEL { Some(Mode::Text) } else { mode_of(operator, spec, &key, &value) };
        let Some(mode) = mode else { continue };
        let scene = Scene::made_up(graph.clone(), task, has_item, key == "check");
        let mut found = Vec::new();
        if !has_own_names {
            found.extend(
                texts(&value.read().ok()?).into_iter().flat_map(|text| template::slips(text, &scene)),
            );
        }
        if found.is_empty() && spec.class.is_none() {
            found
                .extend(scene.need_of_python(&value, mode).await.map(|need| refusal(need, call).to_string()));
        }
        messages.extend(found.into_iter().map(|slip| format!("{key}: {slip}")));
    }
    Some(messages)
}

fn texts(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(texts).collect(),
        Value::Object(entries) => entries.values().flat_map(texts).collect(),
        _ => Vec::new(),
    }
}

fn map_over_text(graph: &Graph, source: &Source) -> Option<String> {
    let Source::Xcom { task, .. } = source else { return None };
    let index = graph.index_of(task).filter(|&index| graph.length(index).is_none())?;
    let TaskDef { body: Body::Native(call), .. } = graph.task(index) else { return None };
    (call.operator == "bash")
        .then(|| format!("it maps over '{task}', but the result of `bash` is text, not a list"))
}

/// Whoever triggers a DAG gives its `conf`, and through that any param with no rules.
fn conf_in_command(call: &NativeCall, dag: &DagDef) -> Option<String> {
    static PRINTED: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r#"\{\{-?\s*(?:dag_run\.conf\b|params(?:\.get\(['"]|\.|\[['"])(\w+))(.*?)\}\}"#)
    });
    static MADE_SAFE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\|\s*(?:int|float|length)\b"));
    let command: String = call.arguments.read::<Fields>().ok()?.get("bash_command")?.read().ok()?;
    let is_free = |name: &str| dag.params.iter().any(|param| param.name == name && param.schema.is_none());
    let is_open = |found: Captures| {
        found.get(1).is_none_or(|name| is_free(name.as_str())) && !MADE_SAFE.is_match(&found[2])
    };
    let warning =
        "conf goes into the shell command, so whoever triggers the DAG can run anything: pass it in `env`";
    PRINTED.captures_iter(&command).any(is_open).then(|| warning.into())
}

/// Airflow passes over a default that no operator takes. Only Python knows what its own operators take.
pub(super) fn idle_defaults(outline: &Outline, tasks: &[TaskDef], dag_at: &Position) -> Vec<(u32, String)> {
    let has_python = tasks.iter().any(|task| task.body == Body::Python);
    let is_argument =
        |key: &str| OPERATORS.iter().any(|it| it.kind_of(key).is_some() || keys::is_passed_over(key, it));
    let unknown = outline.all_defaults().filter(|(key, _)| !keys::is_task_setting(key) && !is_argument(key));
    let doubt = |(key, entry): (&Rc<str>, &Entry)| {
        let advice = match keys::names(keys::TASK_STRUCTURE).any(|name| name == &**key) {
            true => "; give it to each task".into(),
            false => suggest::hint(key, keys::names(keys::TASK)),
        };
        let line = if entry.key_at.file == dag_at.file { entry.key_at.line } else { dag_at.line };
        (!has_python || !advice.is_empty())
            .then(|| (line, format!("'{key}' in default_args has no effect{advice}")))
    };
    unknown.filter_map(doubt).collect()
}

/// A DAG or task that `trigger_dag` or `external_task` names outright.
fn absent_elsewhere(call: &NativeCall, all: &Dags) -> Option<String> {
    let arguments: Value = call.arguments.read().ok()?;
    let named = |keys: [&str; 2]| {
        let names = keys.map(|key| texts(&arguments[key])).concat();
        names.into_iter().filter(|name| !name.contains(['{', '$']))
    };
    let dag_id = named(["trigger_dag_id", "external_dag_id"]).next()?;
    let Some(other) = all.get(dag_id) else {
        return Some(format!("there is no DAG '{dag_id}'{}", suggest::hint(dag_id, all.keys().copied())));
    };
    let tasks = || other.tasks.iter().map(|task| task.task_id.as_str());
    let name =
        named(["external_task_id", "external_task_ids"]).find(|name| !tasks().any(|id| id == *name))?;
    Some(format!("DAG '{dag_id}' has no '{name}'{}", suggest::hint(name, tasks())))
}

/// Why a file that has tasks like a DAG's declares none. A Python DAG's own configuration can look the same.
pub fn near_miss(file: &str, content: &[u8]) -> Option<Doubt> {
    let documents = documents(file, content).ok().filter(|all| !all.iter().any(declares_dags))?;
    let flaw_of =
        |task: &Node| match task.get("operator").map(|name| (name.at.line, name.text().unwrap_or(""))) {
            Some((line, name)) if name.ends_with("Operator") || name.ends_with("Sensor") => {
                Some((line, format!("'{name}' is neither a short name nor an import path")))
            }
            None if ["bash_command", "function_name", "python_callable"]
                .iter()
                .any(|key| task.get(key).is_some()) =>
            {
                Some((task.at.line, "a task needs an `operator`".to_owned()))
            }
            _ => None,
        };
    let (line, cause) = documents.iter().find_map(|document| {
        let entries = document.map().ok()?;
        if tasks_of(document).any(|task| task.get("operator").is_some_and(names_operator)) {
            return Some((
                entries.get("tasks")?.key_at.line,
                "`tasks` must be indented under a DAG's id".to_owned(),
            ));
        }
        entries.values().flat_map(|entry| tasks_of(&entry.value)).find_map(flaw_of)
    })?;
    let message =
        format!("the file declares no DAG: {cause}. If it is not meant to, list it in .airflowignore");
    Some(Doubt { line: Some(line), message })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::dag;

    async fn doubts_about(settings: &str) -> Vec<String> {
        let others = "    first: {operator: bash, bash_command: ls}\n    get-it: {operator: empty, dependencies: first}\n    \
            beside: {operator: callback}\n  params: {region: eu, key: 1, rates: {a: 1}}";
        let text = format!("d:\n  tasks:\n    t: {{dependencies: get-it, {settings}}}\n{others}");
        let dag = dag(text, None);
        let doubts = about(&dag, &[("d", &dag)].into()).await;
        assert!(doubts.iter().all(|doubt| doubt.line == Some(3)));
        doubts.into_iter().map(|doubt| doubt.message.replace("task 't': ", "")).collect()
    }

    async fn doubts_about_url(template: &str) -> Vec<String> {
        let doubts = doubts_about(&format!("operator: http, url: {}", Json::of(&template).text())).await;
        doubts.into_iter().map(|doubt| doubt.replace("url: ", "")).collect()
    }

    #[tokio::test]
    async fn a_misspelt_name_in_a_template_is_found() {
        for (template, wanted) in [
            ("{{ ds_nodahs }}", "'ds_nodahs' is undefined; did you mean 'ds_nodash'?"),
            ("{% if params.x %}{{ next_ds }}{% endif %}", "'next_ds' is undefined: only Airflow 2 has it"),
            ("{{ ds | uper }}", "there is no filter 'uper'; did you mean 'upper'?"),
            ("{{ params.regoin }}", "there is no param 'regoin'; did you mean 'region'?"),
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
            assert_eq!(doubts_about_url(template).await, [wanted], "{template}");
        }
    }

    #[tokio::test]
    async fn a_sound_template_raises_no_doubt() {
        for template in [
            "{{ ds }} {{ run_id }} {{ task_instance.try_number }} {{ prev_start_date_success }}",
            "{{ outputs.first }} {{ outputs['get-it'] }} {{ outputs['fir' ~ 'st'] }} {{ callback_url('beside') }}",
            "{% set day = ds %}{% for n in range(2) %}{{ day }}{{ n }}{{ loop.index }}{% endfor %}",
            "{% if ds %}{% set a, b = 1, 2 %}{% else %}{% set a %}3{% endset %}{% endif %}{{ a }}{{ b }}",
            "{{ params.region }} {{ params.keys() | join }} {{ params.from_conf }}",
            "{{ params.rates[outputs.first] }}",
            "{{ outputs.first | truncate(9) }}",
            "{{ var.value.a | title }} {{ conn.b.host }} {{ var.json.c.d }}",
            "{% macro twice(word) %}{{ word }}{{ word }}{% endmacro %}{{ twice('a') }}",
            "{% set outputs = {'a': 1} %}{{ outputs.a }} {{ params.outputs.b }}",
            "{{ optional | default('a') }} {% if other is defined %}{{ other }}{% endif %}",
            "{{ ti.xcom_pull('theirs', 'another') }} {% raw %}{{ outputs.none }}{% endraw %}",
            "{{ ti.xcom_pull(task_ids='theirs', dag_id='another') }}",
        ] {
            assert_eq!(doubts_about_url(template).await, [""; 0], "{template}");
        }
        let mapped = "operator: http, url: '{{ item }}', check: response.json().ready, expand: {item: [1]}";
        assert_eq!(doubts_about(mapped).await, [""; 0]);
    }

    #[tokio::test]
    async fn what_needs_python_is_a_doubt_only_where_python_cannot_step_in() {
        for (expression, name) in [
            ("dag_run.cnf", "dag_run.cnf"),
            ("macros.ds_ad(ds, 1)", "macros.ds_ad"),
            ("conn.api.hots", "Connection.hots"),
            ("logical_date.strftim('%Y')", "datetime.strftim"),
            ("outputs.first | wordwrap", "'wordwrap'"),
        ] {
            let doubts = doubts_about_url(&format!("{{{{ {expression} }}}}")).await;
            assert!(
                matches!(&doubts[..], [only] if only.contains(name) && only.contains("spelling")),
                "{doubts:?}"
            );
        }
        assert_eq!(doubts_about("operator: bash, bash_command: '{{ ds | wordwrap }}'").await, [""; 0]);
    }

    #[tokio::test]
    async fn a_map_over_a_command_is_a_doubt() {
        let doubts = doubts_about("operator: http, expand: {url: first.output}").await;
        assert_eq!(doubts, ["it maps over 'first', but the result of `bash` is text, not a list"]);
    }

    #[tokio::test]
    async fn a_dag_or_task_that_the_project_lacks_is_a_doubt() {
        for (settings, wanted) in [
            ("trigger_dag, trigger_dag_id: other", &["there is no DAG 'other'"][..]),
            ("trigger_dag, trigger_dag_id: '{{ ds }}'", &[]),
            ("external_task, external_dag_id: d, external_task_ids: [first, $NAME]", &[]),
            (
                "external_task, external_dag_id: d, external_task_id: frist",
                &["DAG 'd' has no 'frist'; did you mean 'first'?"],
            ),
        ] {
            assert_eq!(doubts_about(&format!("operator: {settings}")).await, wanted);
        }
    }

    #[tokio::test]
    async fn conf_in_a_command_is_a_doubt_unless_it_is_made_a_number() {
        for (expression, count) in
            [("dag_run.conf['a']", 1), ("params.region", 1), ("params.key | int", 0), ("ds", 0)]
        {
            let doubts =
                doubts_about(&format!("operator: bash, bash_command: \"ls {{{{ {expression} }}}}\"")).await;
            assert_eq!(doubts.len(), count, "{expression}");
        }
    }

    #[tokio::test]
    async fn a_label_is_checked_like_any_template() {
        let mapped = "operator: http, url: a, expand: {item: [1]}, map_index_template: '{{ itme }}'";
        assert!(doubts_about(mapped).await[0].starts_with("map_index_template: 'itme' is undefined"));
    }

    #[tokio::test]
    async fn a_default_that_nothing_takes_is_a_doubt() {
        let defaults = "{retrys: 1, dependencies: a, aws_conn_id: a, colour: red}";
        let wanted = [
            "'retrys' in default_args has no effect; did you mean 'retries'?",
            "'dependencies' in default_args has no effect; give it to each task",
            "'colour' in default_args has no effect",
        ];
        for (operator, count) in [("empty", 3), ("my.Painter", 2)] {
            let dag =
                dag(format!("d: {{default_args: {defaults}, tasks: {{a: {{operator: {operator}}}}}}}"), None);
            let doubts = about(&dag, &Dags::new()).await;
            assert_eq!(doubts.iter().map(|doubt| &doubt.message).collect::<Vec<_>>(), wanted[..count]);
        }
    }

    #[test]
    fn a_file_that_nearly_declares_a_dag_is_told_what_it_lacks() {
        for (text, line, words) in [
            ("schedule: 1h\ntasks:\n  a: {operator: empty}", 2, "under a DAG's id"),
            ("d:\n  tasks:\n    a: {bash_command: ls}", 3, "needs an `operator`"),
            ("d:\n  tasks:\n  - {task_id: a, operator: BashOperator}", 3, "'BashOperator' is neither"),
        ] {
            let doubt = near_miss("a.yaml", text.as_bytes()).unwrap();
            assert!(doubt.line == Some(line) && doubt.message.contains(words), "{doubt:?}");
        }
        for text in
            ["tasks: [a]", "a: {tasks: [{sql: b}, {operator: '>'}]}", "d: {tasks: {a: {operator: empty}}}"]
        {
            assert!(near_miss("a.yaml", text.as_bytes()).is_none(), "{text}");
        }
    }
}
