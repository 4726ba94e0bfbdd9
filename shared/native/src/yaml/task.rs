//! Compiles the settings that every task has.

use std::num::NonZeroU32;

use indexmap::IndexMap;
use leeward_core::json::Json;
use leeward_core::model::{Body, DagDef, PoolClaim, Retry, Role, TaskCallbacks, TaskDef};
use leeward_core::state::TriggerRule;
use leeward_core::time::Span;
use serde::de::DeserializeOwned;
use strum::IntoEnumIterator;

use super::document::{Content, Entries, Node, Result};
use super::edges::{Draft, Links, Outline};
use super::{Source, assets, keys, layers, operator, params};
use crate::spec::{self, TaskSpec};
use crate::suggest;

pub struct Surroundings<'a> {
    pub source: &'a Source<'a>,
    pub outline: &'a Outline,
    pub dag: &'a DagDef,
    /// False when the DAG changes Jinja's syntax.
    pub checks_templates: bool,
}

pub fn compile(draft: &Draft, around: &Surroundings) -> Result<Links> {
    let source = around.source;
    let mut own = draft.body.map()?.clone();
    for (key, entry) in draft.body.get("partial").map(Node::map).transpose()?.into_iter().flatten() {
        if own.insert(key.clone(), entry.clone()).is_some() {
            return entry.key_at.refuse(format!("'{key}' is given both in partial and beside it"));
        }
    }
    let mut defaults = around.outline.defaults_of(draft)?;
    source.spend(defaults.values().map(|entry| entry.value.bytes).sum(), &draft.at)?;
    let (own_settings, default_settings) = (setting_names(&own), setting_names(&defaults));
    let mut settings = defaults.clone();
    layers::lay_over(&mut settings, &own);
    defaults
        .retain(|key, _| settings.contains_key(key) && !own.contains_key(key) && !keys::is_task_setting(key));
    let settings = Node::new(draft.at.clone(), Content::Map(settings));

    let mut task =
        TaskDef { task_id: draft.id.as_str().into(), line: Some(draft.at.line), ..TaskDef::default() };
    task.group = draft.parents.last().map(|&group| around.outline.groups[group].id.as_str().into());
    when(&mut task, &settings, draft, around)?;
    limits(&mut task, &settings, source)?;
    presentation(&mut task, &settings, source)?;
    let spec = reactions(&mut task, &settings, source)?;
    let links = Links { task, before: Vec::new(), after: Vec::new() };
    own.retain(|key, _| {
        !keys::is_task_setting(key) && !keys::names(keys::TASK_STRUCTURE).any(|name| name == &**key)
    });
    let (mut links, mut spec) = operator::Call { draft, around, own, defaults, links, spec }.compile()?;
    if links.task.body == Body::Python {
        (spec.own_settings, spec.default_settings) = (own_settings, default_settings);
    }
    links.task.details.insert(spec::KEY.into(), Json::of(&spec));
    Ok(links)
}

fn setting_names(entries: &Entries) -> Vec<String> {
    let given = entries.keys().filter(|key| keys::is_task_setting(key));
    given.flat_map(|key| keys::other_names(key).into_iter().chain([key.to_string()])).collect()
}

fn choice<'a, T: DeserializeOwned>(node: &Node, names: impl IntoIterator<Item = &'a str>) -> Result<T> {
    let text = node.positional().first().unwrap_or(node).text()?;
    let word = text.rsplit('.').next().unwrap_or(text).to_lowercase();
    serde_json::from_value(word.into())
        .or_else(|_| node.at.refuse(format!("unknown value '{text}'{}", suggest::hint(text, names))))
}

fn when(task: &mut TaskDef, settings: &Node, draft: &Draft, around: &Surroundings) -> Result<()> {
    let source = around.source;
    let flag = |name| source.read(settings, &[name], Node::flag).map(|flag| flag == Some(true));
    let decorator = source.text(&draft.body, &["decorator"])?.filter(|path| path.starts_with("airflow."));
    let is_marked = |ending| decorator.as_ref().is_some_and(|path| path.ends_with(ending));
    task.role =
        match (flag("is_setup")? || is_marked(".setup"), flag("is_teardown")? || is_marked(".teardown")) {
            (true, true) => return settings.at.refuse("a task cannot be both a setup and a teardown"),
            (true, false) => Role::Setup,
            (false, true) => Role::Teardown { fails_run: flag("on_failure_fail_dagrun")? },
            (false, false) => Role::Work,
        };
    let rule = source
        .read(settings, &["trigger_rule"], |node| choice(node, TriggerRule::iter().map(<&str>::from)))?;
    task.trigger_rule =
        if task.role.is_teardown() { TriggerRule::AllDoneSetupSuccess } else { rule.unwrap_or_default() };
    if let Some(own) = draft.body.get("trigger_rule").filter(|_| rule != Some(task.trigger_rule)) {
        return own.at.refuse("a teardown always has the trigger rule all_done_setup_success");
    }
    let waits_for_success =
        [TriggerRule::AllSuccess, TriggerRule::AllDoneSetupSuccess].contains(&task.trigger_rule);
    if let Some(given) = settings.get("trigger_rule").filter(|_| around.dag.fail_fast && !waits_for_success) {
        return given
            .at
            .refuse("with fail_fast, only a teardown runs after a failure: remove this trigger rule");
    }
    task.wait_for_downstream = flag("wait_for_downstream")?;
    task.depends_on_past = flag("depends_on_past")? || task.wait_for_downstream;
    let zone = source.read(settings, &["timezone"], Node::zone)?.unwrap_or(around.dag.timetable.timezone);
    task.start_date = source.read(settings, &["start_date"], |node| node.time(zone))?;
    task.end_date = source.read(settings, &["end_date"], |node| node.time(zone))?;
    task.inlets = source.read(settings, &["inlets"], |node| assets::list(node, source))?.unwrap_or_default();
    task.outlets =
        source.read(settings, &["outlets"], |node| assets::list(node, source))?.unwrap_or_default();
    Ok(())
}

