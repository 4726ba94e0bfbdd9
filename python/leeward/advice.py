"""Reads a project's Python, without running it, for what will fail or differ only once a task runs.

`leeward check` runs this with the folders to read, and gets a JSON list of problems.
"""

from __future__ import annotations

import ast
import contextlib
import importlib.util
import json
import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

Finding = tuple[int, str]

_AIRFLOW_PATH = re.compile(r"(?<![\w.])/(?:opt|usr/local|home)/airflow\b[^\s'\"]*")
_TEMPLATE = re.compile(r"\{\{.*?\}\}|\{%.*?%\}", re.DOTALL)
_CONF = re.compile(r"\{\{[^}]*\bdag_run\.conf\b[^}]*\}\}")
_DATABASE_CALLS = {"create_session", "Session", "clear_task_instances", "merge_conn"}
_ELSEWHERE = re.compile("virtualenv|external_?python|docker|kubernetes", re.IGNORECASE)
_SHELL_WORDS = """
    alias break case cd continue declare do done elif else esac eval exec exit export fi for function if let local
    popd pushd read return set shift source then time trap type ulimit umask unset until wait while
"""


def _name(node: ast.AST) -> str:
    """The last part of what a call or a decorator names."""
    node = node.func if isinstance(node, ast.Call) else node
    return str(getattr(node, "attr", None) or getattr(node, "id", ""))


def _text(node: ast.AST | None) -> str | None:
    """A string written in the source. The holes of an f-string read as templates."""
    if isinstance(node, ast.JoinedStr):
        return "".join(_text(part) or "{{ }}" for part in node.values)
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


def _argument(call: ast.Call, position: int | None, name: str) -> ast.AST | None:
    if position is not None and position < len(call.args):
        return call.args[position]
    return next((keyword.value for keyword in call.keywords if keyword.arg == name), None)


def _missing_programs(command: str) -> Iterator[str]:
    if re.search(r"<<|\bPATH=|\bsource\b|\bactivate\b|\binstall\b|\(\)|\bcase\b", command):
        return  # It may define or find programs of its own.
    words = shlex.shlex(_TEMPLATE.sub("$X", command).replace("\\\n", " ").replace("\n", " ; "), posix=True)
    words.whitespace_split, starts_command = True, True
    with contextlib.suppress(ValueError):
        for word in words:
            program = word.rstrip(";")
            is_program = starts_command and re.fullmatch(r"[A-Za-z][\w.+-]*", program)
            if is_program and program not in _SHELL_WORDS.split() and not shutil.which(program):
                yield program
            is_assignment = starts_command and re.match(r"\w+=", word)
            starts_command = bool(is_assignment) or word in ("&&", "||", "|") or word.endswith(";")


def _about_call(call: ast.Call) -> Iterator[str]:
    name, owner = _name(call), _name(getattr(call.func, "value", call))
    if (name in _DATABASE_CALLS and owner in (name, "settings")) or (name == "query" and "session" in owner.lower()):
        yield "this uses Airflow's metadata database, which Leeward does not have, so queries on it will fail"
    if name in ("DockerOperator", "DockerSwarmOperator") or (name, owner) == ("docker", "task"):
        yield "this needs a Docker daemon, which Lambda does not have: on AWS, give it the queue of a `leeward worker`"
    if command := _text(_argument(call, None, "bash_command")):
        if _CONF.search(command):
            yield "conf goes into the shell command, so whoever triggers the DAG can run anything: pass it in `env`"
        if not command.endswith((".sh", ".bash")):
            yield from (f"the program {name!r} is not on the PATH" for name in set(_missing_programs(command)))
    mode = _text(_argument(call, 1 if name == "open" and owner == name else None, "mode")) or ""
    if (name in ("open", "to_csv") and mode.startswith("a")) or (name, owner) == ("connect", "sqlite3"):
        yield "this seems to keep a local file from one run to the next, and on AWS each run has its own files"


def _late_imports(node: ast.AST, elsewhere: set[str], inside: bool = False) -> Iterator[tuple[int, str]]:
    """The imports in functions that run in the project's own environment, and that nothing guards."""
    if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)):
        inside = True
        if node.name in elsewhere or any(_ELSEWHERE.search(_name(each)) for each in node.decorator_list):
            return
    if inside and isinstance(node, ast.Import):
        yield from ((node.lineno, alias.name) for alias in node.names)
    elif inside and isinstance(node, ast.ImportFrom) and node.module and not node.level:
        yield node.lineno, node.module
    elif not isinstance(node, ast.Try):
        for child in ast.iter_child_nodes(node):
            yield from _late_imports(child, elsewhere, inside)


def _is_installed(module: str, beside: Path) -> bool:
    top = module.partition(".")[0]
    if (beside / top).is_dir() or (beside / f"{top}.py").exists():
        return True
    try:
        return importlib.util.find_spec(module if top == "airflow" else top) is not None
    except (ImportError, ValueError):
        return False


def findings(file: Path) -> Iterator[Finding]:
    try:
        tree = ast.parse(file.read_bytes())
    except (SyntaxError, ValueError, OSError):
        return  # Loading reports it, if the file is used.
    elsewhere, documentation = set(), set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Expr):
            documentation.add(node.value)
        elif isinstance(node, ast.Call):
            yield from ((node.lineno, message) for message in _about_call(node))
            if _ELSEWHERE.search(_name(node)) and (function := _argument(node, None, "python_callable")):
                elsewhere.add(_name(function))
        elif isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in documentation:
            for path in sorted(set(_AIRFLOW_PATH.findall(node.value))):
                yield node.lineno, f"{path} is a path of Airflow's image: build it from AIRFLOW_HOME or __file__"
    for line, module in _late_imports(tree, elsewhere):
        if not _is_installed(module, file.parent):
            yield line, f"{module} is not installed, so this will fail when it runs: add its package to the project"


def main(folders: list[str]) -> None:
    files = set()
    for folder in folders:
        for parent, children, names in os.walk(folder):
            is_environment = "pyvenv.cfg" in names
            children[:] = [child for child in children if not is_environment and not child.startswith(".")]
            files |= {Path(parent, name) for name in names if name.endswith(".py")}
    with contextlib.redirect_stdout(sys.stderr):
        found = [(str(file), *finding) for file in sorted(files) for finding in sorted(set(findings(file)))]
    json.dump(found, sys.stdout)


if __name__ == "__main__":
    main(sys.argv[1:])
