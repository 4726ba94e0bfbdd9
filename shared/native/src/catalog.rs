//! The native operators and their arguments. The compiler, the renderer and the JSON Schema all read this.

use Kind::{
    Codes, Condition, Duration, Flag, Minutes, Options, Payload, Template, TemplateMap, Templates, Text,
    Texts,
};

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Text,
    /// One text or a list.
    Texts,
    Template,
    Templates,
    TemplateMap,
    /// Any JSON, with templates in its texts.
    Payload,
    Condition,
    Flag,
    Count,
    /// One whole number or a list.
    Codes,
    Duration,
    /// A duration, in which a bare number counts minutes.
    Minutes,
    /// Any JSON, taken as it is.
    Options,
}

impl Kind {
    pub fn is_rendered(self) -> bool {
        matches!(self, Template | Templates | TemplateMap | Payload)
    }
}

/// A key's name, its kind, and what an editor says about it.
pub type Key = (&'static str, Kind, &'static str);

pub struct Operator {
    pub name: &'static str,
    /// Airflow's classes that it stands in for, as `module.Class`, after any of [`PACKAGES`].
    pub classes: &'static [&'static str],
    pub arguments: &'static [Key],
    /// Of each group, exactly one must be given.
    pub required: &'static [&'static [&'static str]],
    pub waits: bool,
    /// The argument that names a file of template when it has one of these endings.
    pub file: Option<(&'static str, &'static [&'static str])>,
    /// Arguments of Airflow's class that change no result here.
    pub ignored: &'static str,
    /// Arguments with which the task is left to Airflow's class.
    pub python_only: &'static str,
    /// The class that renders the short form's templates with Jinja2 when need be.
    pub fallback: Option<&'static str>,
}

const PACKAGES: [&str; 3] = ["airflow.providers.standard.", "airflow.providers.", "airflow."];

pub const PATIENCE: &[Key] = &[
    ("timeout", Duration, "How long to wait before failing"),
    ("soft_fail", Flag, "Skip the task in place of failing it"),
    ("poke_interval", Duration, "The time between two checks"),
    ("exponential_backoff", Flag, "Double that time after each check"),
    ("max_wait", Duration, "The longest time between two checks"),
];
const IGNORED_BY_WAITS: &str = "mode deferrable poll_interval end_from_trigger start_from_trigger";
const PYTHON_ONLY_OF_WAITS: &str = "silent_fail never_fail";

const URL: Key = ("url", Template, "The whole address, in place of a Connection and an endpoint");
const CONNECTION: Key = ("http_conn_id", Template, "The Connection with the host, login and headers");
const ENDPOINT: Key = ("endpoint", Template, "The path after the Connection's host");
const METHOD: Key = ("method", Text, "The HTTP method");
const HEADERS: Key = ("headers", TemplateMap, "Headers of the request");
const JSON_BODY: Key = ("json", Payload, "A body to send as JSON");
const HTTP_OPTIONS: Key = ("extra_options", Options, "timeout, verify, allow_redirects and check_response");
const CHECK: Key = ("check", Condition, "A condition on `response` that must hold");
const KEEP_ALIVE: &str = "tcp_keep_alive tcp_keep_alive_idle tcp_keep_alive_count tcp_keep_alive_interval deferrable \
    warn_on_non_idempotent";
const HTTP_CODE: &str = "response_check response_check_name response_check_file response_check_lambda response_filter \
    pagination_function auth_type retry_args request_kwargs";

const PLAIN: Operator = Operator {
    name: "",
    classes: &[],
    arguments: &[],
    required: &[],
    waits: false,
    file: None,
    ignored: "",
    python_only: "",
    fallback: None,
};

pub const OPERATORS: &[Operator] = &[
    Operator {
        name: "bash",
        classes: &["operators.bash.BashOperator", "operators.bash_operator.BashOperator"],
        arguments: &[
            ("bash_command", Template, "The command, or the name of a .sh file of template"),
            ("env", TemplateMap, "The command's environment"),
            ("cwd", Template, "The working directory; a temporary one by default"),
            ("append_env", Flag, "Add `env` to the usual environment"),
            ("skip_on_exit_code", Codes, "The exit codes that skip the task; 99 by default"),
            ("output_encoding", Text, "The encoding of the command's output"),
        ],
        required: &[&["bash_command"]],
        file: Some(("bash_command", &[".sh", ".bash"])),
        python_only: "output_processor skip_exit_code xcom_push",
        fallback: Some("airflow.providers.standard.operators.bash.BashOperator"),
        ..PLAIN
    },
    Operator {
        name: "lambda",
        classes: &["amazon.aws.operators.lambda_function.LambdaInvokeFunctionOperator"],
        arguments: &[
            ("function_name", Template, "The function's name or ARN"),
            ("payload", Payload, "The event"),
            ("qualifier", Template, "A version or an alias"),
            ("invocation_type", Template, "RequestResponse, or Event for not waiting"),
            ("aws_conn_id", Template, "The Connection with the account to use"),
            ("region_name", Template, "The function's region"),
            ("log_type", Text, "Tail, or None for leaving out the end of the function's log"),
            ("client_context", Text, "Base64 data for the function's context"),
        ],
        required: &[&["function_name"]],
        ignored: "keep_empty_log_lines",
        python_only: "verify botocore_config",
        ..PLAIN
    },
    Operator {
        name: "http",
        classes: &[
            "http.operators.http.HttpOperator",
            "http.operators.http.SimpleHttpOperator",
            "operators.http_operator.SimpleHttpOperator",
        ],
        arguments: &[
            URL,
            CONNECTION,
            ENDPOINT,
            METHOD,
            HEADERS,
            ("data", Payload, "The query of a GET, or else the body"),
            JSON_BODY,
            HTTP_OPTIONS,
            CHECK,
            ("log_response", Flag, "Put the response in the log"),
        ],
        ignored: KEEP_ALIVE,
        python_only: HTTP_CODE,
        ..PLAIN
    },
    Operator {
        name: "http_sensor",
        classes: &["http.sensors.http.HttpSensor", "sensors.http_sensor.HttpSensor"],
        arguments: &[
            URL,
            CONNECTION,
            ENDPOINT,
            METHOD,
            HEADERS,
            ("request_params", Payload, "The query of a GET, or else the body"),
            JSON_BODY,
            HTTP_OPTIONS,
            CHECK,
            ("response_error_codes_allowlist", Texts, "The statuses that mean not yet; 404 by default"),
        ],
        required: &[&["url", "endpoint"]],
        waits: true,
        ignored: KEEP_ALIVE,
        python_only: HTTP_CODE,
        ..PLAIN
    },
    Operator {
        name: "email",
        classes: &[
            "smtp.operators.smtp.EmailOperator",
            "operators.email.EmailOperator",
            "operators.email_operator.EmailOperator",
        ],
        arguments: &[
            ("to", Templates, "The recipients"),
            ("subject", Template, "The subject"),
            ("html_content", Template, "The body, or the name of an .html file of template"),
            ("from_email", Template, "The sender"),
            ("files", Templates, "Files to attach"),
            ("cc", Templates, "Who gets a copy"),
            ("bcc", Templates, "Who gets a hidden copy"),
            ("conn_id", Template, "An SMTP Connection, or an AWS one for SES"),
            ("custom_headers", TemplateMap, "More headers"),
            ("mime_subtype", Template, "mixed, alternative or related"),
            ("mime_charset", Template, "utf-8"),
        ],
        required: &[&["to"], &["subject"], &["html_content"]],
        file: Some(("html_content", &[".html"])),
        fallback: Some("airflow.operators.email.EmailOperator"),
        ..PLAIN
    },
    Operator {
        name: "empty",
        classes: &[
            "operators.empty.EmptyOperator",
            "operators.dummy.DummyOperator",
            "operators.dummy_operator.DummyOperator",
        ],
        ..PLAIN
    },
    Operator {
        name: "branch",
        arguments: &[
            ("if", Condition, "The condition"),
            ("then", Texts, "The tasks or groups to follow if it holds"),
            ("else", Texts, "The tasks or groups to follow if it does not"),
            ("follow", Payload, "In place of `if`: a template that gives the ids to follow"),
        ],
        required: &[&["if", "follow"], &["then", "follow"]],
        ..PLAIN
    },
    Operator {
        name: "trigger_dag",
        classes: &[
            "operators.trigger_dagrun.TriggerDagRunOperator",
            "operators.dagrun_operator.TriggerDagRunOperator",
        ],
        arguments: &[
            ("trigger_dag_id", Template, "The DAG to run"),
            ("trigger_run_id", Template, "The new run's id"),
            ("logical_date", Template, "The new run's logical date; now by default"),
            ("conf", Payload, "The new run's conf"),
            ("note", Text, "A note on the new run"),
            ("reset_dag_run", Flag, "Clear the run if it exists"),
            ("skip_when_already_exists", Flag, "Skip the task if the run exists"),
            ("fail_when_dag_is_paused", Flag, "Fail if the DAG is paused"),
            ("wait_for_completion", Flag, "Wait for the run to end"),
            ("allowed_states", Texts, "The states of the run that make the task succeed"),
            ("failed_states", Texts, "The states of the run that make the task fail"),
        ],
        required: &[&["trigger_dag_id"]],
        ignored: "poke_interval deferrable openlineage_inject_parent_info",
        python_only: "execution_date run_after durable",
        ..PLAIN
    },
    Operator {
        name: "external_task",
        classes: &[
            "sensors.external_task.ExternalTaskSensor",
            "sensors.external_task_sensor.ExternalTaskSensor",
        ],
        arguments: &[
            ("external_dag_id", Template, "The DAG to wait for"),
            ("external_task_id", Template, "The task to wait for; the whole run by default"),
            ("external_task_ids", Templates, "The tasks to wait for"),
            ("external_task_group_id", Template, "The group to wait for"),
            ("execution_delta", Duration, "How much earlier that run's logical date is"),
            ("allowed_states", Texts, "The states that make the task succeed"),
            ("failed_states", Texts, "The states that make the task fail"),
            ("skipped_states", Texts, "The states that skip the task"),
            ("check_existence", Flag, "Fail at once if there is no such DAG or task"),
        ],
        required: &[&["external_dag_id"]],
        waits: true,
        python_only: "execution_date_fn execution_date_fn_name execution_date_fn_file",
        ..PLAIN
    },
    Operator {
        name: "wait",
        classes: &[
            "sensors.time_delta.WaitSensor",
            "sensors.time_delta.TimeDeltaSensor",
            "sensors.time_delta.TimeDeltaSensorAsync",
            "sensors.date_time.DateTimeSensor",
            "sensors.date_time.DateTimeSensorAsync",
            "sensors.time.TimeSensor",
            "sensors.time.TimeSensorAsync",
            "sensors.time_sensor.TimeSensor",
            "sensors.time_sensor.TimeSensorAsync",
        ],
        arguments: &[
            ("duration", Duration, "How long to wait from now"),
            ("time_to_wait", Minutes, "The same, but a bare number counts minutes"),
            ("delta", Duration, "How long to wait after the end of the run's data interval"),
            ("target_time", Template, "The date and time to wait for, or a time of today"),
        ],
        required: &[&["duration", "time_to_wait", "delta", "target_time"]],
        waits: true,
        ..PLAIN
    },
    Operator { name: "callback", waits: true, ..PLAIN },
];

impl Operator {
    pub fn named(name: &str) -> Option<&'static Self> {
        OPERATORS.iter().find(|operator| operator.name == name)
    }

    pub fn standing_in_for(path: &str) -> Option<&'static Self> {
        let class = PACKAGES.iter().find_map(|package| path.strip_prefix(package))?;
        OPERATORS.iter().find(|operator| operator.classes.contains(&class))
    }

    pub fn keys(&self) -> impl Iterator<Item = &'static Key> + use<> {
        self.arguments.iter().chain(if self.waits { PATIENCE } else { &[] })
    }

    pub fn kind_of(&self, name: &str) -> Option<Kind> {
        self.keys().find(|(known, ..)| *known == name).map(|(_, kind, _)| *kind)
    }

    pub fn ignored(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.ignored
            .split_whitespace()
            .chain(if self.waits { IGNORED_BY_WAITS } else { "" }.split_whitespace())
    }

    pub fn python_only(&self) -> impl Iterator<Item = &'static str> + use<> {
        let of_waits = if self.waits { PYTHON_ONLY_OF_WAITS } else { "" };
        self.python_only.split_whitespace().chain(of_waits.split_whitespace())
    }
}
