"""Timetables whose runs cover a period, and start at its end."""

from typing import Any

from airflow.timetables._cron import CronMixin
from airflow.timetables._delta import DeltaMixin, describe_delta


class CronDataIntervalTimetable(CronMixin):
    """A run covers the period between two ticks."""


class DeltaDataIntervalTimetable(DeltaMixin):
    def _schedule(self) -> Any:
        return {"delta_interval": {"delta": describe_delta(self._delta)}}
