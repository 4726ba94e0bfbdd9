"""The program that the other Python runs. It is sent as text, so it uses the standard library alone.

Its arguments are four paths: the call's arguments, its result, its `string_args` and its error.
"""

from __future__ import annotations
import __future__

import datetime
import importlib
import inspect
import os
import sys
import types
from typing import Any


def _as_in_a_task(value: Any) -> Any:
    """A context's dates are pendulum's, where that is installed."""
    if not isinstance(value, datetime.datetime):
        return value
    try:
        import pendulum
    except ImportError:
        return value
    return pendulum.instance(value)


def _join_task(descriptor: int, settings: dict[str, Any]) -> None:
    """Lets the function read Variables and Connections, over the channel of the task that waits for it."""
    from leeward import host
    from leeward.process.channel import Channel

    host.settings.update(settings)
    host.channel = Channel(descriptor)


def main(source: str, name: str, serializer: str, filename: str, import_paths: list[str], task: Any) -> None:
    arguments_path, result_path, string_args_path, error_path = sys.argv[1:5]
    sys.path.extend(path for path in import_paths if path not in sys.path)
    if task:
        _join_task(*task)
    library = importlib.import_module(serializer)

    call: dict[str, Any] = {}
    if os.path.exists(arguments_path) and os.path.getsize(arguments_path):
        with open(arguments_path, "rb") as arguments_file:
            call = library.load(arguments_file)
    context = {key: _as_in_a_task(value) for key, value in call.get("context", {}).items()}

    module = sys.modules["task"] = types.ModuleType("task")
    if os.path.exists(string_args_path):
        with open(string_args_path, encoding="utf-8") as lines:
            vars(module)["virtualenv_string_args"] = lines.read().splitlines()
    # The function's annotations may name what only its DAG file imported.
    exec(compile(source, filename, "exec", __future__.annotations.compiler_flag), vars(module))
    try:
        result = vars(module)[name](*call.get("args", ()), **context, **call.get("kwargs", {}))
        if inspect.iscoroutine(result):
            import asyncio

            result = asyncio.run(result)
    except Exception as error:
        with open(error_path, "w", encoding="utf-8") as error_file:
            error_file.write(f"{type(error).__name__}: {error}")
        raise
    with open(result_path, "wb") as result_file:
        if result is not None:
            library.dump(result, result_file, 4)
