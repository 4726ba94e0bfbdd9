"""Timetables whose runs start at each tick."""

from __future__ import annotations

from datetime import timedelta
from typing import Any

from airflow.timetables._cron import CronMixin
from airflow.timetables._delta import DeltaMixin, describe_delta

__airflow_only__ = {"MultipleCronTriggerTimetable": 3}


class MultipleCronTriggerTimetable(CronMixin):
    def __init__(
        self, *crons: str, timezone: Any, interval: Any = timedelta(), run_immediately: bool | timedelta = False
    ) -> None:
        if not crons:
            raise ValueError("The timetable needs at least one cron expression")
        super().__init__(crons[0], timezone)
        self._crons = crons
        self._interval = interval
        self._run_immediately = run_immediately

    @property
    def summary(self) -> str:
        return ", ".join(self._crons)

    def _schedule(self) -> Any:
        given = self._run_immediately
        at_once = {"within": given.total_seconds()} if isinstance(given, timedelta) else "yes" if given else "no"
        return {
            "cron_trigger": {
                "crons": list(self._crons),
                "timezone": self._zone,
                "interval": describe_delta(self._interval),
                "run_immediately": at_once,
            }
        }


class CronTriggerTimetable(MultipleCronTriggerTimetable):
    def __init__(self, cron: str, **options: Any) -> None:
        super().__init__(cron, **options)


class DeltaTriggerTimetable(DeltaMixin):
    def __init__(self, delta: Any, *, interval: Any = timedelta()) -> None:
        super().__init__(delta)
        self._interval = interval

    def _schedule(self) -> Any:
        return {"delta_trigger": {"delta": describe_delta(self._delta), "interval": describe_delta(self._interval)}}
