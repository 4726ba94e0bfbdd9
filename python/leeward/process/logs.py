"""Sends `logging` to the task's log. Importing it slows every fork, so that waits until some code does."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType

from leeward import host, log


def install() -> None:
    for stream in (sys.stdout, sys.stderr):
        # By the line, so that the two stay in order and a crash loses nothing.
        stream.reconfigure(encoding="utf-8", errors="backslashreplace", line_buffering=True)  # type: ignore[union-attr]
    if "logging" in sys.modules:
        _configure()
    else:
        sys.meta_path.insert(0, _WhenImported())


def flush() -> None:
    for stream in (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__):
        try:
            if stream is not None:
                stream.flush()
        except Exception:
            continue  # The task closed or replaced it.


def _configure() -> None:
    import logging
    import time

    formatter = logging.Formatter(log.FORMAT, log.TIME_FORMAT)
    formatter.converter = time.gmtime
    handler = logging.StreamHandler(sys.__stderr__)
    handler.setFormatter(formatter)
    logging.root.addHandler(handler)
    level = logging.getLevelName(host.settings["config"].get("logging", {}).get("logging_level", "").upper())
    logging.root.setLevel(level if isinstance(level, int) else logging.INFO)


class _WhenImported:
    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name) if name == "logging" else None
        if spec is not None and spec.loader is not None:
            execute = spec.loader.exec_module

            def execute_and_configure(module: ModuleType) -> None:
                execute(module)
                _configure()

            spec.loader.exec_module = execute_and_configure  # type: ignore[method-assign]
        return spec
