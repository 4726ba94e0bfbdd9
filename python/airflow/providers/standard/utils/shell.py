from __future__ import annotations

import os
from collections.abc import Mapping

from airflow.exceptions import AirflowException
from leeward import host


def run_bash(
    command: str, env: Mapping[str, str], output_encoding: str, cwd: str | os.PathLike[str] | None = None
) -> tuple[int, str]:
    """Has the native Bash operator run a command. Gives its exit code and the last line of its output."""
    arguments = {
        "bash_command": command,
        "env": dict(env),
        "cwd": None if cwd is None else os.path.abspath(cwd),
        "output_encoding": output_encoding,
    }
    try:
        result = host.call("native", operator="bash", arguments=arguments)
    except host.HostError as error:
        raise AirflowException(str(error)) from None
    return result["exit_code"], result["output"]
