"""The defaults of DAGs and tasks that `airflow.cfg` and `AIRFLOW__*` can change."""

from __future__ import annotations

from leeward import host

_FLAGS = {"true": True, "t": True, "1": True, "false": False, "f": False, "0": False}


def text(section: str, key: str) -> str | None:
    """`None` unless the project gives the setting."""
    return host.settings["config"].get(section, {}).get(key) or None


def number(section: str, key: str, otherwise: int) -> int:
    given = text(section, key)
    try:
        return otherwise if given is None else int(float(given))
    except ValueError:
        raise ValueError(f"The setting [{section}] {key} must be a number, not {given!r}") from None


def flag(section: str, key: str, otherwise: bool) -> bool:
    given = text(section, key)
    if given is not None and given.lower() not in _FLAGS:
        raise ValueError(f"The setting [{section}] {key} must be True or False, not {given!r}")
    return otherwise if given is None else _FLAGS[given.lower()]
