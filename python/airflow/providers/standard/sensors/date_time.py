from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any

from airflow.providers.standard.sensors._clock import ClockSensor
from airflow.sdk import timezone

if TYPE_CHECKING:
    from airflow.sdk import Context


class DateTimeSensor(ClockSensor):
    """Waits for a date and time, which may be a template."""

    template_fields: Sequence[str] = ("target_time",)

    def __init__(self, *, target_time: str | datetime, **kwargs: Any) -> None:
        super().__init__(**{"deferrable": False, **kwargs})
        self.target_time = target_time

    def moment(self, context: Context) -> datetime:
        target = self.target_time
        if not isinstance(target, (str, datetime)):
            raise TypeError(f"target_time must be a datetime or its text, not {target!r}.")
        return timezone.parse(target if isinstance(target, str) else target.isoformat())


class DateTimeSensorAsync(DateTimeSensor):
    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "deferrable": True})
