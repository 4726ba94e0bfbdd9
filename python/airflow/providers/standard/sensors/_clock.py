from __future__ import annotations

from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any

from airflow.providers.standard.triggers.temporal import DateTimeTrigger
from airflow.providers.standard.utils.waiting import can_leave_process, now, time_out
from airflow.sdk.bases.sensor import BaseSensorOperator
from leeward import control

if TYPE_CHECKING:
    from airflow.sdk import Context


class ClockSensor(BaseSensorOperator):
    """Waits for a moment that is known beforehand, on a timer of the engine whatever its `mode`."""

    def __init__(
        self,
        *,
        deferrable: bool | None = None,
        start_from_trigger: bool = False,
        end_from_trigger: bool = False,
        trigger_kwargs: dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        # `start_from_trigger` and `trigger_kwargs` only spare Airflow the start of a worker.
        super().__init__(**kwargs)
        # The wait is free either way. `default_deferrable`, which is on in Lambda, would only change the result.
        self.deferrable = bool(deferrable)
        self.end_from_trigger = end_from_trigger

    def moment(self, context: Context) -> datetime:
        raise NotImplementedError

    def poke(self, context: Context) -> bool:
        return now() >= self.moment(context)

    def execute(self, context: Context) -> Any:
        if self.deferrable:
            return self.execute_deferred(context)
        if not can_leave_process(self, context, "execute", "poke"):
            return super().execute(context)
        moment = self.moment(context)
        if now() >= moment:
            return None
        self.log.info("Waiting until %s.", moment.isoformat())
        timeout_at = now() + timedelta(seconds=self.timeout)
        # Airflow pokes once more before it gives up, so a moment just past the timeout still counts.
        in_time = moment <= timeout_at + timedelta(seconds=self.poke_interval)
        until = {"time": control.stamp(moment)}
        raise control.Wait(until, "wake", timeout_at=None if in_time else timeout_at)

    def wake(self, context: Context, event: Any) -> None:
        if event == "timed_out":
            time_out(self)

    def execute_deferred(self, context: Context, timeout: timedelta | None = None) -> Any:
        trigger = DateTimeTrigger(self.moment(context), end_from_trigger=self.end_from_trigger)
        self.defer(trigger=trigger, method_name="execute_complete", timeout=timeout)

    def execute_complete(self, context: Context, event: Any = None) -> None:
        pass
