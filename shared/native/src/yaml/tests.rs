use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use leeward_core::model::{AssetCondition, Body, DagDef, Flavor, Length};
use leeward_core::schedule::Schedule;
use leeward_core::time::{Span, isoformat};
use serde_json::{Value, json};

use super::{document, schema};
use crate::Workplace;
use crate::testing::{compile, dag};

const TASKS: &str = "  tasks:\n    a: {operator: empty}\n";

fn with_settings(settings: &str) -> DagDef {
    dag(format!("d:\n  {settings}\n{TASKS}"), None)
}

fn error(text: impl AsRef<[u8]>) -> String {
    let compiled = compile(text, None);
    assert_eq!(compiled.errors.len(), 1, "{compiled:?}");
    compiled.errors[0].message.clone()
}

fn edges(dag: &DagDef) -> Vec<String> {
    let each = dag
        .tasks
        .iter()
        .flat_map(|task| task.upstream.iter().map(move |before| format!("{before}>{}", task.task_id)));
    each.collect()
}

fn arguments(dag: &DagDef, task: usize) -> Value {
    let Body::Native(call) = &dag.tasks[task].body else { panic!("not native: {:?}", dag.tasks[task]) };
    call.arguments.read().unwrap()
}

#[test]
fn defaults_give_way_to_the_dag_the_group_and_the_task() {
    let dag = dag(
        "
default:
  max_active_runs: 2
  default_args: {retries: 1, owner: data, retry_delay_sec: 9, append_env: yes, aws_conn_id: other}
d:
  default_args: {retries: 2}
  task_groups:
    g: {default_args: {retries: 3}}
  tasks:
    - {task_id: a, operator: bash, bash_command: true, env: {VERSION: 1.10, COUNTRY: NO}}
    - {task_id: b, operator: empty, task_group_name: g}
    - {task_id: c, operator: empty, task_group_name: g, retries: 4, retry_delay: 1m}
",
        None,
    );
    let retries: Vec<_> =
        dag.tasks.iter().map(|task| (task.retry.retries, task.retry.delay.as_seconds())).collect();
    assert_eq!(retries, [(2, 9.0), (3, 9.0), (4, 60.0)]);
    assert_eq!((dag.max_active_runs, dag.tasks[1].owner.as_deref()), (2, Some("data")));
    let wanted =
        json!({"append_env": true, "bash_command": "true", "env": {"VERSION": "1.10", "COUNTRY": "NO"}});
    assert_eq!(arguments(&dag, 0), wanted);
}

#[test]
fn default_can_give_part_of_a_task() {
    let default =
        "default:\n  tasks: [{task_id: a, operator: empty}, {task_id: b, operator: bash, dependencies: a}]";
    let dag = dag(format!("{default}\nd:\n  tasks: [{{task_id: b, bash_command: ls}}]"), None);
    assert_eq!((edges(&dag), arguments(&dag, 0)), (vec!["a>b".into()], json!({"bash_command": "ls"})));
}

#[test]
fn an_edge_joins_the_last_tasks_of_one_group_to_the_first_of_the_next() {
    let dag = dag(
        "
d:
  task_groups:
    - {group_name: inner, parent_group_name: outer, dependencies: [b]}
    - {group_name: outer, dependencies: [a]}
  tasks:
    z: {operator: empty, dependencies: outer}
    a: {operator: branch, if: params.x, then: outer, else: [z]}
    b: {operator: empty, task_group_name: outer}
    c: {operator: empty, task_group_name: inner}
    e: {operator: empty, task_group_name: inner, dependencies: [outer.inner.c]}
",
        None,
    );
    assert_eq!(
        edges(&dag),
        ["a>z", "outer.inner.e>z", "a>outer.b", "outer.b>outer.inner.c", "outer.inner.c>outer.inner.e"]
    );
}

#[test]
fn what_follows_a_group_waits_for_its_work_and_not_its_teardowns() {
    let text = "
d:
  task_groups: {g: {prefix_group_id: false}}
  tasks:
    up: {operator: empty, task_group_name: g, is_setup: true}
    work: {operator: empty, task_group_name: g, dependencies: up}
    down: {operator: empty, task_group_name: g, is_teardown: true, dependencies: [up, work]}
    last: {operator: empty, task_group_name: g, is_teardown: true, dependencies: down}
    next: {operator: empty, dependencies: g}
";
    assert_eq!(edges(&dag(text, None)), ["up>work", "up>down", "work>down", "down>last", "work>next"]);
    let idle = text.replace("task_group_name: g, dependencies: up", "dependencies: up");
    assert!(error(idle).contains("'next' depends on the group 'g', which has no tasks but setups"));
    assert!(
        error(text.replace("dependencies: down", "trigger_rule: one_failed")).contains("a teardown always")
    );
}

