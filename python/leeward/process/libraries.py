"""Tells libraries from the user's own code, and notes which could have been imported ahead of time."""

from __future__ import annotations

import os
import sys
from typing import Any

_STANDARD = os.path.dirname(os.__file__) + os.sep
_OURS = os.path.dirname(os.path.dirname(os.path.dirname(__file__))) + os.sep
_INSTALLED = ("/site-packages/", "/dist-packages/")

#: These do not read the environment as they are imported.
_INDIFFERENT = frozenset(
    (
        *("attr", "attrs", "dateutil", "jinja2", "lazy_object_proxy", "markupsafe", "pendulum", "six"),
        *("slugify", "text_unidecode", "time_machine", "typing_extensions", "tzdata", "yaml"),
    )
)

#: A folder of installed packages that is not the interpreter's own.
site_packages: tuple[str, ...] = ()


def is_installed(path: str) -> bool:
    return _INSTALLED[0] in path or _INSTALLED[1] in path or path.startswith(site_packages)


def is_library(path: str) -> bool:
    return path.startswith((_OURS, _STANDARD)) or is_installed(path)


class Imports:
    """The library modules that a process has imported, in order.

    A file may set a variable and then import a library that reads it. Such a library must be imported
    afresh each time, so the list ends where that could be the case.
    """

    def __init__(self) -> None:
        self._environment = dict(_environment())
        self._modules: list[tuple[str, str | None]] = []
        self._changed_at: int | None = None
        self._ended = False

    def note(self, module: str, path: str) -> None:
        package = module.partition(".")[0] if is_installed(path) else None
        if self._changed_at is None and _environment() != self._environment:
            self._changed_at = len(self._modules)
        if self._changed_at is not None and package is not None and package not in _INDIFFERENT:
            del self._modules[self._changed_at :]
            self._ended = True
        if not self._ended:
            self._modules.append((module, package))

    def take(self) -> list[tuple[str, str | None]]:
        """Each with the installed package that it is from, if any."""
        modules, self._modules = self._modules, []
        if self._changed_at is not None:
            self._changed_at = 0
        return [entry for entry in modules if entry[0] in sys.modules]


def _environment() -> Any:
    # Comparing the undecoded variables is a hundred times quicker.
    return getattr(os.environ, "_data", os.environ)


def warm(modules: list[str]) -> None:
    for module in modules:
        try:
            if module not in sys.modules:
                __import__(module)
        except BaseException:
            continue  # It needs the project. The file that wants it will import it.
