"""Start and end dates, which are pendulum's to a reader but cost no import of it until then."""

from __future__ import annotations

from datetime import date, datetime
from typing import Any

from airflow.sdk import timezone


def as_time(name: str, value: Any, zone: Any = None) -> datetime | None:
    if value is None or value == "":
        return None
    if isinstance(value, str):
        return timezone.parse(value, zone and timezone.describe_zone(zone))
    if isinstance(value, datetime):
        return timezone.aware(value, zone)
    hint = " Add a time of day, as in datetime(2024, 1, 1)." if isinstance(value, date) else ""
    raise TypeError(f"{name} must be a datetime, not a {type(value).__name__}.{hint}")


class UtcDate:
    """The plain value is kept under the same name after `_plain_`."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._plain = f"_plain_{name}"

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        value = getattr(instance, self._plain, None)
        return timezone.convert_to_utc(value) if isinstance(value, datetime) else value

    def __set__(self, instance: Any, value: Any) -> None:
        setattr(instance, self._plain, timezone.aware(value) if isinstance(value, datetime) else value)