#[test]
fn a_map_depends_on_what_it_is_mapped_over() {
    for reference in ["a.output", "+a", "XComArg(a)"] {
        let task = format!("    b: {{operator: bash, expand: {{bash_command: [x, y], env: '{reference}'}}}}");
        let dag = dag(format!("d:\n{TASKS}{task}"), None);
        let output = Length::Xcom { task: "a".into(), key: "return_value".into() };
        assert_eq!(dag.tasks[1].mapped, Some(Length::Product(vec![Length::Literal(2), output])));
        assert_eq!(edges(&dag), ["a>b"]);
    }
}

#[test]
fn python_runs_only_what_needs_it() {
    let http = "operator: airflow.providers.http.operators.http.HttpOperator";
    for (task, is_native) in [
        (format!("{http}, deferrable: true, response_check: null"), true),
        (format!("{http}, on_failure_callback: alerts.page"), true),
        (format!("{http}, response_check_lambda: 'lambda r: r.ok'"), false),
        (format!("{http}, data: {{__type__: my.Body}}"), false),
        ("operator: bash, bash_command: x, on_execute_callback: a.b".into(), false),
        ("operator: mine.bash.BashOperator, anything: 1".into(), false),
    ] {
        assert_eq!(
            dag(format!("d: {{tasks: {{a: {{{task}}}}}}}"), None).tasks[0].body != Body::Python,
            is_native,
            "{task}"
        );
    }
}

#[test]
fn lengths_of_time_are_read_as_people_write_them() {
    let forms = "5400|5400.0|'5400'|90m|90 min|90 Minutes|1h30m|1h 30m|1.5h|1 hour, 30 minutes|1:30:00|01:30:00|PT1H30M\
        |{minutes: 90}|{__type__: datetime.timedelta, hours: 1.5}|{__type__: datetime.timedelta, __args__: [0, 5400]}";
    for form in forms.split('|') {
        assert_eq!(
            with_settings(&format!("dagrun_timeout: {form}")).run_timeout,
            Some(Span::seconds(5400)),
            "{form}"
        );
    }
    for vague in ["1:30", "5M", "1 month", "-5", "soon", "{minute: 5}"] {
        assert!(
            error(format!("d:\n  dagrun_timeout: {vague}\n{TASKS}")).starts_with("dags/a.yaml:2:"),
            "{vague}"
        );
    }
}

#[test]
fn dates_are_read_in_the_dags_zone() {
    let forms = "2024-01-02|'2024-01-02'|2024-1-2|2024/01/02|20240102|2024-01-02 00:00|2024-01-02T00:00:00.000\
        |2024-01-01T23:00:00Z|2024-01-01 18:00:00 -05:00|{__type__: datetime.datetime, year: 2024, month: 1, day: 2}";
    for form in forms.split('|') {
        let dag = with_settings(&format!("timezone: Europe/Paris\n  default_args: {{start_date: {form}}}"));
        assert_eq!(
            dag.timetable.start_date.map(isoformat).as_deref(),
            Some("2024-01-01T23:00:00+00:00"),
            "{form}"
        );
    }
    assert!(error(format!("d:\n  start_date: 01/02/2024\n{TASKS}")).contains("with the year first"));
}

#[test]
fn a_schedule_is_a_time_or_assets_or_both() {
    fn shape(condition: &AssetCondition) -> String {
        match condition {
            AssetCondition::Asset(asset) => asset.name.to_string(),
            AssetCondition::All(parts) => {
                format!("all({})", parts.iter().map(shape).collect::<Vec<_>>().join(" "))
            }
            AssetCondition::Any(parts) => {
                format!("any({})", parts.iter().map(shape).collect::<Vec<_>>().join(" "))
            }
        }
    }
    let cron =
        "{__type__: airflow.timetables.trigger.CronTriggerTimetable, __args__: [0 1 * * 3], timezone: UTC}";
    for (schedule, class, assets) in [
        ("None".into(), "NullTimetable", ""),
        ("0 1 * * *".into(), "CronTriggerTimetable", ""),
        ("6h".into(), "DeltaTriggerTimetable", ""),
        (
            "['s3://me:pw@b/k/', {__type__: airflow.sdk.Asset, name: n, uri: u}]".into(),
            "NullTimetable",
            "all(s3://b/k n)",
        ),
        ("{datasets: '(a & s3://b/c) | d'}".into(), "NullTimetable", "any(all(a s3://b/c) d)"),
        (format!("{{timetable: {cron}, datasets: {{__or__: [a, b]}}}}"), "CronTriggerTimetable", "any(a b)"),
    ] {
        let dag = with_settings(&format!("schedule: {schedule}"));
        assert_eq!(
            (dag.timetable.schedule.class_name(), &*dag.assets.as_ref().map(shape).unwrap_or_default()),
            (class, assets)
        );
    }
}

