"""Triggers that fire at a time. The engine's own timers wait for them."""

from __future__ import annotations

from collections.abc import AsyncIterator
from datetime import datetime, timedelta
from typing import Any

from airflow.providers.standard.utils.waiting import now
from airflow.sdk import timezone
from airflow.triggers.base import BaseTrigger, TaskSuccessEvent, TriggerEvent
from leeward import control


class DateTimeTrigger(BaseTrigger):
    """Fires at `moment`, which is also its payload."""

    def __init__(
        self,
        moment: datetime | None = None,
        *,
        target_time: datetime | str | None = None,
        end_from_trigger: bool = False,
    ) -> None:
        super().__init__()
        if moment is None and target_time is not None:
            moment = timezone.parse(str(target_time))
        if not isinstance(moment, datetime):
            raise TypeError(f"DateTimeTrigger needs a datetime, not {moment!r}.")
        if moment.tzinfo is None:
            raise ValueError(f"DateTimeTrigger needs a datetime with a time zone, and {moment} has none.")
        self.moment = timezone.convert_to_utc(moment)
        self.end_from_trigger = end_from_trigger

    def serialize(self) -> tuple[str, dict[str, Any]]:
        return f"{__name__}.DateTimeTrigger", {"moment": self.moment, "end_from_trigger": self.end_from_trigger}

    def engine_wait(self) -> dict[str, Any]:
        return {"time": control.stamp(self.moment)}

    def engine_event(self, cause: Any) -> TriggerEvent:
        return TaskSuccessEvent() if self.end_from_trigger else TriggerEvent(self.moment)

    async def run(self) -> AsyncIterator[TriggerEvent]:
        import asyncio

        await asyncio.sleep(self.moment.timestamp() - now().timestamp())
        yield self.engine_event("due")


class TimeDeltaTrigger(DateTimeTrigger):
    """Fires `delta` after it was made."""

    def __init__(self, delta: timedelta, *, end_from_trigger: bool = False) -> None:
        super().__init__(now() + delta, end_from_trigger=end_from_trigger)
