//! Files as dag-factory and MWAA Serverless take them.

use std::path::Path;
use std::sync::Arc;

use leeward_core::model::DagDef;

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
        assert_eq!(doubts::about(&dag).await.is_empty(), is_tokyo, "{settings}");
    }
    let ours =
        "d: {timezone: Asia/Tokyo, default_args: {start_date: 2024-01-01}, tasks: {a: {operator: empty}}}";
    assert_eq!(dag(ours, None).timetable.timezone, tokyo);
}

#[test]
fn a_map_is_a_params_value_unless_it_has_a_type_and_a_default() {
    let dag = with_settings(
        "params: {a: {type: boolean, default: false}, b: {type: s3, default: 1}, c: {type: string}}",
    );
    let values: Vec<_> = dag.params.iter().map(|param| param.value.text()).collect();
    assert_eq!(values, ["false", r#"{"type":"s3","default":1}"#, r#"{"type":"string"}"#]);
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
fn a_fixed_hour_is_not_mistaken_for_a_number_of_hours() {
    let text =
        format!("d:\n  schedule: {{__type__: dateutil.relativedelta.relativedelta, hour: 18}}\n{BY_PATH}");
    assert!(compile(text, None).errors[0].message.ends_with("use cron"));
}