#[test]
fn a_dag_that_airflow_2_and_3_schedule_differently_waits_to_be_told() {
    let text = |key: &str, operator: &str| {
        format!("d: {{{key}: '@daily', start_date: 2024-01-01, tasks: {{a: {{operator: {operator}}}}}}}")
    };
    let either = "airflow.operators.empty.EmptyOperator";
    assert!(dag(text("schedule", either), None).schedule_withheld.unwrap().contains("airflow = 2"));
    for (text, setting, flavor) in [
        (text("schedule", either), Some(Flavor::V2), Flavor::V2),
        (text("schedule_interval", either), Some(Flavor::V3), Flavor::V2),
        (text("schedule", "empty"), None, Flavor::V3),
        (text("dag_id: d, schedule", either), None, Flavor::V3),
    ] {
        let dag = dag(&text, setting);
        let is_old = matches!(dag.timetable.schedule, Schedule::CronInterval { .. }) && dag.timetable.catchup;
        assert_eq!(
            (dag.airflow, is_old, dag.schedule_withheld),
            (flavor, flavor == Flavor::V2, None),
            "{text}"
        );
    }
}

#[test]
fn an_error_gives_the_place_and_the_near_name() {
    let task = |lines: &str| {
        format!(
            "d:\n  tasks:\n    extract: {{operator: empty}}\n    b:\n      {}\n",
            lines.replace("; ", "\n      ")
        )
    };
    for (text, place, words) in [
        (format!("d:\n  shedule: '@daily'\n{TASKS}"), "2:3", "did you mean 'schedule'?"),
        (format!("d:\n  schedule: '@dayly'\n{TASKS}"), "2:13", "did you mean '@daily'?"),
        (format!("d:\n  schedule: @daily\n{TASKS}"), "2:13", "put the value in quotes"),
        (format!("d:\n  schedule: */5 * * * *\n{TASKS}"), "2:13", "put the value in quotes"),
        (task("operator: bash; bash_command: echo a: b"), "6:27", "put the value in quotes"),
        (format!("d:\n  retries: 1\n{TASKS}"), "2:3", "under default_args"),
        (format!("d:\n  default_args: {{retires: 1}}\n{TASKS}"), "2:18", "did you mean 'retries'?"),
        (format!("d:\n  timezone: Europe/Pariss\n{TASKS}"), "2:13", "did you mean 'Europe/Paris'?"),
        (format!("d:\n{}", TASKS.replace("tasks", "taks")), "2:3", "did you mean 'tasks'?"),
        (format!("d:\n{TASKS}    a: {{operator: empty}}"), "4:5", "duplicate key 'a': it is also on line 3"),
        (
            "d:\n  tasks:\n  - {task_id: a, operator: empty}\n  - {task_id: a}".into(),
            "4:15",
            "duplicate name 'a'",
        ),
        (task("operator: callback; mode: reshedule"), "6:13", "poke or reschedule"),
        (format!("d:\n  tags: &t [a]\n{}", TASKS.replace("tasks", "taks")), "3:3", "did you mean 'tasks'?"),
        (task("operater: bash"), "5:7", "did you mean 'operator'?"),
        (task("operator: lamda"), "5:17", "did you mean 'lambda'?"),
        (task("operator: bash"), "4:5", "it needs bash_command"),
        (task("operator: bash; bash_comand: x"), "6:7", "did you mean 'bash_command'?"),
        (task("operator: bash; bash_command: '{{ ds'"), "6:21", "the template is not valid"),
        (task("operator: bash; bash_command: {{ ds }}"), "6:22", "in quotes"),
        (task("operator: a.B; dependancies: [extract]"), "6:7", "did you mean 'dependencies'?"),
        (task("operator: empty; dependencies: [extrct]"), "6:22", "did you mean 'extract'?"),
        (task("operator: empty; dependencies: [b]"), "4:5", "b"),
        (task("operator: empty; trigger_rule: all_don"), "6:21", "did you mean 'all_done'?"),
        (task("operator: empty; retries: -1"), "6:16", "retries: expected a whole number"),
        (task("operator: http; response_filter: a.b"), "6:7", "needs Python"),
        (task("operator: branch; if: '{{ 1 }} > 2'; then: extract"), "6:11", "one expression"),
        (task("operator: empty; doc: 'open"), "6:12", "not valid YAML"),
    ] {
        let message = error(&text);
        assert!(
            message.starts_with(&format!("dags/a.yaml:{place}: ")) && message.contains(words),
            "{text}\n{message}"
        );
    }
}

