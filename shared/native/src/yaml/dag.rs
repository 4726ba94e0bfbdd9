//! Compiles one DAG.

use std::collections::HashSet;
use std::path::Path;

use leeward_core::json::Json;
use leeward_core::model::{DagCallbacks, DagDef, Flavor, Graph};
use leeward_core::schedule::{Schedule, Timetable, Zone};
use leeward_core::time::Span;

use super::document::{Entry, Node, Position, Problem, Result};
use super::edges::{Draft, Outline};
use super::layers::{Keys, merge};
use super::typing::timedelta;
use super::{Source, doubts, event_bridge, keys, params, schedule, task};
use crate::catalog::Kind;
use crate::spec::{self, DagSpec, Fields};

const JINJA_SETTINGS: [&str; 3] = ["user_defined_macros", "user_defined_filters", "jinja_environment_kwargs"];

/// A DAG with more faulty tasks than this has only the first of them reported.
const MOST_PROBLEMS: usize = 20;

/// Refuses it for its first problem. Those of its other tasks go into `further`.
pub fn compile(
    id: &str,
    at: &Position,
    settings: &Node,
    source: &Source,
    further: &mut Vec<Problem>,
) -> Result<DagDef> {
    let known = keys::names(keys::DAG).chain(keys::DAG_IGNORED.iter().copied());
    keys::refuse_unknown(settings.map().map_err(|problem| problem.about(id))?, known, keys::DAG_CALLBACKS)?;
    let Some(tasks) = settings.get("tasks") else { return at.refuse(format!("DAG '{id}' has no tasks")) };
    let outline = Outline::new(tasks, settings, source)?;
    let flavor = flavor(settings, &outline, source);

    let mut dag =
        DagDef { dag_id: id.into(), file: source.file.into(), line: Some(at.line), ..DagDef::default() };
    dag.airflow = flavor.unwrap_or_default();
    let mut doubts = Vec::new();
    dag.timetable.timezone = zone(settings, &outline, source, &mut doubts)?;
    limits(&mut dag, settings, source)?;
    presentation(&mut dag, settings, source)?;
    let mut spec = DagSpec { doubts, ..python_settings(settings, source)? };
    let wanted = |callback: &str| spec.arguments.keys().any(|key| key.starts_with(callback));
    dag.callbacks = DagCallbacks {
        success: wanted("on_success"),
        failure: wanted("on_failure"),
        sla_miss: wanted("sla_miss"),
    };

    let surroundings =
        task::Surroundings { source, outline: &outline, dag: &dag, checks_templates: !spec.custom_jinja };
    let compile_task = |draft: &Draft| {
        task::compile(draft, &surroundings)
            .map_err(|problem| problem.about(&format!("task '{}'", draft.name)))
    };
    let mut compiled = outline.tasks.iter().map(compile_task);
    let tasks = compiled.by_ref().collect::<Result<Vec<_>>>().inspect_err(|first| {
        // A mistake in the defaults is met by every task.
        let place = |problem: &Problem| (problem.at.file.clone(), problem.at.line, problem.at.column);
        let mut seen = HashSet::from([place(first)]);
        let others =
            compiled.take_while(|_| !source.is_spent()).filter_map(Result::err).take(MOST_PROBLEMS - 1);
        further.extend(others.filter(|problem| seen.insert(place(problem))));
    })?;
    let tasks = outline.link(tasks, source)?;
    dag.callbacks.sla_miss |=
        tasks.iter().any(|task| task.sla.is_some() && task.details.contains_key("email"));
    spec.doubts.extend(doubts::idle_defaults(&outline, &tasks, at));
    dag.tasks = tasks;
    dag.groups = outline.definitions(source)?;
    dag.details.insert(spec::KEY.into(), Json::of(&spec));
    timetable(&mut dag, flavor, settings, source)?;

    Graph::new(dag).map(|graph| graph.def).map_err(|error| {
        let culprit = outline.tasks.iter().find(|task| Some(task.at.line) == error.line);
        culprit.map_or(at, |task| &task.at).problem(error.message)
    })
}

/// `None` for a DAG that is as valid in Airflow 2 as in 3, when the project does not say.
fn flavor(settings: &Node, outline: &Outline, source: &Source) -> Option<Flavor> {
    let paths = || {
        outline
            .tasks
            .iter()
            .filter_map(|task| task.body.get("operator").or(task.body.get("decorator"))?.text().ok())
    };
    let has = |key: &str| settings.map().is_ok_and(|entries| entries.contains_key(key));
    let is_old = |path: &str| {
        path.starts_with("airflow.contrib.")
            || path.contains("_operator.") && !path.contains(".providers.") && path.starts_with("airflow.")
    };
    let only_2 =
        ["schedule_interval", "timetable", "concurrency"].into_iter().any(has) || paths().any(is_old);
    let only_3 = paths().any(|path| path.starts_with("airflow.sdk"));
    // Short names are ours, and `dag_id` is how MWAA Serverless, which is Airflow 3, writes a DAG.
    let likely_3 = has("dag_id")
        || paths().any(|path| !path.contains('.') || path.starts_with("airflow.providers.standard."));
    match (only_2, only_3) {
        (true, false) => Some(Flavor::V2),
        (false, true) => Some(Flavor::V3),
        _ => source.airflow.or((likely_3 && !only_2).then_some(Flavor::V3)),
    }
}

