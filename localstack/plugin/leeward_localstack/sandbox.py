"""One function instance: a tree of processes that, where the machine allows, sees Lambda's disks."""

import functools
import logging
import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from queue import Empty
from typing import IO

import psutil

from leeward_localstack.runtime_api import Invocation, Reply, RuntimeApi

MOUNTS = """
mount --bind -o ro "$1" "$1" && cd "$1" &&
mount -t tmpfs -o size="$2"m tmpfs /tmp &&
mount -t tmpfs -o ro tmpfs /dev/shm &&
shift 2 && exec "$@"
"""


def isolated(command: list[str], code: str, tmp_megabytes: int) -> list[str]:
    """The command with a /tmp of its own, a read-only code folder and no /dev/shm."""
    return ["unshare", "--map-root-user", "--mount", "sh", "-c", MOUNTS, "sh", code, str(tmp_megabytes), *command]


@functools.cache
def can_isolate() -> bool:
    """False with no mount namespaces, or if a new /tmp would hide Python itself."""
    with suppress(FileNotFoundError):
        trial = isolated([sys.executable, "-V"], sys.prefix, 1)
        if subprocess.run(trial, capture_output=True, check=False).returncode == 0:
            return True
    logging.getLogger(__name__).warning("Mount namespaces do not work here: functions share this machine's /tmp")
    return False


class Sandbox:
    def __init__(
        self, command: list[str], code: Path, environment: dict[str, str], tmp_megabytes: int, log: IO[bytes]
    ) -> None:
        self.api = RuntimeApi()
        self.process = subprocess.Popen(
            isolated(command, str(code), tmp_megabytes) if can_isolate() else command,
            cwd=code,
            env={**environment, "AWS_LAMBDA_RUNTIME_API": f"127.0.0.1:{self.api.server_port}"},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        threading.Thread(target=self.report_exit, daemon=True).start()

    @property
    def is_alive(self) -> bool:
        return self.process.returncode is None

    def report_exit(self) -> None:
        message = f"Runtime exited with error: exit status {self.process.wait()}"
        self.api.replies.put(Reply.error("Runtime.ExitError", message))

    def invoke(self, invocation: Invocation, timeout: float) -> Reply:
        self.signal_group(signal.SIGCONT)
        self.api.invocations.put(invocation)
        try:
            reply = self.api.replies.get(timeout=timeout)
        except Empty:
            self.kill()
            return Reply.error("Sandbox.Timedout", f"Task timed out after {timeout:.2f} seconds")
        # AWS freezes an instance between invocations.
        self.signal_group(signal.SIGSTOP)
        return reply

    def signal_group(self, number: signal.Signals) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, number)

    def kill(self) -> None:
        if self.is_alive:
            # Descendants may have left the process group.
            with suppress(psutil.NoSuchProcess):
                for descendant in psutil.Process(self.process.pid).children(recursive=True):
                    with suppress(psutil.NoSuchProcess):
                        descendant.kill()
            self.signal_group(signal.SIGKILL)
        self.process.wait()

    def close(self) -> None:
        self.kill()
        self.api.close()
