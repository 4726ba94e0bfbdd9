"""A timetable that also starts runs when assets are updated."""

from __future__ import annotations

from typing import Any

from airflow.timetables.base import Timetable
from airflow.timetables.simple import as_condition


class AssetOrTimeSchedule(Timetable):
    def __init__(self, *, timetable: Timetable, assets: Any = None, datasets: Any = None) -> None:
        self.timetable = timetable
        self.asset_condition = as_condition(datasets if assets is None else assets)
        self.periodic = timetable.periodic
        self.active_runs_limit = timetable.active_runs_limit

    @property
    def summary(self) -> str:
        return f"Asset or {self.timetable.summary}"

    def describe(self) -> Any:
        return self.timetable.describe()

    def infer_manual_data_interval(self, *, run_after: Any) -> Any:
        return self.timetable.infer_manual_data_interval(run_after=run_after)

    def next_dagrun_info(self, **arguments: Any) -> Any:
        return self.timetable.next_dagrun_info(**arguments)

    def tick_before(self, moment: Any) -> Any:
        return self.timetable.tick_before(moment)
