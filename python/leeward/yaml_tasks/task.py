"""Builds one task."""

from __future__ import annotations

import json
from typing import Any

from airflow.exceptions import AirflowFailException
from airflow.sdk import BaseOperator, TaskGroup, Variable
from airflow.sdk import task as plain_task
from airflow.sdk.bases.decorator import Task
from airflow.sdk.bases.operator_meta import accepted_arguments
from airflow.sdk.definitions._internal.expandinput import DictOfListsExpandInput
from airflow.sdk.definitions.mappedoperator import OperatorPartial
from airflow.utils.module_loading import import_string
from leeward.signatures import parameters_of
from leeward.yaml_tasks import settings
from leeward.yaml_tasks.objects import Objects, seconds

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
    common = {**settings.arguments_of(task, objects), "dag": group.dag, "task_group": group}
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
    if spec.get("decorator"):
        return _decorated(_decorator(spec["class"]), spec, arguments, objects)
    return _operator(import_string(spec["class"]), spec, arguments, objects)


def _decorator(path: str) -> Any:
    owner, _, name = path.rpartition(".")
    if owner.startswith("airflow.") and owner.endswith(".task"):
        return getattr(import_string(owner), name)
    # The definition already has the role that these two give.
    return plain_task if owner.startswith("airflow.") and name in ("setup", "teardown") else import_string(path)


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
    given = arguments.pop("python_callable")
    function, earlier = (given.function, given.kwargs) if isinstance(given, Task) else (given, {})
    own = parameters_of(function).keywords.difference(("dag", "task_id", "params"))
    positional = arguments.pop("op_args", None) or ()
    named = {**(arguments.pop("op_kwargs", None) or {}), **{name: arguments.pop(name) for name in own & set(arguments)}}
    keeps_its_own = isinstance(given, Task) and decorator is plain_task
    decorated = given.override(**arguments) if keeps_its_own else decorator(function, **{**earlier, **arguments})
    if "expand" in spec or "expand_kwargs" in spec:
        return _expand(decorated.partial(**named), spec, objects).operator
    return decorated(*positional, **named).operator


def _expand(partial: Any, spec: dict[str, Any], objects: Objects) -> Any:
    def items(source: dict[str, Any]) -> Any:
        return objects.output(source["xcom"]) if "xcom" in source else objects.make(source["literal"])

    if "expand_kwargs" in spec:
        return partial.expand_kwargs(items(spec["expand_kwargs"]))
    return partial.expand(**{name: items(source) for name, source in spec["expand"].items()})
