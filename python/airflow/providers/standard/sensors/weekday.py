from __future__ import annotations

from collections.abc import Iterable
from datetime import datetime, timedelta, timezone
from typing import TYPE_CHECKING, Any

from airflow.providers.standard.sensors._clock import ClockSensor
from airflow.providers.standard.utils.arguments import renamed
from airflow.providers.standard.utils.waiting import now, run_date
from airflow.providers.standard.utils.weekday import WeekDay

if TYPE_CHECKING:
    from airflow.sdk import Context

_NEVER = datetime(9000, 1, 1, tzinfo=timezone.utc)


class DayOfWeekSensor(ClockSensor):
    """Waits until it is one of the given days in UTC, or passes if the logical date is."""

    def __init__(
        self,
        *,
        week_day: str | WeekDay | Iterable[str | WeekDay],
        use_task_logical_date: bool = False,
        **kwargs: Any,
    ) -> None:
        self.use_task_logical_date = renamed(kwargs, "use_task_execution_day", use_task_logical_date)
        super().__init__(**{**kwargs, "deferrable": False})
        self.week_day = week_day
        self._days = WeekDay.validate_week_day(week_day)

    def moment(self, context: Context) -> datetime:
        today = now().replace(hour=0, minute=0, second=0, microsecond=0)
        if self.use_task_logical_date:
            return today if run_date(context).isoweekday() in self._days else _NEVER
        return min((today + timedelta(days=(day - today.isoweekday()) % 7) for day in self._days), default=_NEVER)
