"""Builds one task."""

from __future__ import annotations

import json
from typing import Any

from airflow.exceptions import AirflowFailException
from airflow.sdk import Asset, AssetAlias, BaseOperator, TaskGroup, Variable
from airflow.sdk.bases.operator_meta import accepted_arguments
from airflow.sdk.definitions._internal.expandinput import DictOfListsExpandInput
from airflow.sdk.definitions.mappedoperator import OperatorPartial
from airflow.utils.module_loading import import_string
from leeward.signatures import parameters_of
from leeward.yaml_tasks.objects import Objects, moment, seconds

_SAME_NAMES = (
    "owner",
    "queue",
    "depends_on_past",
    "wait_for_downstream",
    "priority_weight",
    "weight_rule",
    "trigger_rule",
    "max_active_tis_per_dag",
    "max_active_tis_per_dagrun",
)
# The engine gives lengths of time as seconds.
_NATIVE_SPANS = ("execution_delta", "delta", "time_to_wait")


class NativeTask(BaseOperator):
    """Stands for a task that runs in Rust, so that its callbacks and its neighbours have an operator to look at."""

    def __init__(self, obstacle: str, **kwargs: Any) -> None:
        """A mapped instance is also given its share of the map."""
        known = accepted_arguments(BaseOperator)
        super().__init__(**{name: value for name, value in kwargs.items() if name in known})
        self.obstacle = obstacle

    def execute(self, context: Any) -> None:
        raise AirflowFailException(f"Python cannot run this task: {self.obstacle}")


class _PartialNativeTask(OperatorPartial):
    def expand(self, **mapped_kwargs: Any) -> Any:
        """The engine has checked their names."""
        return self._expand(DictOfListsExpandInput(mapped_kwargs), strict=False)


def build_task(task: dict[str, Any], group: TaskGroup, objects: Objects) -> Any:
    spec, body = task["details"]["yaml"], task.get("body")
    common = {**_settings(task, spec, objects), "dag": group.dag, "task_group": group}
    common["task_id"] = task["task_id"].removeprefix(group.child_id(""))
    arguments = objects.arguments(spec.get("arguments", {}))
    if body is None:
        built = _python_task(spec, {**arguments, **common}, objects)
    else:
        built = _native_task(spec, body, {**arguments, **common}, objects)
    role = task.get("role")
    if role == "setup":
        built.as_setup()
    elif role:
        built.as_teardown(on_failure_fail_dagrun=role["teardown"]["fails_run"])
    return built


def _settings(task: dict[str, Any], spec: dict[str, Any], objects: Objects) -> dict[str, Any]:
    retry, details = task.get("retry", {}), task["details"]
    pool: dict[str, Any] = next(iter(task.get("pools", ())), {})
    settings = {
        **{name: task.get(name) for name in _SAME_NAMES},
        **{name: details.get(name) for name in ("params", "email", "doc_md")},
        **{name: [_asset(asset) for asset in task.get(name, ())] or None for name in ("inlets", "outlets")},
        "retries": retry.get("retries", 0),
        "retry_delay": seconds(retry.get("delay")),
        "retry_exponential_backoff": retry.get("backoff"),
        "max_retry_delay": seconds(retry.get("max_delay")),
        "execution_timeout": seconds(task.get("execution_timeout")),
        "start_date": moment(task.get("start_date")),
        "end_date": moment(task.get("end_date")),
        "pool": pool.get("pool"),
        "pool_slots": pool.get("slots"),
        "do_xcom_push": False if spec.get("discards_result") else None,
        "multiple_outputs": spec.get("multiple_outputs"),
        "map_index_template": spec.get("map_index_template"),
        "default_args": objects.arguments(spec.get("default_args", {})) or None,
    }
    if details.get("email"):
        settings.update({name: spec.get(name, False) for name in ("email_on_failure", "email_on_retry")})
    return {name: value for name, value in settings.items() if value is not None}


def _asset(asset: dict[str, Any]) -> Any:
    if asset["is_alias"]:
        return AssetAlias(asset["name"])
    return Asset(asset["name"], asset["uri"], group=asset["group"], extra=asset["extra"])


def _native_task(spec: dict[str, Any], body: Any, common: dict[str, Any], objects: Objects) -> Any:
    """Airflow's class, if it is there, in case one of the task's templates turns out to need Jinja2."""
    obstacle = "it has no Python class"
    if "class" in spec and body != "empty":
        arguments = objects.arguments(body["native"]["arguments"])
        arguments.update({name: seconds(arguments[name]) for name in _NATIVE_SPANS if name in arguments})
        try:
            operator_class = import_string(spec["class"])
        except ImportError as error:
            obstacle = f"{error}. Add its provider to requirements.txt"
        else:
            try:
                return _operator(operator_class, spec, {**arguments, **common}, objects)
            except Exception as error:
                obstacle = str(error)
                # The operator may have joined the DAG before it failed.
                halfway = common["dag"].task_dict.get(common["task_group"].child_id(common["task_id"]))
                if halfway is not None:
                    halfway.__class__, halfway.obstacle = NativeTask, obstacle
                    return halfway
    if "expand" in spec or "expand_kwargs" in spec:
        return _expand(_PartialNativeTask(NativeTask, {**common, "obstacle": obstacle}), spec, objects)
    return NativeTask(obstacle=obstacle, **common)


def _python_task(spec: dict[str, Any], arguments: dict[str, Any], objects: Objects) -> Any:
    for wanted in arguments.pop("variables_as_arguments", None) or ():
        value = Variable.get(wanted["variable"], default=None)
        if value is not None:
            arguments[wanted["attribute"]] = value
    maker = import_string(spec["class"])
    return (_decorated if spec.get("decorator") else _operator)(maker, spec, arguments, objects)


def _operator(operator_class: Any, spec: dict[str, Any], arguments: dict[str, Any], objects: Objects) -> Any:
    headers = {name.lower(): value for name, value in (arguments.get("headers") or {}).items()}
    if isinstance(arguments.get("data"), (dict, list)) and "json" in str(headers.get("content-type")):
        arguments["data"] = json.dumps(arguments["data"])
    if "expand" in spec or "expand_kwargs" in spec:
        return _expand(operator_class.partial(**arguments), spec, objects)
    return operator_class(**arguments)


def _decorated(decorator: Any, spec: dict[str, Any], arguments: dict[str, Any], objects: Objects) -> Any:
    if "python_callable" not in arguments:
        raise TypeError("a decorator needs python_callable, or python_callable_name and python_callable_file")
    function = arguments.pop("python_callable")
    function = getattr(function, "function", function)
    own = parameters_of(function).keywords.difference(("dag", "task_id", "params"))
    positional = arguments.pop("op_args", None) or ()
    named = {**(arguments.pop("op_kwargs", None) or {}), **{name: arguments.pop(name) for name in own & set(arguments)}}
    decorated = decorator(function, **arguments)
    if "expand" in spec or "expand_kwargs" in spec:
        return _expand(decorated.partial(**named), spec, objects).operator
    return decorated(*positional, **named).operator


def _expand(partial: Any, spec: dict[str, Any], objects: Objects) -> Any:
    def items(source: dict[str, Any]) -> Any:
        return objects.output(source["xcom"]) if "xcom" in source else objects.make(source["literal"])

    if "expand_kwargs" in spec:
        return partial.expand_kwargs(items(spec["expand_kwargs"]))
    return partial.expand(**{name: items(source) for name, source in spec["expand"].items()})