#[test]
fn each_faulty_task_is_reported_and_a_faulty_default_once() {
    let tasks = "  tasks:\n    a: {operator: bsh}\n    b: {operator: empty, depends_on: [a]}\n";
    let errors = compile(format!("d:\n{tasks}"), None).errors;
    assert_eq!(errors.iter().map(|error| error.line).collect::<Vec<_>>(), [Some(3), Some(4)]);
    assert!(errors[1].message.ends_with("did you mean 'dependencies'?"), "{errors:?}");
    let shared = error(format!("d:\n  default_args: {{retries: many}}\n{TASKS}    b: {{operator: empty}}\n"));
    assert!(shared.contains("retries"), "{shared}");
}

#[test]
fn one_broken_dag_leaves_the_others_of_its_file() {
    let compiled = compile(format!("good:\n{TASKS}bad:\n  catchup: maybe\n{TASKS}"), None);
    assert_eq!((compiled.dags.len(), compiled.errors[0].line), (1, Some(5)));
}

#[test]
fn no_dag_loads_without_the_defaults_that_were_meant_for_it() {
    let compiled = compile(format!("d:\n{TASKS}defaults:\n  catchup: false"), None);
    assert_eq!((compiled.dags.len(), compiled.errors[0].line), (0, Some(4)));
}

#[test]
fn input_past_the_limits_is_refused() {
    let bomb: String =
        (1..40).map(|level| format!("    l{level}: &l{level} [*l{0}, *l{0}, *l{0}]\n", level - 1)).collect();
    let many =
        |count: usize, body: &str| (0..count).map(|at| format!("    t{at}: {body}\n")).collect::<String>();
    for (text, limit) in [
        (format!("d:\n{TASKS}  params:\n    l0: &l0 x\n{bomb}"), "aliases expand"),
        (format!("d:\n{TASKS}  params: &p {{a: *p}}"), "what holds it"),
        (format!("d:\n{TASKS}  params: {}{}", "[".repeat(100), "]".repeat(100)), "64 deep"),
        (format!("d:\n{TASKS}# {}", "x".repeat(4 << 20)), "4 MiB"),
        (format!("d:\n{TASKS}{}", many(20_000, "")), "the limit is 20000"),
        (
            format!(
                "d:\n  default_args: {{x: {}}}\n{TASKS}{}",
                "x".repeat(1 << 20),
                many(99, "{operator: empty}")
            ),
            "64 MiB",
        ),
    ] {
        assert!(error(&text).contains(limit), "{limit}: {:.200}", error(&text));
    }
}

#[test]
fn other_yaml_is_left_alone() {
    for text in [
        "",
        "tables: [a, b]\ntables: 1",
        "name: {{ broken",
        "- hosts: all",
        "pipeline:\n  schedule: daily\n  tasks: [{name: a, sql: b}]",
        "checks:\n  tasks: [{operator: '>', value: 1}]",
        "default_args: {retries: 1}",
    ] {
        let compiled = compile(text, None);
        assert!(compiled.dags.is_empty() && compiled.errors.is_empty(), "{text}: {compiled:?}");
    }
}

#[test]
fn a_file_gives_the_same_dag_however_it_was_saved() {
    let text =
        "d:\n  tasks:\n    a:\n      operator: bash\n      bash_command: |\n        echo é\n        ls\n";
    let utf16 = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in [format!("\u{feff}{text}").into_bytes(), text.replace('\n', "\r\n").into_bytes(), utf16] {
        assert_eq!(dag(saved, None), dag(text, None));
    }
    let latin1: Vec<_> = text.chars().map(|letter| letter as u8).collect();
    assert!(error(latin1).starts_with("dags/a.yaml:6:14: this is not UTF-8"));
}