fn limits(task: &mut TaskDef, settings: &Node, source: &Source) -> Result<()> {
    let span = |names: &[&str]| source.read(settings, names, Node::length_of_time);
    let count = |names: &[&str]| source.read(settings, names, Node::number::<u32>);
    let configured_span = |key| source.configured::<f64>("core", key).map(Span::from);
    let backoff = |node: &Node| match (node.flag(), node.text()?.parse::<f64>()) {
        (Ok(on), _) => Ok(on.then_some(2.0)),
        (_, Ok(factor)) if (0.0..1e6).contains(&factor) => Ok((factor > 0.0).then_some(factor)),
        _ => node.expected("true, false or a factor"),
    };
    let delay = span(&["retry_delay"])?.or(configured_span("default_task_retry_delay"));
    task.retry = Retry {
        retries: count(&["retries"])?.or(source.configured("core", "default_task_retries")).unwrap_or(0),
        delay: delay.unwrap_or(task.retry.delay),
        backoff: source.read(settings, &["retry_exponential_backoff"], backoff)?.flatten(),
        max_delay: span(&["max_retry_delay"])?,
    };
    task.execution_timeout =
        span(&["execution_timeout"])?.or(configured_span("default_task_execution_timeout"));
    task.sla = span(&["sla"])?;
    let pool = source.text(settings, &["pool"])?.unwrap_or_else(|| "default_pool".into());
    let slots = source.read(settings, &["pool_slots"], Node::number::<NonZeroU32>)?.map_or(1, u32::from);
    if (&*pool, slots) != ("default_pool", 1) {
        task.pools.push(PoolClaim { pool: pool.into(), slots });
    }
    task.priority_weight = source.read(settings, &["priority_weight"], Node::number)?;
    let rule = source
        .read(settings, &["weight_rule"], |node| choice(node, ["downstream", "upstream", "absolute"]))?;
    task.weight_rule = rule.unwrap_or_default();
    task.max_active_tis_per_dag = count(&["max_active_tis_per_dag"])?;
    task.max_active_tis_per_dagrun = count(&["max_active_tis_per_dagrun"])?;
    task.queue = source.text(settings, &["queue"])?.filter(|queue| queue != "default");
    if let Some(config) = settings.get("executor_config") {
        task.reuse_process = source.read(config, &["reuse_process"], Node::flag)?.unwrap_or(false);
        task.queue = source.text(config, &["queue"])?.or(task.queue.take());
        for (pool, slots) in config.get("pools").map(Node::map).transpose()?.into_iter().flatten() {
            task.pools.retain(|claim| *claim.pool != **pool);
            task.pools
                .push(PoolClaim { pool: (&**pool).into(), slots: slots.value.number::<NonZeroU32>()?.get() });
        }
        task.details.insert("executor_config".into(), source.expand(config).json(false)?);
    }
    Ok(())
}

fn presentation(task: &mut TaskDef, settings: &Node, source: &Source) -> Result<()> {
    task.owner = source.text(settings, &["owner"])?;
    task.display_name = source.text(settings, &["task_display_name"])?;
    task.details.extend(
        source
            .text(settings, &["doc_md", "doc", "doc_json", "doc_yaml", "doc_rst"])?
            .map(|doc| ("doc_md".into(), Json::of(&doc))),
    );
    let values = |params: &Node| {
        let each = params
            .map()?
            .iter()
            .map(|(name, entry)| Ok((name.to_string(), params::read(name, &entry.value)?.value)));
        each.collect::<Result<IndexMap<_, _>>>()
    };
    let params = source.read(settings, &["params"], values)?.filter(|params| !params.is_empty());
    task.details.extend(params.map(|params| ("params".into(), Json::of(&params))));
    Ok(())
}

/// What happens once a try has ended.
fn reactions(task: &mut TaskDef, settings: &Node, source: &Source) -> Result<TaskSpec> {
    let flag = |name| source.read(settings, &[name], Node::flag);
    let email = source
        .read(settings, &["email"], |node| Ok(Json::of(&node.texts()?)))?
        .filter(|list| list.text() != "[]");
    let mut spec = TaskSpec {
        discards_result: flag("do_xcom_push")? == Some(false),
        multiple_outputs: flag("multiple_outputs")?,
        map_index_template: source.text(settings, &["map_index_template"])?,
        email_on_failure: email.is_some() && flag("email_on_failure")? != Some(false),
        email_on_retry: email.is_some() && flag("email_on_retry")? != Some(false),
        ..TaskSpec::default()
    };
    task.details.extend(email.map(|email| ("email".into(), email)));
    for (key, entry) in settings.map()? {
        if keys::is_callback(key, keys::TASK_CALLBACKS) && !entry.value.is_off() {
            spec.arguments.insert(key.to_string(), entry.value.json(true)?);
        }
    }
    let wanted = |callback: &str| spec.arguments.keys().any(|key| key.starts_with(callback));
    task.callbacks = TaskCallbacks {
        success: wanted("on_success"),
        failure: wanted("on_failure") || spec.email_on_failure,
        retry: wanted("on_retry") || spec.email_on_retry,
        skipped: wanted("on_skipped"),
    };
    Ok(spec)
}
