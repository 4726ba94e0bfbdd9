//! Native templates: mutations of recorded ones, and expressions from a grammar.

use std::collections::BTreeSet;

use leeward_core::turn::{Launch, TaskTry};
use leeward_native::Workplace;
use leeward_native::yaml::doubts;
use proptest::prelude::*;
use proptest::sample::select;
use regex::Regex;
use serde_json::{Value, json};

use crate::harness::{block_on, fuzz};
use crate::rig::Rig;
use crate::{mutation, yaml};

macro_rules! source {
    ($file:literal) => {
        include_str!(concat!("../../../shared/native/src/template/", $file))
    };
}

const RECORDED: [&str; 2] = [source!("recorded.jsonl"), include_str!("../../conformance/templates.jsonl")];

fn renders(template: &str) -> bool {
    let params = json!({
        "table": "orders", "limit": 100, "ratio": 0.5, "flag": true, "nothing": null, "regions": ["eu", "us"],
        "options": {"b": 1, "a": [true, null]}, "quoted": "it's <b> & \"é\"",
    });
    let task = json!({"operator": "bash", "bash_command": template});
    let dag =
        json!({"schedule": "@daily", "timezone": "Europe/Lisbon", "params": params, "tasks": {"a": task}});
    let Some(dag) = yaml::compile(&json!({"d": dag}).to_string()).dags.pop() else { return false };
    let doubts = block_on(doubts::about(&dag, &Default::default()));
    assert!(doubts.iter().all(|doubt| doubt.line.is_some()), "{doubts:?}");
    let (engine, mut launch) = (Rig::new().engine, Launch::default());
    launch.run.logical_date = Some(engine.now());
    launch.run.interval = Some(dag.timetable.manual_interval(dag.airflow, engine.now()));
    let task_id = "a".into();
    launch.task =
        Some(TaskTry { task_id, map_index: -1, try_number: 1, max_tries: 0, started_at: None, waits: 0 });
    let rendered = block_on(leeward_native::render(&launch, &dag, engine.secrets(), &Workplace::default()));
    // A template has a thread of its own, whose panic comes back as an error.
    rendered.inspect_err(|error| assert!(!error.to_string().contains("panicked"), "{error}")).is_ok()
}

#[test]
fn mutations() {
    let rows =
        RECORDED.iter().flat_map(|table| table.lines()).map(|line| serde_json::from_str(line).unwrap());
    let samples: BTreeSet<_> = rows.map(|row: Value| row["template"].as_str().unwrap().to_owned()).collect();
    fuzz(250, mutation::texts(samples), |template| renders(template));
}

/// The names that a file of the evaluator matches on, so that a new filter or method is tried at once.
fn names(source: &str) -> impl Strategy<Value = String> + use<> {
    let arm = Regex::new(r#""([a-z_.0-9]+)"(?: \||,| =>| if )"#).unwrap();
    select(Vec::from_iter(
        arm.captures_iter(source).map(|found| found[1].to_owned()).collect::<BTreeSet<_>>(),
    ))
}

fn one_of(choices: &'static str) -> impl Strategy<Value = String> {
    select(choices.split(';').collect::<Vec<_>>()).prop_map(String::from)
}

#[test]
fn expressions() {
    let number = || select(mutation::NUMBERS).prop_map(|number| format!("({number})"));
    let text = || {
        one_of(
            "'';'é😀 ß';params.quoted;ds;ts;'%Y %-d %';'%5.2f %s';'{0:>9} {}';'YYYY [a] Do';'UTC';'month';' '",
        )
    };
    let other = || {
        one_of("none;true;[];[3, 1.5];(1, 'a');params.regions;params.options;range(3);macros.timedelta(1)")
    };
    let date =
        || one_of("logical_date;logical_date.date();macros.datetime(1, 1, 1);macros.datetime(9999, 12, 31)");
    let plain = move || prop_oneof![3 => number(), 2 => text(), 1 => other(), 1 => date()];
    let keyword =
        one_of("days=;months=;years=;seconds=;year=;hour=;indent=;attribute=;start=;default=;width=");
    let argument =
        prop_oneof![5 => plain(), 1 => (keyword, number()).prop_map(|(name, value)| name + &value)];
    let arguments = prop::collection::vec(argument, 0..3).prop_map(|all| all.join(", ")).boxed();
    let call = |of: BoxedStrategy<String>, mark: &'static str, source| {
        (of, names(source), arguments.clone())
            .prop_map(move |(of, name, all)| format!("({of}{mark}{name}({all}))"))
    };
    let simple = prop_oneof![
        call(plain().boxed(), " | ", source!("filters.rs")),
        call(prop_oneof![text(), other()].boxed(), " | ", source!("collections.rs")),
        call(prop_oneof![text(), other()].boxed(), ".", source!("methods.rs")),
        call(date().boxed(), ".", source!("dates.rs")),
        (names(source!("functions.rs")), arguments.clone()).prop_map(|(name, all)| format!("{name}({all})")),
        (plain(), number(), number(), number()).prop_map(|(of, a, b, c)| format!("{of}[{a}:{b}:{c}]")),
        plain(),
        plain(),
    ]
    .boxed();
    let joined = (simple.clone(), one_of("+;-;*;/;//;%;**;~;<;==;in"), plain());
    let expression =
        prop_oneof![simple, joined.prop_map(|(left, operator, right)| format!("{left} {operator} {right}"))];
    fuzz(350, expression.prop_map(|expression| format!("{{{{ {expression} }}}}")), |template| {
        renders(template)
    });
}
