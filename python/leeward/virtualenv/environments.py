"""Virtual environments for tasks, made with uv and kept by what went into them."""

from __future__ import annotations

import fcntl
import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import venv
from pathlib import Path
from typing import NamedTuple

from airflow.exceptions import AirflowException
from leeward.log import log

_AIRFLOW_PACKAGES = [f"apache-airflow{part}" for part in ("", "-core", "-task-sdk", "-providers-standard")]
_NEEDED_BY_OUR_PACKAGE = ["pendulum", "jinja2"]


class Recipe(NamedTuple):
    python: str
    """The path of an interpreter, or a version."""
    requirements: list[str]
    options: list[str]
    index_urls: list[str] | None
    cache_key: list[str]

    def names_airflow(self) -> bool:
        return any(
            re.search(r"^\s*apache[-_]airflow", text, re.MULTILINE | re.IGNORECASE) for text in self.requirements
        )

    def packages(self) -> list[str]:
        """The lines of a requirements file. Their order and comments do not matter."""
        texts = [*self.requirements, *(_NEEDED_BY_OUR_PACKAGE if self.names_airflow() else ())]
        lines = {line.strip() for text in texts for line in re.sub(r"\\\r?\n", " ", text).splitlines()}
        return sorted(line for line in lines if line and not line.startswith("#"))


def interpreter(recipe: Recipe, cache: str | os.PathLike[str] | None) -> str:
    """The Python of the environment that the recipe describes. Tasks that ask at once share one build."""
    identity = json.dumps([recipe._replace(python=os.path.realpath(recipe.python)), sys.version, str(_shipped(recipe))])
    parent = Path(cache or Path(os.environ.get("LEEWARD_CACHE") or Path.home() / ".cache/leeward", "task-environments"))
    folder = parent.absolute() / f"venv-{hashlib.sha256(identity.encode()).hexdigest()[:16]}"
    python, complete = folder / "bin" / "python", folder / "complete"
    parent.mkdir(parents=True, exist_ok=True)
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if complete.exists() and python.exists():
            log.info("Using the environment in %s", folder)
        else:
            log.info("Making an environment in %s", folder)
            shutil.rmtree(folder, ignore_errors=True)
            _build(recipe, folder)
            complete.touch()
    return str(python)


def _shipped(recipe: Recipe) -> list[Path] | None:
    """The folders in which `leeward deploy` has installed the recipe's packages, if it has."""
    shelf = os.environ.get("LEEWARD_TASK_PACKAGES")
    if not shelf or recipe.python != sys.executable or recipe.options or recipe.index_urls:
        return None
    if not (packages := recipe.packages()):
        return []
    lists = Path(shelf).glob("*/.packages")
    return [found.parent for found in lists if found.read_text(encoding="utf-8").splitlines() == packages] or None


def _build(recipe: Recipe, folder: Path) -> None:
    if (shipped := _shipped(recipe)) is not None:
        venv.create(folder, symlinks=True)
        for packages in shipped:
            next(folder.glob("lib/*/site-packages")).joinpath("shipped.pth").write_text(
                f"import site; site.addsitedir({str(packages)!r})\n", encoding="utf-8"
            )
        return
    _uv(["venv", "--quiet", "--no-project", "--python", recipe.python, str(folder)], {})
    if not recipe.requirements:
        return
    requirements, excludes = folder / "requirements.txt", folder / "excludes.txt"
    requirements.write_text("\n".join(recipe.packages()), encoding="utf-8")
    excludes.write_text("\n".join(_AIRFLOW_PACKAGES), encoding="utf-8")
    command = ["pip", "install", "--python", str(folder), "-r", str(requirements), "--excludes", str(excludes)]
    # The URLs may hold passwords, and anyone on the machine can read a command line.
    indexes = {}
    if recipe.index_urls:
        indexes = {"UV_DEFAULT_INDEX": recipe.index_urls[0], "UV_INDEX": " ".join(recipe.index_urls[1:])}
    elif recipe.index_urls is not None:
        command.append("--no-index")
    _uv([*command, *recipe.options], {name: value for name, value in indexes.items() if value})


def _uv(arguments: list[str], env: dict[str, str]) -> None:
    program = os.environ.get("LEEWARD_UV") or shutil.which("uv")
    if not program:
        raise AirflowException("A virtualenv task needs uv. Add `uv` to the project's requirements.")
    if subprocess.call([program, *arguments], env={**os.environ, **env}) != 0:
        raise AirflowException("The task's environment could not be made: see what uv said above.")
