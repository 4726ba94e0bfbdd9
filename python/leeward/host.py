"""What Python code can ask of the Leeward process that started it."""

from __future__ import annotations

import os
import sys
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from leeward.process.channel import Channel

#: The project, filled in before `airflow` is imported. `airflow` is 2, 3 or None; `config` holds
#: `airflow.cfg` under `AIRFLOW__*`, as section -> key -> text, with names in lower case.
settings: dict[str, Any] = {
    "root": os.getcwd(),
    "dags_folder": os.path.abspath("dags"),
    "plugins_folder": os.path.abspath("plugins"),
    "airflow": None,
    "config": {},
}

#: None in a process that Leeward did not start, and in one that only keeps libraries warm.
channel: Channel | None = None

_FROM_ENVIRONMENT = {"variable": ("AIRFLOW_VAR_", "key"), "connection": ("AIRFLOW_CONN_", "id")}


class HostError(RuntimeError):
    """The engine refused a call, or could not carry it out."""


def call(method: str, **arguments: Any) -> Any:
    """Calls a method of the engine's `Secrets` or `Host`, `native` or `mask`. Values are plain JSON."""
    if method in _FROM_ENVIRONMENT:
        # The user's code may have changed the environment since the process began.
        prefix, name = _FROM_ENVIRONMENT[method]
        arguments["environment"] = os.environ.get(prefix + str(arguments[name]).upper())
    if method == "connection":
        sys.audit("leeward.connection")
    if channel is None:
        if method in ("variable", "mask"):
            return arguments.get("environment")
        raise HostError(f"`{method}` needs Leeward's engine: run the DAG with `leeward dags test`")
    reply = channel.call(method, arguments)
    if "error" in reply:
        raise HostError(reply["error"])
    return reply["value"]


def mask(secret: str) -> None:
    """Hides a text from the log, the rendered fields and the reason for a failure."""
    call("mask", secret=secret)
