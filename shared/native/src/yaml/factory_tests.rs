//! Files as dag-factory and MWAA Serverless take them.

use std::path::Path;
use std::sync::Arc;

use leeward_core::model::{DagDef, Flavor};

use super::doubts;
use crate::Workplace;
use crate::testing::{compile, dag};

const BY_PATH: &str = "  tasks:\n    a: {operator: airflow.operators.empty.EmptyOperator}\n";

fn with_settings(settings: &str) -> DagDef {
    dag(format!("d:\n  {}\n{BY_PATH}", settings.replace("; ", "\n  ")), None)
}

#[test]
fn another_spelling_gives_the_same_dag() {
    for (theirs, ours) in [
        ("schedule: rate(5 minutes)", "schedule: 5m"),
        ("schedule: rate(1 day)", "schedule: 1d"),
        ("schedule: cron(0 9 ? * 2 *)", "schedule: 0 9 ? * 1"),
        ("schedule: 0 0 * * ? *", "schedule: 0 0 * * ?"),
        ("description: !join [a, ' ', 1]", "description: a 1"),
        ("schedule: {datasets: !or [a, !and [b, c]]}", "schedule: {datasets: a | b & c}"),
        ("schedule: {or: [a, {and: [b, c]}]}", "schedule: {datasets: a | b & c}"),
        ("template_undefined: jinja2.runtime.StrictUndefined", "catchup: false"),
        ("tags: [; a,; 'b', c]", "tags: [;   a,;   'b', c]"),
        ("fail_stop: true", "fail_fast: true"),
        ("params: {a: {enum: [1], default: 1}}", "params: {a: {__type__: Param, enum: [1], default: 1}}"),
        (
            "params: {a: {type: integer, minimum: 0}}",
            "params: {a: {__type__: Param, type: integer, minimum: 0}}",
        ),
        ("auto_register: true", "catchup: false"),
        ("tags: [;   'a'; ]", "tags: [;   'a';   ]"),
    ] {
        assert_eq!(with_settings(theirs), with_settings(ours), "{theirs}");
    }
}

#[test]
fn a_bracket_in_a_block_of_text_is_not_moved() {
    let dag = with_settings("tags: [;   'a'; ]; doc_md: |;   [;   ]; params: {;   'b': 1; }");
    assert_eq!((dag.doc_md.as_deref(), dag.params.len()), (Some("[\n]\n"), 1));
}

#[tokio::test]
async fn the_zone_is_the_one_beside_the_start_date_unless_the_file_is_ours() {
    let tokyo = "Asia/Tokyo".parse().unwrap();
    for (settings, is_tokyo) in [
        ("timezone: Asia/Tokyo; start_date: 2024-01-01", true),
        ("default_args: {timezone: Asia/Tokyo, start_date: 2024-01-01}", true),
        ("timezone: Asia/Tokyo", true),
        ("timezone: Asia/Tokyo; default_args: {start_date: 2024-01-01}", false),
        ("start_date: 2024-01-01; default_args: {timezone: Asia/Tokyo}", false),
    ] {
        let dag = with_settings(settings);
        assert_eq!(dag.timetable.timezone == tokyo, is_tokyo, "{settings}");
        assert_eq!(doubts::about(&dag, &Default::default()).await.is_empty(), is_tokyo, "{settings}");
    }
    let ours =
        "d: {timezone: Asia/Tokyo, default_args: {start_date: 2024-01-01}, tasks: {a: {operator: empty}}}";
    assert_eq!(dag(ours, None).timetable.timezone, tokyo);
}

#[test]
fn a_map_is_a_params_value_unless_it_is_made_of_rules() {
    let dag = with_settings(
        "params: {a: {type: boolean, default: false}, b: {type: s3, bucket: 1}, c: {default: 1}, e: {type: string}}",
    );
    let values: Vec<_> = dag.params.iter().map(|param| param.value.text()).collect();
    assert_eq!(values, ["false", r#"{"type":"s3","bucket":1}"#, r#"{"default":1}"#, "null"]);
    assert!(dag.params[3].required);
    assert_eq!(dag.params[0].schema.as_ref().unwrap().text(), r#"{"type":"boolean"}"#);
}

#[test]
fn the_environment_fills_in_ids() {
    let place =
        Workplace { environment: Arc::new([("E".into(), "dev".into())].into()), ..Workplace::default() };
    let text = "d_$E: {tasks: {a_$E: {operator: empty}, b: {operator: empty, dependencies: [a_$E]}}}";
    let dag = super::compile("dags/a.yaml", text.as_bytes(), Path::new("dags"), None, &place).dags.remove(0);
    assert_eq!(
        (&*dag.dag_id, &*dag.tasks[0].task_id, &*dag.tasks[1].upstream[0]),
        ("d_dev", "a_dev", "a_dev")
    );
}

#[test]
fn what_would_not_do_as_it_says_is_refused() {
    for (settings, words) in [
        ("schedule: {__type__: dateutil.relativedelta.relativedelta, hour: 18}", "use cron"),
        ("schedule: cron(0 9 * * ? 2090)\n  start_date: 2025-01-01", "would never run"),
        ("params: {a: {type: integer, default: 50, maximum: 10}}", "param 'a' is invalid"),
        ("params: {a: {type: int, default: 1}}", "cannot be used"),
        ("params: {a: {type: integer, default: 1, minimun: 0}}", "did you mean 'minimum'?"),
        ("params: {a: {type: [string, null], default: a}}", "null needs quotes"),
        ("params: {a: {type: integer}}\n  schedule: 1h", "the param 'a' needs a default"),
        ("concurrency: 1\n  max_active_tasks: 2", "only one of max_active_tasks and concurrency"),
        ("fail_fast: true\n  default_args: {trigger_rule: all_done}", "with fail_fast"),
        ("tags: [a,\n  catchup: false", "not valid YAML"),
    ] {
        let errors = compile(format!("d:\n  {settings}\n{BY_PATH}"), None).errors;
        assert!(matches!(&errors[..], [only] if only.message.contains(words)), "{settings}: {errors:?}");
    }
    for sound in
        ["schedule: cron(0 9 * * ? 2090)", "schedule: cron(0 9 * * ? 2020-2090); start_date: 2025-01-01"]
    {
        assert!(
            with_settings(sound)
                .timetable
                .next(Flavor::V3, None, "2030-01-01T00:00:00Z".parse().unwrap())
                .is_some()
        );
    }
}
