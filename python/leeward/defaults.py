"""The defaults of DAGs and tasks that `airflow.cfg` and `AIRFLOW__*` can change."""

from __future__ import annotations

from functools import cache


@cache
def text(section: str, key: str) -> str | None:
    """`None` unless the project gives the setting."""
    from airflow.configuration import conf

    return conf.given(section, key) or None


def number(section: str, key: str, otherwise: int) -> int:
    given = text(section, key)
    try:
        return otherwise if given is None else int(given)
    except ValueError:
        raise ValueError(f"The setting [{section}] {key} must be a whole number, not {given!r}") from None


def flag(section: str, key: str, otherwise: bool) -> bool:
    if text(section, key) is None:
        return otherwise
    from airflow.configuration import conf

    return bool(conf.getboolean(section, key))
