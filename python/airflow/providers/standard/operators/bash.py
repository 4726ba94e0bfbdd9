"""Runs a shell command, by handing it to the native Bash operator."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from airflow.exceptions import AirflowException, AirflowSkipException
from airflow.providers.standard.utils.arguments import exit_codes, renamed
from airflow.providers.standard.utils.shell import run_bash
from airflow.sdk.bases.operator import BaseOperator
from airflow.sdk.execution_time.context import context_to_airflow_vars

if TYPE_CHECKING:
    from airflow.providers.standard.hooks.subprocess import SubprocessHook
    from airflow.sdk import Context


class BashOperator(BaseOperator):
    """Runs `bash_command`. Its result is the last line of output."""

    template_fields: Sequence[str] = ("bash_command", "env", "cwd")
    template_fields_renderers = {"bash_command": "bash", "env": "json"}
    template_ext: Sequence[str] = (".sh", ".bash")
    ui_color = "#f0ede4"

    def __init__(
        self,
        *,
        bash_command: str,
        env: dict[str, str] | None = None,
        append_env: bool = False,
        output_encoding: str = "utf-8",
        skip_on_exit_code: int | Iterable[int] | None = 99,
        cwd: str | os.PathLike[str] | None = None,
        output_processor: Callable[[str], Any] = str,
        **kwargs: Any,
    ) -> None:
        skip_on_exit_code = renamed(kwargs, "skip_exit_code", skip_on_exit_code)
        super().__init__(**kwargs)
        self.bash_command = bash_command
        self.env = env
        self.append_env = append_env
        self.output_encoding = output_encoding
        self.skip_on_exit_code = exit_codes(skip_on_exit_code)
        self.cwd = cwd
        self.output_processor = output_processor

    @cached_property
    def subprocess_hook(self) -> SubprocessHook:
        """For subclasses that run commands of their own."""
        from airflow.providers.standard.hooks.subprocess import SubprocessHook

        return SubprocessHook()

    def get_env(self, context: Context) -> dict[str, str]:
        inherited = os.environ if self.env is None or self.append_env else {}
        return {**inherited, **(self.env or {}), **context_to_airflow_vars(context, in_env_var_format=True)}

    def execute(self, context: Context) -> Any:
        code, last_line = run_bash(self.bash_command, self.get_env(context), self.output_encoding, self.cwd)
        if code in self.skip_on_exit_code:
            raise AirflowSkipException(f"The command ended with exit code {code}, which means skip.")
        if code != 0:
            raise AirflowException(f"The command failed with exit code {code}.")
        return self.output_processor(last_line)
