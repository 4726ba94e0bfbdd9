"""Executes a DAG file, and describes what went wrong."""

from __future__ import annotations

import os
import re
import sys
from importlib.machinery import SourceFileLoader
from importlib.util import module_from_spec, spec_from_loader
from typing import Any

from leeward import capture, host
from leeward.process.sources import Sources

_MACHINERY = ("<frozen", os.path.dirname(os.path.dirname(__file__)) + os.sep)
_NOT_IN_A_NAME = re.compile(r"\W")


def absolute(file: str) -> str:
    return os.path.normpath(os.path.join(host.settings["root"], file))


def enter_project(kept: dict[str, str]) -> Sources:
    # As in Airflow, they come last: `dags/email.py` must not hide the standard library's.
    sys.path += [root for root in host.settings["import_roots"] if root not in sys.path]
    return Sources({absolute(file): text for file, text in kept.items()}, host.settings["bytecode_folder"])


def load_plugins() -> tuple[list[tuple[str, str]], dict[str, str]]:
    """Gives the files that failed, each with its error, and the links for the menu."""
    if not os.path.isdir(host.settings["plugins_folder"]):
        return [], {}
    from airflow import plugins_manager

    return plugins_manager.load_plugins(), plugins_manager.menu_links()


def execute(file: str) -> list[Any]:
    """Gives the file's DAGs."""
    path = absolute(file)
    # XComs and triggers name their classes by module, so the name is the same everywhere and always.
    name = "dag_file_" + _NOT_IN_A_NAME.sub("_", file.removesuffix(".py"))
    loader = SourceFileLoader(name, path)
    spec = spec_from_loader(name, loader)
    assert spec is not None
    module = sys.modules[name] = module_from_spec(spec)
    code = loader.get_code(name)
    assert code is not None
    capture.begin(path)
    try:
        exec(code, module.__dict__)
    except BaseException:
        capture.end()
        raise
    return list(capture.collect(module))


def describe(file: str, error: BaseException) -> dict[str, Any]:
    """As an import error: the place and the cause on its first line, and then the traceback."""
    import traceback

    path = absolute(file)
    report = traceback.TracebackException.from_exception(error)
    line = next((frame.lineno for frame in reversed(report.stack) if frame.filename == path), None)
    cause = f"{type(error).__name__}: {error}"
    if isinstance(error, SyntaxError) and error.filename == path:
        line, cause = error.lineno, f"{type(error).__name__}: {error.msg}"
    elif isinstance(error, (SyntaxError, UnicodeDecodeError, ValueError)) and line is None:
        line, cause = _undecodable(path) or (line, cause)
    elif isinstance(error, SystemExit):
        cause = f"the file exits as it is imported, with {error!r}"
    elif isinstance(error, ModuleNotFoundError) and str(error) == f"No module named {error.name!r}":
        cause += ". Add its package to requirements.txt, or its folder to `import_roots` in leeward.toml"
    if isinstance(error, capture.DefinitionError):
        line, cause = error.line or line, str(error)

    first = next((at for at, frame in enumerate(report.stack) if frame.filename == path), len(report.stack))
    report.stack[:] = [frame for frame in report.stack[first:] if not frame.filename.startswith(_MACHINERY)]
    details = "".join(report.format()) if report.stack or isinstance(error, SyntaxError) else ""
    return {"line": line, "message": printable(f"{file}{f':{line}' if line else ''}: {cause}\n{details}".strip())}


def printable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()


def _undecodable(path: str) -> tuple[int, str] | None:
    from importlib.util import decode_source

    with open(path, "rb") as file:
        content = file.read()
    try:
        decode_source(content)
    except (SyntaxError, UnicodeDecodeError):
        line = content.decode(errors="replace").partition("\ufffd")[0].count("\n") + 1
        return line, "the file is not UTF-8: save it in that encoding, or declare its own in a `# coding:` line"
    return None
