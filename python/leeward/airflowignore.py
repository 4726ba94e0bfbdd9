"""Lists the files of a folder, less those that an `.airflowignore` covers."""

from __future__ import annotations

import fnmatch
import re
from collections.abc import Iterator, Sequence
from pathlib import Path


def python_files(folder: Path) -> Iterator[Path]:
    return (path for path in files(folder) if path.suffix == ".py")


def files(folder: Path, ignored: Sequence[tuple[Path, str]] = ()) -> Iterator[Path]:
    listing = folder / ".airflowignore"
    if listing.is_file():
        lines = (line.partition("#")[0].strip() for line in listing.read_text(encoding="utf-8-sig").splitlines())
        ignored = [*ignored, *((folder, line) for line in lines if line)]
    for path in sorted(folder.glob("[!.]*")):
        matching = [line for base, line in ignored if _matches(line.removeprefix("!"), path.relative_to(base))]
        if matching and not matching[-1].startswith("!"):
            continue
        if path.is_dir() and not _leads_back(path):
            yield from files(path, ignored)
        elif not path.is_dir():
            yield path


def _leads_back(folder: Path) -> bool:
    return folder.is_symlink() and folder.resolve() in [parent.resolve() for parent in folder.parents]


def _matches(pattern: str, path: Path) -> bool:
    """A line of `.airflowignore` is a glob in Airflow 3, and a regular expression in Airflow 2."""
    glob = pattern.removeprefix("**/").strip("/")
    if fnmatch.fnmatch(str(path), glob) or fnmatch.fnmatch(path.name, glob):
        return True
    try:
        return re.search(pattern, str(path)) is not None
    except re.error:
        return False
