"""Timetables with no period."""

from __future__ import annotations

from typing import Any

from airflow.sdk.definitions.asset import AssetAll, BaseAsset
from airflow.timetables.base import BuiltInTimetable


class _Aperiodic(BuiltInTimetable):
    periodic = False
    _kind: str
    _summary: str

    @property
    def summary(self) -> str:
        return self._summary

    def _schedule(self) -> Any:
        return self._kind

    def tick_after(self, moment: Any) -> None:
        return None

    tick_before = tick_after


class NullTimetable(_Aperiodic):
    can_be_scheduled = False
    _kind, _summary = "never", "None"


class OnceTimetable(_Aperiodic):
    _kind, _summary = "once", "@once"


class ContinuousTimetable(_Aperiodic):
    active_runs_limit = 1
    _kind, _summary = "continuous", "@continuous"


def as_condition(assets: Any) -> BaseAsset:
    return assets if isinstance(assets, BaseAsset) else AssetAll(*assets)


class AssetTriggeredTimetable(_Aperiodic):
    _kind, _summary = "never", "Asset"

    def __init__(self, assets: Any) -> None:
        self.asset_condition = as_condition(assets)
