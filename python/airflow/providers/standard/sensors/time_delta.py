from __future__ import annotations

import time
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any

from airflow.providers.standard.sensors._clock import ClockSensor
from airflow.providers.standard.utils.waiting import can_leave_process, now

if TYPE_CHECKING:
    from airflow.sdk import Context


def _length(value: Any) -> Any:
    """A number, or a template's text, counts minutes."""
    return timedelta(minutes=int(value)) if isinstance(value, (str, int, float)) else value


class TimeDeltaSensor(ClockSensor):
    """Waits until `delta` after the end of the run's data interval."""

    template_fields: Sequence[str] = ("delta",)

    def __init__(self, *, delta: timedelta | int | str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.delta = delta

    def moment(self, context: Context) -> datetime:
        start: datetime = context.get("data_interval_end") or context["dag_run"].run_after
        moment: datetime = start + _length(self.delta)
        return moment

    def execute_deferred(self, context: Context, timeout: timedelta | None = None) -> Any:
        return self.poke(context) or super().execute_deferred(context, timedelta(seconds=self.timeout))


class TimeDeltaSensorAsync(TimeDeltaSensor):
    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "deferrable": True})


class WaitSensor(ClockSensor):
    """Waits for a length of time from its own start."""

    template_fields: Sequence[str] = ("time_to_wait",)

    def __init__(self, time_to_wait: timedelta | int | str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.time_to_wait = time_to_wait

    def moment(self, context: Context) -> datetime:
        moment: datetime = now() + _length(self.time_to_wait)
        return moment

    def execute(self, context: Context) -> None:
        if self.deferrable or can_leave_process(self, context, "execute"):
            self.execute_deferred(context)
        time.sleep(_length(self.time_to_wait).total_seconds())
