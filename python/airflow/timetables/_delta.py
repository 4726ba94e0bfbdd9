"""What the timetables that repeat after a length of time share."""

from __future__ import annotations

from datetime import timedelta
from typing import Any

from airflow.sdk import timezone
from airflow.timetables.base import BuiltInTimetable
from leeward.unsupported import Unsupported

_ABSOLUTE_FIELDS = ("year", "month", "day", "weekday", "hour", "minute", "second", "microsecond")


def is_delta(value: Any) -> bool:
    return isinstance(value, timedelta) or type(value).__name__ == "relativedelta"


def describe_delta(delta: Any) -> dict[str, Any]:
    if not is_delta(delta):
        raise TypeError(f"A timetable's interval must be a timedelta or a relativedelta, not {delta!r}")
    if isinstance(delta, timedelta):
        return {"seconds": delta.total_seconds()}
    if delta.leapdays or any(getattr(delta, name) is not None for name in _ABSOLUTE_FIELDS):
        raise Unsupported("a relativedelta with absolute fields as a schedule", "Use a cron expression.")
    rest = timedelta(delta.days, delta.seconds, delta.microseconds, minutes=delta.minutes, hours=delta.hours)
    return {"months": delta.years * 12 + delta.months, "seconds": rest.total_seconds()}


class DeltaMixin(BuiltInTimetable):
    def __init__(self, delta: Any) -> None:
        self._delta = delta

    @property
    def summary(self) -> str:
        return str(self._delta)

    def tick_after(self, moment: Any) -> Any:
        return timezone.convert_to_utc(moment + self._delta)

    def tick_before(self, moment: Any) -> Any:
        return timezone.convert_to_utc(moment - self._delta)

    _get_next = tick_after
    _get_prev = tick_before
