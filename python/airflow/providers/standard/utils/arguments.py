"""Arguments that several operators read alike."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from airflow.configuration import conf
from leeward import flavor


def renamed(arguments: dict[str, Any], old_name: str, value: Any) -> Any:
    """Takes the argument given under its Airflow 2 name, if it is there, and else gives `value`.

    Such names stay out of signatures, where `default_args` would fill them in: Airflow 3 ignores a
    stale key there, so it says nothing of the file's version.
    """
    if old_name not in arguments:
        return value
    flavor.note(2)
    return arguments.pop(old_name)


def exit_codes(codes: int | Iterable[int] | None) -> list[int]:
    if codes is None:
        return []
    return [codes] if isinstance(codes, int) else list(codes)


def as_list(value: str | Iterable[str] | None) -> list[str]:
    if value is None:
        return []
    return [value] if isinstance(value, str) else list(value)


def is_deferrable(deferrable: bool | None) -> bool:
    return conf.getboolean("operators", "default_deferrable") if deferrable is None else deferrable