fn zone(
    settings: &Node,
    outline: &Outline,
    source: &Source,
    doubts: &mut Vec<(u32, String)>,
) -> Result<Zone> {
    let mut holders: Vec<_> = [Some(settings), settings.get("default_args")].into_iter().flatten().collect();
    // A DAG that dag-factory could have run keeps the zone that it had there: the one beside its start date.
    let is_short = |task: &Draft| {
        task.body.get("operator").is_some_and(|it| it.text().is_ok_and(|it| !it.contains('.')))
    };
    let dated = holders.iter().position(|holder| holder.get("start_date").is_some());
    if let Some(dated) = dated.filter(|_| !outline.tasks.iter().any(is_short)) {
        let dated = holders.remove(dated);
        let apart =
            holders.pop().and_then(|other| other.get("timezone")).filter(|_| zone_in(dated).is_none());
        let message =
            "as in dag-factory, this timezone does not set the schedule's: put it beside start_date";
        doubts.extend(apart.map(|apart| (apart.at.line, message.to_owned())));
        holders = vec![dated];
    }
    if let Some(given) = holders.into_iter().find_map(zone_in) {
        return source.expand(given).zone();
    }
    Ok(source
        .place
        .setting("core", "default_timezone")
        .and_then(|name| name.parse().ok())
        .unwrap_or_default())
}

fn zone_in(holder: &Node) -> Option<&Node> {
    holder.get("timezone").or_else(|| holder.get("start_date")?.own_zone())
}

fn timetable(dag: &mut DagDef, decided: Option<Flavor>, settings: &Node, source: &Source) -> Result<()> {
    let (flavor, zone) = (dag.airflow, dag.timetable.timezone);
    let names = ["schedule", "schedule_interval", "timetable"];
    let given = names.iter().find_map(|name| settings.get(name));
    let timetable = &mut dag.timetable;
    let date = |name| source.read(settings, &[name], |node| node.time(zone));
    timetable.start_date = date("start_date")?.or(dag.tasks.iter().filter_map(|task| task.start_date).min());
    timetable.end_date = date("end_date")?.or(dag.tasks.iter().filter_map(|task| task.end_date).max());
    for task in &mut dag.tasks {
        task.start_date = task.start_date.filter(|&start| Some(start) > timetable.start_date);
        task.end_date = task.end_date.filter(|&end| Some(end) < timetable.end_date);
    }
    let catchup = source
        .read(settings, &["catchup"], Node::flag)?
        .or(source.configured("scheduler", "catchup_by_default"));
    timetable.catchup = catchup.unwrap_or(flavor == Flavor::V2);

    let trigger = source
        .read(settings, &["schedule"], |node| schedule::read(node, flavor, zone, source))?
        .unwrap_or_default();
    let daily_on_2 =
        timetable.start_date.is_some() && !settings.map()?.keys().any(|key| names.contains(&&**key));
    let recurs = !matches!(trigger.schedule, Schedule::Never | Schedule::Once | Schedule::Continuous);
    // With no start date, Airflow 2 would refuse the DAG, which leaves only one reading.
    let differs = daily_on_2
        || timetable.start_date.is_some() && (trigger.depends_on_version || recurs && catchup.is_none());
    if decided.is_none() && differs {
        dag.schedule_withheld = Some(
            "Airflow 2 and 3 would schedule this DAG differently. Set `airflow = 2` or `airflow = 3` in leeward.toml.".into(),
        );
    }
    timetable.schedule = match flavor {
        Flavor::V2 if daily_on_2 => Schedule::from_delta(Span::seconds(86_400).into(), flavor),
        _ => trigger.schedule,
    };
    dag.assets = trigger.assets;
    let at = &given.unwrap_or(settings).at;
    timetable.check_for(flavor).or_else(|error| at.refuse(error.to_string()))?;
    let is_scheduled = timetable.schedule != Schedule::Never || dag.assets.is_some();
    if let Some(param) = dag.params.iter().find(|param| param.required && is_scheduled && given.is_some()) {
        return at
            .refuse(format!("a scheduled run has no conf, so the param '{}' needs a default", param.name));
    }
    // In Airflow that is an empty schedule, but EventBridge would have run it.
    let is_event_bridges =
        given.is_some_and(|it| it.text().is_ok_and(|it| event_bridge::translate(it).is_some()));
    if let Some(start) = timetable.start_date.filter(|_| is_event_bridges && timetable.end_date.is_none()) {
        let undated = Timetable { start_date: None, ..timetable.clone() };
        if timetable.next(flavor, None, start).is_none() && undated.next(Flavor::V3, None, start).is_some() {
            return at.refuse(
                "the schedule's first year comes after start_date, so it would never run: remove start_date",
            );
        }
    }
    Ok(())
}

