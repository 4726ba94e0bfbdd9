from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from airflow.exceptions import AirflowFailException
from airflow.providers.standard.utils.shell import run_bash
from airflow.sdk.bases.sensor import BaseSensorOperator

if TYPE_CHECKING:
    from airflow.sdk import Context


class BashSensor(BaseSensorOperator):
    """Waits until a command succeeds. With `retry_exit_code`, any other exit code fails the task."""

    template_fields: Sequence[str] = ("bash_command", "env")

    def __init__(
        self,
        *,
        bash_command: str,
        env: dict[str, str] | None = None,
        output_encoding: str = "utf-8",
        retry_exit_code: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.bash_command = bash_command
        self.env = env
        self.output_encoding = output_encoding
        self.retry_exit_code = retry_exit_code

    def poke(self, context: Context) -> bool:
        code, _ = run_bash(self.bash_command, os.environ if self.env is None else self.env, self.output_encoding)
        if code != 0 and self.retry_exit_code not in (None, code):
            raise AirflowFailException(f"The command ended with exit code {code}, which is not its retry_exit_code.")
        return code == 0