#[test]
fn a_no_break_space_is_named_wherever_it_stands_for_a_space() {
    let text = "d:\n  params:\n    size: 10 # note\n  tasks:\n    - task_id: a\n      operator: empty\n    \
        - {task_id: b, operator: bash, dependencies: [a], bash_command: ls}\n";
    let clean = dag(text, None);
    let each = text.match_indices(' ').map(|(at, _)| format!("{}\u{a0}{}", &text[..at], &text[at + 1..]));
    for copied in each.chain([text.replace(' ', "\u{a0}"), text.replace('\n', "\u{202f}\n")]) {
        let compiled = compile(&copied, None);
        let is_named = compiled.errors.iter().any(|error| error.message.contains("no-break space"));
        assert!(is_named || compiled.dags == [clean.clone()], "{copied:?}: {:?}", compiled.errors);
    }
    assert!(error(text.replace("size: ", "size:\u{a0}")).starts_with("dags/a.yaml:3:10: "));
    for meant in ["10\u{a0}km", "'Note:\u{a0}a\u{a0}'", "|\n    \u{a0}a"] {
        assert!(with_settings(&format!("description: {meant}")).description.unwrap().contains('\u{a0}'));
    }
}

#[test]
fn anchors_and_merges_are_spelled_out() {
    let text = "shared: &base {operator: bash, bash_command: x, retries: 1}\nd:\n  tasks:\n    a: {retries: 2, <<: *base}";
    let dag = dag(text, None);
    assert_eq!((dag.tasks[0].retry.retries, arguments(&dag, 0)), (2, json!({"bash_command": "x"})));
}

#[test]
fn folders_give_defaults_and_the_environment_gives_no_secret_to_a_definition() {
    let root = tempfile::tempdir().unwrap();
    std::fs::create_dir_all(root.path().join("dags/team")).unwrap();
    std::fs::write(root.path().join("dags/defaults.yml"), "default_args: {retries: 1, owner: all}").unwrap();
    std::fs::write(root.path().join("dags/team/defaults.yaml"), "default_args: {owner: $TEAM}").unwrap();
    let environment = BTreeMap::from([("TEAM".into(), "sales".into()), ("API_TOKEN".into(), "hush".into())]);
    let place = Workplace { root: root.path().into(), environment: Arc::new(environment), cloud: None };
    let text = "d: {description: $API_TOKEN, tasks: {a: {operator: http, url: 'http://h/$API_TOKEN'}}}";
    let compiled = super::compile("dags/team/a.yml", text.as_bytes(), Path::new("dags"), None, &place);
    let task = &compiled.dags[0].tasks[0];
    assert_eq!((task.retry.retries, task.owner.as_deref(), compiled.read.len()), (1, Some("sales"), 2));
    assert!(!format!("{compiled:?}").contains("hush"));
}

#[test]
fn the_published_schema_is_current() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/dag.schema.json");
    let text = format!("{:#}\n", schema());
    if std::env::var_os("UPDATE_SCHEMA").is_some() {
        std::fs::write(path, &text).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == text, "run this test with UPDATE_SCHEMA=1");
}

#[test]
fn the_schema_agrees_with_the_compiler() {
    let validator = jsonschema::validator_for(&schema()).unwrap();
    let examples = [
        "lambda-fan-out/dags/word_counts.yaml",
        "no-python/dags/disk_report.yaml",
        "no-python/dags/release.yaml",
    ];
    let read = |name| {
        std::fs::read_to_string(format!("{}/../../examples/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
    };
    let wrong = [
        format!("d:\n  shedule: x\n{TASKS}"),
        format!("d:\n{TASKS}    b: {{operator: bash, bash_command: x, function_name: y}}"),
        "d: {tasks: [{operator: empty}]}".into(),
    ];
    for (text, is_valid) in
        examples.map(|name| (read(name), true)).into_iter().chain(wrong.map(|text| (text, false)))
    {
        let value =
            document::parse(&"".into(), &text).and_then(|documents| documents[0].value(false)).ok().unwrap();
        assert_eq!(
            (validator.is_valid(&value), compile(&text, None).errors.is_empty()),
            (is_valid, is_valid),
            "{text}"
        );
    }
}
