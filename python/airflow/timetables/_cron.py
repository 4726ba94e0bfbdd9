"""What the timetables that follow a cron expression share."""

from __future__ import annotations

from datetime import timedelta
from typing import Any

from airflow.sdk import timezone as zones
from airflow.timetables.base import BuiltInTimetable

_INSTANT = timedelta(microseconds=1)


class CronMixin(BuiltInTimetable):
    def __init__(self, cron: str, timezone: Any) -> None:
        if not isinstance(cron, str):
            raise TypeError(f"A cron expression must be a string, not {cron!r}")
        self._expression = cron
        self._zone = zones.describe_zone(timezone)

    @property
    def summary(self) -> str:
        return self._expression

    @property
    def _timezone(self) -> Any:
        return zones.parse_timezone(self._zone)

    def _schedule(self) -> Any:
        return {"cron_interval": {"cron": self._expression, "timezone": self._zone}}

    # Users' subclasses call these four.

    def _get_next(self, current: Any) -> Any:
        return CronMixin(self._expression, self._timezone).tick_after(current)

    def _get_prev(self, current: Any) -> Any:
        return self.tick_before(current)

    def _align_to_next(self, current: Any) -> Any:
        return self._get_next(current - _INSTANT)

    def _align_to_prev(self, current: Any) -> Any:
        return self._get_prev(current + _INSTANT)
