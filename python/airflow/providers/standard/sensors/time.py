from __future__ import annotations

from datetime import datetime, time
from typing import TYPE_CHECKING, Any

from airflow.providers.standard.sensors._clock import ClockSensor

if TYPE_CHECKING:
    from airflow.sdk import Context


class TimeSensor(ClockSensor):
    """Waits for a time of today, in the DAG's time zone."""

    def __init__(self, *, target_time: time, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.target_time = target_time

    @property
    def target_datetime(self) -> datetime:
        zone = self.dag.timezone
        return datetime.combine(datetime.now(zone).date(), self.target_time, zone)

    def moment(self, context: Context) -> datetime:
        return self.target_datetime


class TimeSensorAsync(TimeSensor):
    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "deferrable": True})
