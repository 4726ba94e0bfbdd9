"""Turns the values of a YAML file into the Python objects that they name."""

from __future__ import annotations

import os
import re
import sys
from contextlib import suppress
from datetime import datetime, timedelta
from functools import partial
from importlib.util import module_from_spec, spec_from_file_location
from pkgutil import resolve_name
from typing import Any

from airflow.sdk import timezone
from leeward import host
from leeward.plain_templates import Verbatim, has_template

# dag-factory's names for the checks of a SQL sensor.
_RENAMED = {"success_check": "success", "failure_check": "failure"}
_FUNCTIONS = ("python_callable", "execution_date_fn", "response_check", "response_filter", *_RENAMED)
_HOOKS = ("pre_execute", "post_execute", "output_processor", "pagination_function")
_VARIABLE = re.compile(r"\$(?:\w+|\{[^}]*\})", re.ASCII)
_IN_PROJECT = re.compile(r".*?/((?:dags|include|plugins)/.*)")


def seconds(count: float | None) -> timedelta | None:
    return None if count is None else timedelta(seconds=count)


def moment(text: str | None, zone: Any = "UTC") -> datetime | None:
    return None if text is None else timezone.parse(text).in_timezone(zone)


def _expanded(text: str) -> str:
    """A variable's value is data, and never a template."""
    if not has_template(text):
        whole = os.path.expandvars(text)
        return Verbatim(whole) if has_template(whole) else whole

    def escaped(found: re.Match[str]) -> str:
        value, before = os.path.expandvars(found[0]), text[: found.start()]
        is_in_tag = max(before.rfind("{{"), before.rfind("{%")) > max(before.rfind("}}"), before.rfind("%}"))
        is_risky = value != found[0] and (has_template(value) or value.endswith("{"))
        return value.replace("{", "{{ '{' }}") if is_risky and not is_in_tag else value

    return _VARIABLE.sub(escaped, text)


def _typed(text: str) -> Any:
    """dag-factory puts the environment's values in before it reads a file, so `false` is no text there."""
    import yaml

    with suppress(yaml.YAMLError, ValueError):
        value = yaml.safe_load(text)
        is_number = isinstance(value, (int, float)) and not re.match(r"0\d|.*:", text)
        if is_number or (text.startswith(("[", "{")) and not has_template(text)):
            return value
    return text


def _is_callback(name: str) -> bool:
    return name == "sla_miss_callback" or (name.startswith("on_") and name.endswith("_callback"))


class Objects:
    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.tasks: dict[str, Any] = {}
        self._modules: dict[str, Any] = {}

    def output(self, xcom: dict[str, str]) -> Any:
        from airflow.sdk.definitions.xcom_arg import PlainXComArg

        return PlainXComArg(self.tasks[xcom["task"]], xcom["key"])

    def make(self, value: Any) -> Any:
        if isinstance(value, str):
            return _expanded(value)
        if isinstance(value, list):
            return [self.make(item) for item in value]
        if not isinstance(value, dict):
            return value
        if "__xcom__" in value:
            return self.output(value["__xcom__"])
        if "__import__" in value:
            return resolve_name(value["__import__"])
        if "__variable__" in value:
            return _typed(_expanded(value["__variable__"]))
        if "__date__" in value:
            import yaml

            return yaml.safe_load(value["__date__"])
        fields = {os.path.expandvars(name): self.make(item) for name, item in value.items()}
        if "__type__" not in fields:
            return fields
        kind = fields.pop("__type__")
        if kind == "builtins.list" and "items" in fields:
            return fields["items"]
        return resolve_name(kind)(*fields.pop("__args__", ()), **fields)

    def arguments(self, written: dict[str, Any]) -> dict[str, Any]:
        """A function is given by import path, as `NAME_lambda`, or as `NAME_name` with `NAME_file`."""
        # The shell expands its own command, and so keeps a value from being read as code.
        arguments = {name: value if name == "bash_command" else self.make(value) for name, value in written.items()}
        for key in written:
            name, _, ending = key.rpartition("_")
            if key in _FUNCTIONS or key in _HOOKS or _is_callback(key):
                arguments[key] = self._function(arguments[key])
            elif name in _FUNCTIONS and ending == "lambda":
                arguments[_RENAMED.get(name, name)] = eval(arguments.pop(key), {})
            elif (name in _FUNCTIONS or _is_callback(name)) and ending == "name":
                if f"{name}_file" not in arguments:
                    raise TypeError(f"{key} needs {name}_file beside it")
                module = self._module(arguments.pop(f"{name}_file"))
                arguments[_RENAMED.get(name, name)] = getattr(module, arguments.pop(key))
        return arguments

    def _function(self, given: Any) -> Any:
        if isinstance(given, list):
            return [self._function(each) for each in given]
        if isinstance(given, dict):
            function = self._function(given.pop("callback"))
            return function(**given) if hasattr(function, "notify") else partial(function, **given)
        return resolve_name(given) if isinstance(given, str) else given

    def _module(self, written: str) -> Any:
        """dag-factory demands a full path, which is often that of the server where the project used to run."""
        root, moved = host.settings["root"], _IN_PROJECT.fullmatch(written)
        places = [os.path.join(root, written), os.path.join(self.folder, written)]
        places += [os.path.join(root, moved[1])] if moved else []
        path = next(filter(os.path.isfile, places), None)
        if path is None:
            raise FileNotFoundError(f"there is no file {written}")
        if path not in self._modules:
            spec = spec_from_file_location("yaml_file_" + re.sub(r"\W", "_", written), path)
            if spec is None or spec.loader is None:
                raise ImportError(f"{written} is not a Python file")
            self._modules[path] = sys.modules[spec.name] = module_from_spec(spec)
            spec.loader.exec_module(self._modules[path])
        return self._modules[path]
