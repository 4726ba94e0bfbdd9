from __future__ import annotations

import os
import signal
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from airflow.sdk.bases.hook import BaseHook


class SubprocessResult(NamedTuple):
    exit_code: int
    output: str


@contextmanager
def working_directory(cwd: str | None = None) -> Iterator[str]:
    """`cwd`, or a temporary folder."""
    if cwd is not None:
        yield cwd
        return
    with TemporaryDirectory(prefix="airflowtmp") as folder:
        yield folder


class SubprocessHook(BaseHook):
    """Runs a program, with its output in the task's log."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.sub_process: subprocess.Popen[bytes] | None = None

    def run_command(
        self,
        command: Sequence[str],
        env: Mapping[str, str] | None = None,
        output_encoding: str = "utf-8",
        cwd: str | None = None,
    ) -> SubprocessResult:
        """Gives the exit code and the last line of output."""
        line = ""
        with working_directory(cwd) as folder:
            # It stays in the task's process group, so that stopping the task stops it too.
            self.sub_process = subprocess.Popen(
                command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, cwd=folder, env=env
            )
            for raw_line in self.sub_process.stdout or ():
                line = raw_line.decode(output_encoding, errors="backslashreplace").rstrip()
                self.log.info("%s", line)
            return SubprocessResult(self.sub_process.wait(), line)

    def send_sigterm(self) -> None:
        if self.sub_process and self.sub_process.poll() is None:
            os.kill(self.sub_process.pid, signal.SIGTERM)
