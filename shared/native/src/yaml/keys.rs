//! The keys of a DAG, a group and a task.

use super::document::{Entries, Result};
use crate::catalog::Kind::{Count, Duration, Flag, Options, Text, Texts};
use crate::catalog::{Key, Operator};
use crate::suggest;

pub const DAG: &[Key] = &[
    ("tasks", Options, "The tasks, as a map by id or a list"),
    ("task_groups", Options, "The groups, as a map by name or a list"),
    ("default_args", Options, "Settings and arguments for every task"),
    ("dag_id", Text, "Not used: the key above is the id"),
    ("schedule", Options, "A cron expression, a preset, a length of time, assets or a timetable"),
    ("schedule_interval", Options, "Airflow 2's name for schedule"),
    ("timetable", Options, "Airflow 2's name for a schedule that is a timetable"),
    ("timezone", Text, "The zone of the schedule and the dates"),
    ("start_date", Options, "The earliest logical date"),
    ("end_date", Options, "The latest logical date"),
    ("catchup", Flag, "Run the periods that were missed"),
    ("params", Options, "Values that a run's conf can replace"),
    ("description", Text, "One line about the DAG"),
    ("doc_md", Text, "Its documentation, in Markdown"),
    ("doc_md_file_path", Text, "A file with its documentation"),
    ("dag_display_name", Text, "The name to show"),
    ("tags", Texts, "Labels to filter by"),
    ("owner_links", Options, "A URL for each owner"),
    ("max_active_runs", Count, "The most runs at once"),
    ("max_active_tasks", Count, "The most tasks at once"),
    ("concurrency", Count, "The old name of max_active_tasks"),
    ("max_consecutive_failed_dag_runs", Count, "Pause after so many failed runs in a row"),
    ("dagrun_timeout", Duration, "How long a run may take"),
    ("dagrun_timeout_sec", Duration, "The old name of dagrun_timeout"),
    ("fail_fast", Flag, "Stop a run at its first failure"),
    ("fail_stop", Flag, "The old name of fail_fast"),
    ("is_paused_upon_creation", Flag, "Whether the DAG starts paused"),
    ("template_searchpath", Texts, "More folders of template files"),
    ("render_template_as_native_obj", Flag, "Let templates give Python values"),
    ("template_undefined", Options, "Only jinja2.StrictUndefined"),
    ("user_defined_macros", Options, "More names for templates, by import path"),
    ("user_defined_filters", Options, "More filters for templates, by import path"),
    ("jinja_environment_kwargs", Options, "Settings for Jinja2"),
];
pub const DAG_CALLBACKS: &[&str] = &["on_success_callback", "on_failure_callback", "sla_miss_callback"];
/// In dag-factory they change no run: only what Airflow's own pages show or to whom, if anything.
pub const DAG_IGNORED: &[&str] = &[
    "on_execute_callback",
    "on_execute_callback_name",
    "on_execute_callback_file",
    "auto_register",
    "default_view",
    "orientation",
    "access_control",
    "doc_md_python_callable_file",
    "doc_md_python_callable_name",
    "doc_md_python_arguments",
];

pub const GROUP: &[Key] = &[
    ("group_name", Text, "The group's name, in a list of groups"),
    ("parent_group_name", Text, "The group that holds this one"),
    ("dependencies", Texts, "The tasks and groups that come first"),
    ("default_args", Options, "Settings and arguments for the group's tasks"),
    ("prefix_group_id", Flag, "Put the group's name before the ids of its tasks"),
    ("tooltip", Text, "One line about the group"),
    ("group_display_name", Text, "The name to show"),
    ("ui_color", Text, "Not used"),
    ("ui_fgcolor", Text, "Not used"),
];

/// What a task is and where it stands, which no default can say.
pub const TASK_STRUCTURE: &[Key] = &[
    ("task_id", Text, "The task's id, in a list of tasks"),
    ("operator", Text, "A native operator's short name, or the import path of any operator"),
    ("decorator", Text, "The import path of a decorator, such as airflow.sdk.task"),
    ("dependencies", Texts, "The tasks and groups that come first"),
    ("task_group_name", Text, "The group that holds the task"),
    ("expand", Options, "Arguments to map over: each a list, or another task's output"),
    ("expand_kwargs", Options, "A list of sets of arguments to map over, or another task's output"),
    ("partial", Options, "Arguments that every mapped instance shares"),
];

