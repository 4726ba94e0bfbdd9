"""The timetable that a DAG's `schedule` argument means in each version of Airflow."""

from __future__ import annotations

from datetime import timedelta
from typing import Any

from airflow.sdk.definitions._internal.types import NOTSET
from airflow.sdk.definitions.asset import BaseAsset
from airflow.timetables._delta import is_delta
from airflow.timetables.base import Timetable
from airflow.timetables.interval import CronDataIntervalTimetable, DeltaDataIntervalTimetable
from airflow.timetables.simple import AssetTriggeredTimetable, ContinuousTimetable, NullTimetable, OnceTimetable
from airflow.timetables.trigger import CronTriggerTimetable, DeltaTriggerTimetable
from leeward import defaults

_NAMED = {"@once": OnceTimetable, "@continuous": ContinuousTimetable}


def timetable_for(schedule: Any, version: int, zone: Any) -> Timetable:
    if schedule is NOTSET:
        schedule = timedelta(days=1) if version == 2 else None
    if schedule is None:
        return NullTimetable()
    if isinstance(schedule, Timetable):
        return schedule
    if isinstance(schedule, str):
        if schedule in _NAMED:
            return _NAMED[schedule]()
        if defaults.flag("scheduler", "create_cron_data_intervals", version == 2):
            return CronDataIntervalTimetable(schedule, zone)
        return CronTriggerTimetable(schedule, timezone=zone)
    if is_delta(schedule):
        if defaults.flag("scheduler", "create_delta_data_intervals", version == 2):
            return DeltaDataIntervalTimetable(schedule)
        return DeltaTriggerTimetable(schedule)
    if isinstance(schedule, (BaseAsset, list, tuple, set)):
        return AssetTriggeredTimetable(schedule) if schedule else NullTimetable()
    raise TypeError(f"A schedule is a cron expression, a timedelta, a timetable, assets or None, not {schedule!r}")