fn limits(dag: &mut DagDef, settings: &Node, source: &Source) -> Result<()> {
    let count = |names: &[&str], setting: &str, usual: u32| {
        Ok(source
            .read(settings, names, Node::number)?
            .or(source.configured("core", setting))
            .unwrap_or(usual))
    };
    dag.max_active_runs = count(&["max_active_runs"], "max_active_runs_per_dag", dag.max_active_runs)?;
    dag.max_active_tasks = count(&["max_active_tasks"], "max_active_tasks_per_dag", dag.max_active_tasks)?;
    dag.max_active_tasks_across_runs = dag.airflow == Flavor::V2;
    dag.max_consecutive_failed_runs =
        count(&["max_consecutive_failed_dag_runs"], "max_consecutive_failed_dag_runs_per_dag", 0)?;
    dag.run_timeout = source.read(settings, &["dagrun_timeout"], Node::length_of_time)?;
    dag.fail_fast = source.read(settings, &["fail_fast"], Node::flag)?.unwrap_or(false);
    let paused = source.read(settings, &["is_paused_upon_creation"], Node::flag)?;
    dag.paused_at_creation =
        paused.or(source.configured("core", "dags_are_paused_at_creation")).unwrap_or(true);
    Ok(())
}

fn presentation(dag: &mut DagDef, settings: &Node, source: &Source) -> Result<()> {
    dag.description = source.text(settings, &["description"])?;
    dag.display_name = source.text(settings, &["dag_display_name"])?;
    let from_file =
        source.read(settings, &["doc_md_file_path"], |path| source.other_file(path.text()?, &path.at))?;
    dag.doc_md = from_file
        .map(|content| encoding_rs::UTF_8.decode(&content).0.into())
        .or(source.text(settings, &["doc_md"])?);
    let tags =
        source.read(settings, &["tags"], |tags| Ok(tags.texts()?.into_iter().map(String::from).collect()))?;
    dag.tags = tags.unwrap_or_default();
    for name in ["owner_links", "render_template_as_native_obj"] {
        dag.details
            .extend(source.read(settings, &[name], |node| node.json(false))?.map(|json| (name.into(), json)));
    }
    let inherited = settings.get("default_args").and_then(|defaults| defaults.get("params"));
    let params = match (settings.get("params"), inherited) {
        (Some(own), Some(inherited)) => Some(merge(inherited, own, Keys::Free)),
        (own, inherited) => own.or(inherited).cloned(),
    };
    if let Some(params) = params.map(|params| source.expand(&params)) {
        let each = params.map()?.iter().map(|(name, entry)| params::read(name, &entry.value));
        dag.params = each.collect::<Result<_>>().map_err(|problem| problem.about("params"))?;
    }
    Ok(())
}

fn python_settings(settings: &Node, source: &Source) -> Result<DagSpec> {
    let mut arguments = Fields::new();
    for (key, entry) in settings.map()? {
        if (keys::is_callback(key, keys::DAG_CALLBACKS) || JINJA_SETTINGS.contains(&&**key))
            && !entry.value.is_off()
        {
            arguments.insert(key.to_string(), entry.value.json(true)?);
        }
    }
    if let Some(kind) = settings.get("template_undefined")
        && !kind.json(true)?.text().contains("StrictUndefined")
    {
        return kind
            .at
            .refuse("template_undefined can only be StrictUndefined: give a name a `| default(...)`");
    }
    let own_folder = Path::new(source.file).parent().unwrap_or(source.dags_folder);
    let mut folders = vec![own_folder.to_string_lossy().into_owned()];
    let more = source.read(settings, &["template_searchpath"], |paths| {
        Ok(paths.texts()?.into_iter().map(String::from).collect::<Vec<_>>())
    })?;
    folders.extend(more.into_iter().flatten());
    folders.extend(
        (own_folder != source.dags_folder).then(|| source.dags_folder.to_string_lossy().into_owned()),
    );
    Ok(DagSpec {
        folders,
        custom_jinja: JINJA_SETTINGS.iter().any(|name| arguments.contains_key(*name)),
        native_objects: source
            .read(settings, &["render_template_as_native_obj"], Node::flag)?
            .unwrap_or(false),
        arguments,
        default_args: plain_defaults(settings),
        ..DagSpec::default()
    })
}

/// Those that Python can make with no import. A mistake in one is found where a task takes it.
fn plain_defaults(settings: &Node) -> Fields {
    let entries = settings.get("default_args").and_then(|defaults| defaults.map().ok()).into_iter().flatten();
    let each = entries.filter_map(|(key, Entry { value, .. })| {
        let is_span = keys::TASK.iter().any(|&(name, kind, _)| name == &**key && kind == Kind::Duration);
        let made = match is_span {
            true => timedelta(value.span().ok()?),
            false => value.json(true).ok().filter(|_| !value.holds_object() && !key.contains("_callback"))?,
        };
        Some((key.to_string(), made))
    });
    each.collect()
}