pub const TASK: &[Key] = &[
    ("trigger_rule", Text, "When to run, given the states of the upstream tasks"),
    ("retries", Count, "How often to try again"),
    ("retry_delay", Duration, "The time before trying again"),
    ("retry_delay_sec", Duration, "The old name of retry_delay"),
    ("retry_exponential_backoff", Options, "true, or what each delay is multiplied by"),
    ("max_retry_delay", Duration, "The longest delay"),
    ("execution_timeout", Duration, "How long a try may take"),
    ("execution_timeout_secs", Duration, "The old name of execution_timeout"),
    ("sla", Duration, "How long after the run's period the task should have ended"),
    ("sla_secs", Duration, "The old name of sla"),
    ("depends_on_past", Flag, "Wait for this task to succeed in the run before"),
    ("wait_for_downstream", Flag, "Wait for its downstream tasks in the run before too"),
    ("start_date", Options, "The earliest logical date"),
    ("end_date", Options, "The latest logical date"),
    ("timezone", Text, "The zone of those dates"),
    ("pool", Text, "The pool that limits the task"),
    ("pool_slots", Count, "How many of its slots the task takes"),
    ("priority_weight", Options, "Higher goes first"),
    ("weight_rule", Text, "downstream, upstream or absolute"),
    ("max_active_tis_per_dag", Count, "The most instances at once, over all runs"),
    ("task_concurrency", Count, "The old name of max_active_tis_per_dag"),
    ("max_active_tis_per_dagrun", Count, "The most instances at once in one run"),
    ("queue", Text, "The kind of worker"),
    ("executor_config", Options, "Settings for the worker"),
    ("inlets", Options, "The assets that the task reads"),
    ("outlets", Options, "The assets that the task updates"),
    ("is_setup", Flag, "The task is a setup"),
    ("is_teardown", Flag, "The task is a teardown"),
    ("on_failure_fail_dagrun", Flag, "A failure of this teardown fails the run"),
    ("params", Options, "More values for templates"),
    ("do_xcom_push", Flag, "Keep the task's result"),
    ("multiple_outputs", Flag, "Keep each key of the result as an XCom too"),
    ("map_index_template", Text, "The name of a mapped instance"),
    ("email", Texts, "Who is told of failures"),
    ("email_on_failure", Flag, "Send an email when the task fails"),
    ("email_on_retry", Flag, "Send an email when the task will be tried again"),
    ("owner", Text, "Who looks after the task"),
    ("task_display_name", Text, "The name to show"),
    ("doc_md", Text, "The task's documentation, in Markdown"),
    ("doc", Text, "The same"),
    ("doc_json", Text, "The same"),
    ("doc_yaml", Text, "The same"),
    ("doc_rst", Text, "The same"),
];
pub const TASK_CALLBACKS: &[&str] =
    &["on_success_callback", "on_failure_callback", "on_retry_callback", "on_skipped_callback"];
/// Arguments of every operator that only its Python class can honour.
pub const TASK_PYTHON_ONLY: &[&str] = &[
    "on_execute_callback",
    "on_execute_callback_name",
    "on_execute_callback_file",
    "pre_execute",
    "post_execute",
    "variables_as_arguments",
    "run_as_user",
    "retry_policy",
    "resources",
    "executor",
    "ignore_first_depends_on_past",
    "wait_for_past_depends_before_skipping",
];

pub fn names(keys: &'static [Key]) -> impl Iterator<Item = &'static str> + Clone {
    keys.iter().map(|(name, ..)| *name)
}

/// A callback is given by import path, or by a name and a file under two longer keys.
pub fn is_callback(key: &str, callbacks: &[&str]) -> bool {
    callbacks.contains(&key.strip_suffix("_name").or(key.strip_suffix("_file")).unwrap_or(key))
}

const SYNONYMS: [&[&str]; 8] = [
    &["schedule", "schedule_interval", "timetable"],
    &["max_active_tasks", "concurrency"],
    &["dagrun_timeout", "dagrun_timeout_sec"],
    &["fail_fast", "fail_stop"],
    &["retry_delay", "retry_delay_sec"],
    &["execution_timeout", "execution_timeout_secs"],
    &["sla", "sla_secs"],
    &["max_active_tis_per_dag", "task_concurrency"],
];

/// The keys that give the same setting in another way.
pub fn other_names(key: &str) -> Vec<String> {
    let is_function = |name: &&str| name.ends_with("_callback") || *name == "python_callable";
    if let Some(function) = key.strip_suffix("_name").or(key.strip_suffix("_file")).filter(is_function) {
        return vec![function.into()];
    }
    if is_function(&key) {
        return vec![format!("{key}_name"), format!("{key}_file")];
    }
    let names = SYNONYMS.into_iter().find(|names| names.contains(&key)).unwrap_or_default();
    names.iter().filter(|&&name| name != key).map(|&name| name.into()).collect()
}

pub fn is_task_setting(key: &str) -> bool {
    names(TASK).any(|name| name == key) || is_callback(key, TASK_CALLBACKS)
}

/// An argument of Airflow's class that the native operator does not read.
pub fn is_passed_over(key: &str, operator: &Operator) -> bool {
    TASK_PYTHON_ONLY.contains(&key)
        || operator.ignored().chain(operator.python_only()).any(|name| name == key)
}

pub fn refuse_unknown(
    entries: &Entries,
    known: impl Iterator<Item = &'static str> + Clone,
    callbacks: &[&str],
) -> Result<()> {
    let unknown = entries
        .iter()
        .find(|(key, _)| !known.clone().any(|name| name == &***key) && !is_callback(key, callbacks));
    let Some((key, entry)) = unknown else { return Ok(()) };
    let hint = match names(TASK).any(|name| name == &**key) {
        true => "; it belongs to a task, or under default_args".into(),
        false => suggest::hint(key, known.map(|name| name as &str).chain(callbacks.iter().copied())),
    };
    entry.key_at.refuse(format!("unknown key '{key}'{hint}"))
}
