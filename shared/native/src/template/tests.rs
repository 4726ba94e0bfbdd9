use std::sync::Arc;

use leeward_core::json::Json;
use leeward_core::model::{Flavor, Graph};
use leeward_core::schedule::Interval;
use leeward_core::turn::Launch;
use serde_json::{Value, from_value, json};

use super::{Fault, Mode, Scene};
use crate::testing::{self, Variables};

const FROM_AIRFLOW: &str = include_str!("../../../../tests/conformance/templates.jsonl");
/// What Jinja2 gave in Airflow 3 for the first context of that table. A row with no `rendered` was an error.
const FROM_JINJA2: &str = include_str!("recorded.jsonl");

fn rows(table: &str) -> impl Iterator<Item = Value> {
    table.lines().map(|line| serde_json::from_str(line).unwrap())
}

fn scene(context: &Value, flavor: Flavor) -> Scene {
    let settings = json!({
        "schedule": context["schedule"], "timezone": context["timezone"], "start_date": "2024-01-01",
        "params": context["params"], "tasks": {"render": {"operator": "bash", "bash_command": "true"}},
    });
    let dag = testing::dag(json!({context["dag_id"].as_str().unwrap(): settings}).to_string(), Some(flavor));
    let time = |name: &str| context[name].as_str().map(|text| text.parse().unwrap());
    let mut launch = Launch::default();
    let run = &mut launch.run;
    (run.dag_id, run.run_id) = (dag.dag_id.clone(), context["run_id"].as_str().unwrap().into());
    run.run_type = run.run_id.split("__").next().unwrap().parse().unwrap();
    (run.logical_date, run.run_after) = (time("logical_date"), time("run_after").unwrap());
    run.interval = time("data_interval_start")
        .zip(time("data_interval_end"))
        .map(|(start, end)| Interval { start, end });
    run.conf = context["conf"].as_object().map(Json::of);
    let secrets = Arc::new(Variables(from_value(context["variables"].clone()).unwrap()));
    let graph = Arc::new(Graph::new(dag).unwrap());
    Scene { launch: Arc::new(launch), graph, task: 0, secrets, host: None, item: None, response: None }
}

fn usual_scene() -> Scene {
    scene(&rows(FROM_AIRFLOW).next().unwrap()["context"], Flavor::V3)
}

async fn render(scene: &Scene, template: &str) -> Result<String, Fault> {
    Ok(scene.render(&Json::of(&template), Mode::Text).await?.read().unwrap())
}

async fn mismatch(scene: &Scene, row: &Value) -> Option<String> {
    match (render(scene, row["template"].as_str().unwrap()).await, row["rendered"].as_str()) {
        (Ok(text), Some(wanted)) if text == wanted => None,
        (Err(Fault::Wrong(_)), None) => None,
        (got, wanted) => Some(format!("{}: wanted {wanted:?}, got {got:?}", row["template"])),
    }
}

