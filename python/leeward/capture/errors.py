"""Errors in what a file defines, and checks of single settings."""

from __future__ import annotations

from datetime import timedelta
from typing import Any

from airflow.sdk.bases.operator import as_span


class DefinitionError(ValueError):
    def __init__(self, message: str, line: int | None) -> None:
        super().__init__(message)
        self.line = line


def count(name: str, value: Any, least: int = 0) -> int:
    """Takes a string too, since settings often come from Variables."""
    try:
        number = int(value)
    except (TypeError, ValueError, OverflowError):
        raise ValueError(f"{name} must be a whole number, not {value!r}") from None
    if number < least:
        raise ValueError(f"{name} must be at least {least}, not {number}")
    return min(number, 2**31 - 1)


def seconds(name: str, value: timedelta | float | None) -> float | None:
    return None if value is None else float(as_span(name, value).total_seconds())


def text(value: Any) -> str | None:
    return None if value is None else str(value)


def given(fields: dict[str, Any]) -> dict[str, Any]:
    """Leaves out what the engine's defaults say already."""
    return {name: value for name, value in fields.items() if value}
