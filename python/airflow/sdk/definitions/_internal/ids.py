"""The ids that a DAG's tasks and groups have taken."""

from __future__ import annotations

from airflow.exceptions import DuplicateTaskIdFound


def _split_suffix(name: str) -> tuple[str, int]:
    stem, separator, digits = name.rpartition("__")
    return (stem, int(digits)) if separator and digits.isdecimal() else (name, 0)


class Ids:
    def __init__(self) -> None:
        self._taken: set[str] = set()
        self._last_suffix: dict[str, int] = {}

    def claim(self, name: str) -> None:
        if name in self._taken:
            raise DuplicateTaskIdFound(f"The DAG already has a task or group with the id {name!r}")
        self._taken.add(name)
        stem, suffix = _split_suffix(name)
        if suffix:
            self._last_suffix[stem] = max(suffix, self._last_suffix.get(stem, 0))

    def unused(self, prefix: str, name: str) -> str:
        """`name` if it is free under the group's `prefix`, or else the next of `name__1`, `name__2`..."""
        if prefix + name not in self._taken:
            return name
        stem, _ = _split_suffix(name)
        return f"{stem}__{self._last_suffix.get(prefix + stem, 0) + 1}"