#[tokio::test]
async fn every_row_recorded_from_airflow_is_answered_with_no_python() {
    let mut faults = Vec::new();
    for row in rows(FROM_AIRFLOW) {
        let flavor = if row["airflow"] == 2 { Flavor::V2 } else { Flavor::V3 };
        faults.extend(
            mismatch(&scene(&row["context"], flavor), &row)
                .await
                .map(|fault| format!("{} {fault}", row["id"])),
        );
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[tokio::test]
async fn every_row_recorded_from_jinja2_is_answered_with_no_python() {
    let (scene, mut faults) = (usual_scene(), Vec::new());
    for row in rows(FROM_JINJA2) {
        faults.extend(mismatch(&scene, &row).await);
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[tokio::test]
async fn what_is_not_known_to_match_jinja2_is_left_to_it() {
    let scene = usual_scene();
    for template in [
        "{{ params.items }}",
        "{{ range(3) }}",
        "{{ task }}",
        "{{ '%-4s' % 'é' }}",
        "{{ ds | wordwrap(3) }}",
        "{{ (ds | tojson) + '<' }}",
        "{{ macros.my_plugin.shout(ds) }}",
        "{{ logical_date.diff_for_humans() }}",
        r"{{ 'a\/b' }}",
        "{% set all = [] %}{% do all.append(1) %}",
        "{% include 'other.sql' %}",
        "{% for i in [1] %}{{ ds }}{% endfor %}{% set ds = 1 %}",
    ] {
        let result = render(&scene, template).await;
        assert!(matches!(result, Err(Fault::NeedsPython(_))), "{template}: {result:?}");
    }
}

#[tokio::test]
async fn a_comparison_that_fails_is_named_as_it_was_written() {
    let result = render(&usual_scene(), "{{ ['a'] >= [1] }}").await;
    assert!(matches!(&result, Err(Fault::Wrong(why)) if why.contains("'>=' does not work")), "{result:?}");
}

#[tokio::test]
async fn runaway_templates_are_refused() {
    let scene = usual_scene();
    let doubling = |step: &str| {
        format!(
            "{{% set n = namespace(x='ab') %}}{{% for i in range(999) %}}{{% set n.x = {step} %}}{{% endfor %}}"
        )
    };
    for (template, limit) in [
        ("{{ 'x' * 10 ** 12 }}".into(), "16 MiB"),
        ("{{ [1] * 10 ** 12 }}".into(), "16 MiB"),
        ("{{ '%999999999999d' % 1 }}".into(), "16 MiB"),
        ("{{ 'a'.zfill(10 ** 12) }}".into(), "16 MiB"),
        ("{{ ('x' * 99999).replace('', 'y' * 99999) }}".into(), "16 MiB"),
        ("{% for i in range(99999) %}{{ 'x' * 99999 }}{% endfor %}".into(), "16 MiB"),
        (doubling("n.x ~ n.x"), "16 MiB"),
        (doubling("[n.x, n.x]"), "too large"),
        (doubling("[n.x]"), "too deeply"),
        ("{{ 9 ** 9 ** 9 }}".into(), "128 bits"),
        (
            "{% for i in range(99999) %}{% for j in range(99999) %}{% endfor %}{% endfor %}".into(),
            "too much work",
        ),
        ("{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}".into(), "too deeply"),
        (format!("{{{{ 1{} }}}}", " + 1".repeat(100_000)), "too deeply"),
        (format!("{{{{ {}1 }}}}", "not ".repeat(100_000)), "too deeply"),
        (format!("{{{{ {} }}}}", "[".repeat(100_000)), "too deeply"),
        (format!("{{% if 0 %}}{}{{% endif %}}", "{% elif 0 %}".repeat(100_000)), "too deeply"),
    ] {
        let result = render(&scene, &template).await.map(|text| text.len());
        assert!(
            matches!(&result, Err(Fault::Wrong(problem)) if problem.contains(limit)),
            "{template:.90}: {result:?}"
        );
    }
}

#[tokio::test]
async fn the_limit_is_on_the_text_and_not_on_its_escapes() {
    assert_eq!(render(&usual_scene(), "{{ 'é' * 3000000 }}").await.unwrap().len(), 6_000_000);
}

#[tokio::test]
async fn a_payload_takes_values_whole_and_renders_them_once() {
    let payload = json!({
        "whole": ["{{ params.options }}", "{{ params.limit }}", "{{ params.quoted }}", "{{ 2 ** 70 }}\n"],
        "text": ["n={{ params.limit }}", "{{ logical_date }}", "{{ params.nested }}", "{{ conn.db.extra_dejson.mode }}"],
    });
    let rendered = usual_scene().render(&Json::of(&payload), Mode::Whole).await.unwrap();
    assert_eq!(
        rendered.text(),
        r#"{"whole": [{"b": 1, "a": [true, null]}, 100, "it's <b> & \"\u00e9\"", 1180591620717411303424], "#
            .to_owned()
            + r#""text": ["n=100", "2024-02-29 00:00:00+00:00", "{{ ds }}", "ro"]}"#
    );
}

#[tokio::test]
async fn a_misspelt_name_gets_the_near_one() {
    let scene = usual_scene();
    for (template, meant) in [
        ("{{ logical_dat }}", "logical_date"),
        ("{{ params.tabel }}", "table"),
        ("{{ outputs.rendr }}", "render"),
    ] {
        let problem = render(&scene, template).await.unwrap_err().to_string();
        assert!(problem.ends_with(&format!("did you mean '{meant}'?")), "{problem}");
    }
}
