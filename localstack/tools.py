#!/usr/bin/env python3
"""Install the emulators and AWS tools that the tests use, and print the folder of each one's programs.

They are cached for each user, outside the checkout. Only the standard library is used here.
"""

from __future__ import annotations

import argparse
import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

HERE = Path(__file__).resolve().parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "leeward-dev"
# Lambda's version, and the only one on which this LocalStack works.
PYTHON = "3.13"


def run(*command: str | Path, **environment: str) -> None:
    subprocess.run(command, check=True, stdout=sys.stderr, cwd=CACHE, env={**os.environ, **environment})


def output(*command: str | Path) -> str | None:
    """What a command prints, or None if it is missing or fails."""
    if not shutil.which(command[0]):
        return None
    result = subprocess.run(command, capture_output=True, text=True, check=False, cwd=CACHE)
    return result.stdout.strip() if result.returncode == 0 else None


def cached(name: str, recipe: str, install: Callable[[Path], None]) -> Path:
    """Install into a folder named for the recipe, unless that has been done, and return its `bin`."""
    folder = CACHE / f"{name}-{hashlib.sha256(recipe.encode()).hexdigest()[:8]}"
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / f"{folder.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "complete").exists():
            print(f"Installing {name} in {folder}", file=sys.stderr)
            shutil.rmtree(folder, ignore_errors=True)
            install(folder)
            (folder / "complete").touch()
    return folder / "bin"


def uv() -> Path:
    def install(folder: Path) -> None:
        run(sys.executable, "-m", "venv", folder)
        run(folder / "bin/pip", "install", "--quiet", "uv")

    # A pyenv shim is on the PATH even when the selected Python has no uv.
    if output("uv", "--version") and (found := shutil.which("uv")):
        return Path(found)
    return cached("uv", "uv", install) / "uv"


def interpreters() -> Iterator[str | Path | None]:
    """Ways to a Python, those that download nothing first."""
    yield output(uv(), "python", "find", "--system", "--no-project", "--no-python-downloads", PYTHON)
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    yield from pyenv.glob(f"versions/{PYTHON}.*[0-9]/bin/python")
    if conda := shutil.which("micromamba") or shutil.which("conda"):
        create = (conda, "create", "--yes", "--override-channels", "--channel", "conda-forge")
        yield cached("python", PYTHON, lambda folder: run(*create, "-p", folder, f"python={PYTHON}")) / "python"
    run(uv(), "python", "install", "--no-bin", PYTHON)
    yield output(uv(), "python", "find", "--managed-python", "--no-project", PYTHON)


def python_tool(name: str, recipe: str, *requirements: str | Path) -> Path:
    def install(folder: Path) -> None:
        run(uv(), "venv", "--quiet", "--python", next(found for found in interpreters() if found), folder)
        run(uv(), "pip", "install", "--quiet", "--python", folder, *requirements)

    return cached(name, recipe, install)


def pinned(name: str, *requirements: str) -> Path:
    return python_tool(name, " ".join(requirements), *requirements)


def localstack() -> Path:
    lock, plugin = HERE / "requirements.lock", HERE / "plugin"
    sources = [lock, plugin / "pyproject.toml", *sorted(plugin.glob("leeward_localstack/*.py"))]
    return python_tool("localstack", "".join(path.read_text() for path in sources), "-r", lock, plugin)


def dynoxide() -> Path:
    crate = ["dynoxide-rs@3.2.0", "--locked", "--no-default-features", "--features=native-sqlite,http-server,cli"]

    def install(folder: Path) -> None:
        # Unoptimised, it builds in a fraction of the time and is still faster than LocalStack.
        settings = {"OPT_LEVEL": "0", "LTO": "off", "CODEGEN_UNITS": "16"}
        profile = {f"CARGO_PROFILE_RELEASE_{name}": value for name, value in settings.items()}
        run("cargo", "install", *crate, "--root", folder, **profile)

    return cached("dynoxide", " ".join(crate), install)


TOOLS: dict[str, Callable[[], Path]] = {
    "localstack": localstack,
    "dynoxide": dynoxide,
    "sam": lambda: pinned("sam", "aws-sam-cli==1.170.0"),
    "ministack": lambda: pinned("ministack", "ministack==1.5.33", "aws-sam-translator==1.107.0"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tool", nargs="*", help=f"any of {', '.join(TOOLS)}; all by default")
    for name in parser.parse_args().tool or TOOLS:
        if name not in TOOLS:
            parser.error(f"there is no tool called {name}")
        print(TOOLS[name]())


if __name__ == "__main__":
    main()
