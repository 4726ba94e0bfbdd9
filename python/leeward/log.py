"""Loggers that do not import `logging`, whose fork hooks would make every task dearer."""

from __future__ import annotations

import sys
import time
from typing import Any

from leeward import defaults, host

FORMAT = "[%(asctime)s.%(msecs)03dZ] %(levelname)s - %(message)s"
TIME_FORMAT = "%Y-%m-%dT%H:%M:%S"


class Log:
    """Writes a plain `info` line itself as long as nothing has imported `logging`, and hands over all else."""

    def __init__(self, name: str) -> None:
        self.name = name

    def info(self, message: Any, *arguments: Any, **options: Any) -> None:
        is_plain = not options and not defaults.text("logging", "logging_level") and host.channel is not None
        if is_plain and "logging" not in sys.modules:
            try:
                text = message % arguments if arguments else message
            except (TypeError, ValueError):
                text = (message, *arguments)
            now = time.time()
            fields = {"asctime": time.strftime(TIME_FORMAT, time.gmtime(now)), "msecs": now % 1 * 1000}
            try:
                sys.stderr.write(FORMAT % {**fields, "levelname": "INFO", "message": text} + "\n")
            except (OSError, ValueError):
                return  # The task has closed it. As with `logging`, that is no failure.
        else:
            self.__getattr__("info")(message, *arguments, **options)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        import logging

        return getattr(logging.getLogger(self.name), name)


def logger(name: str) -> Any:
    """A real logger for code that may treat it as one, which it cannot do without importing `logging`."""
    return sys.modules["logging"].getLogger(name) if "logging" in sys.modules else Log(name)


log = Log("airflow.task")
