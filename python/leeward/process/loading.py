"""Loads a DAG file: what it defines, and everything that this depended on."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator
from typing import Any

from leeward import capture, host
from leeward.process import dag_file, libraries
from leeward.process.sources import Sources

_REACHING_OUT = frozenset(
    (
        *("socket.connect", "socket.getaddrinfo", "socket.sendto", "sqlite3.connect"),
        *("subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.fork"),
        # Database drivers connect from C, unseen, but are usually given a Connection.
        "leeward.connection",
    )
)
_LISTING = frozenset(("os.listdir", "os.scandir"))
_IMPORT = re.compile(r"^[ \t]*(?:from[ \t]+([.\w]+)[ \t]+)?import[ \t]+(\([^)]*\)|(?:.*\\\n)*.*)", re.MULTILINE)
_IMPORTED_NAME = re.compile(r"(?:^|[(,])[\s\\]*([\w.]+)")
_COMMENT = re.compile("#.*")


def load(file: str, definitions: list[Any]) -> dict[str, Any]:
    """`definitions` are those of a YAML file, which only need to be tried and completed."""
    sources = dag_file.enter_project({})
    inputs = _Inputs()
    inputs.watch(host.settings["plugins_folder"])
    dags, errors = [], []
    plugin_errors: list[tuple[str, str]] = []
    menu_links: dict[str, str] = {}
    try:
        plugin_errors, menu_links = dag_file.load_plugins()
        for dag in definitions or dag_file.execute(file):
            try:
                dags.append(_tried(dag) if definitions else capture.compile_dag(dag))
            except Exception as error:
                errors.append(dag_file.describe(file, error))
    except BaseException as error:
        errors.append(dag_file.describe(file, error))
    _keep_later_imports(sources)
    for path in sources.missed:
        inputs.watch(path)
    root = host.settings["root"]
    return {
        "dags": dags,
        "errors": errors,
        "plugin_errors": {os.path.relpath(path, root): dag_file.printable(message) for path, message in plugin_errors},
        "menu_links": menu_links,
        "sources": {os.path.relpath(path, root): text for path, text in sources.texts.items()},
        "stamps": {path: stamp for path, stamp in inputs.stamps.items() if path not in inputs.written},
        "volatile": inputs.volatile,
        "libraries": sources.imports.take(),
    }


def _tried(definition: dict[str, Any]) -> dict[str, Any]:
    from leeward import yaml_tasks

    yaml_tasks.build(definition, complete=True)
    return definition


class _Inputs:
    """Sees the files that this process reads from now on, and whether it reaches further."""

    def __init__(self) -> None:
        #: Taken before each is read, so that a change in between is noticed. None for a missing file.
        self.stamps: dict[str, tuple[int, int] | None] = {}
        self.written: set[str] = set()
        self.volatile = False
        self._unwatched = ("/proc/", "/sys/", "/dev/", "/usr/share/", host.settings["bytecode_folder"])
        sys.addaudithook(self._audit)

    def watch(self, path: str) -> None:
        if path in self.stamps or path.startswith(self._unwatched) or libraries.is_library(path + os.sep):
            return
        if dag_file.printable(path) == path:
            try:
                status = os.stat(path)
                self.stamps[path] = status.st_ctime_ns, status.st_size
            except (OSError, ValueError):
                self.stamps[path] = None

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in _REACHING_OUT:
            self.volatile = self.volatile or not _is_importing_a_library()
        elif (event == "open" or event in _LISTING) and isinstance(arguments[0], (str, bytes, os.PathLike)):
            path = os.path.abspath(os.fsdecode(arguments[0]))
            if event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR):
                self.written.update((path, os.path.dirname(path)))
            # Imports list whole folders. If that counted, adding one DAG file would reload them all.
            elif event == "open" or "importlib" not in sys._getframe(1).f_code.co_filename:
                self.watch(path)


def _is_importing_a_library() -> bool:
    """Some run a program to learn about the machine, which says nothing of the DAG."""
    frame = sys._getframe()
    while frame.f_code.co_name != "<module>" and frame.f_back is not None:
        frame = frame.f_back
    return frame.f_code.co_name == "<module>" and libraries.is_library(frame.f_code.co_filename)


def _keep_later_imports(sources: Sources) -> None:
    """Reads the user's modules that functions import, which no task has yet run."""
    roots = [os.path.abspath(root) for root in sys.path if not libraries.is_library(f"{root}{os.sep}")]
    unread = list(sources.texts)
    while unread:
        importer = unread.pop()
        for stem in set(_imported_by(importer, sources.texts[importer], roots)):
            for path in (f"{stem}.py", f"{stem}/__init__.py"):
                if path not in sources.texts and os.path.isfile(path):
                    try:
                        sources.text(path)
                    except (OSError, SyntaxError, ValueError):
                        continue  # The task that imports it will say what is wrong.
                    unread.append(path)


def _imported_by(importer: str, text: str, roots: list[str]) -> Iterator[str]:
    """Every path, less its suffix, that a line which looks like an import could mean."""
    for origin, names in _IMPORT.findall(text):
        package = origin.lstrip(".")
        depth = len(origin) - len(package)
        folders = [os.path.normpath(importer + "/.." * depth)] if depth else roots
        for name in ["", *_IMPORTED_NAME.findall(_COMMENT.sub("", names))]:
            parts = [part for part in f"{package}.{name}".split(".") if part]
            loaded = getattr(sys.modules.get(parts[0]), "__file__", None) if parts and not depth else None
            if not (loaded and libraries.is_library(loaded)):
                for length in range(1, len(parts) + 1):
                    yield from (os.path.join(folder, *parts[:length]) for folder in folders)
