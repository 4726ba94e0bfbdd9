"""What every timetable has."""

from __future__ import annotations

from datetime import datetime, timedelta
from typing import Any, NamedTuple

from airflow.sdk import timezone
from leeward import control, host


def _read(text: str) -> Any:
    return timezone.coerce_datetime(control.moment(text))


class DataInterval(NamedTuple):
    start: Any
    end: Any

    @classmethod
    def exact(cls, at: datetime) -> DataInterval:
        return cls(at, at)

    @classmethod
    def read(cls, interval: dict[str, str]) -> DataInterval:
        return cls(_read(interval["start"]), _read(interval["end"]))

    def describe(self) -> dict[str, str]:
        return {"start": control.stamp(self.start), "end": control.stamp(self.end)}


class TimeRestriction(NamedTuple):
    earliest: Any
    latest: Any
    catchup: bool


class DagRunInfo(NamedTuple):
    run_after: Any
    data_interval: Any
    partition_date: Any = None
    partition_key: str | None = None

    @classmethod
    def exact(cls, at: datetime) -> DagRunInfo:
        return cls(at, DataInterval.exact(at))

    @classmethod
    def interval(cls, start: datetime, end: datetime) -> DagRunInfo:
        return cls(end, DataInterval(start, end))

    @classmethod
    def read(cls, slot: dict[str, Any]) -> DagRunInfo:
        return cls(_read(slot["run_after"]), DataInterval.read(slot["interval"]))

    def describe(self) -> dict[str, Any]:
        interval = self.data_interval or DataInterval.exact(self.run_after)
        return {"interval": interval.describe(), "run_after": control.stamp(self.run_after)}

    @property
    def logical_date(self) -> Any:
        return self.data_interval.start if self.data_interval else None


class Timetable:
    """A timetable of the user's own writes `next_dagrun_info` and `infer_manual_data_interval`."""

    description = ""
    periodic = True
    can_be_scheduled = True
    active_runs_limit: int | None = None
    asset_condition: Any = None

    @property
    def summary(self) -> str:
        return type(self).__name__

    def serialize(self) -> dict[str, Any]:
        return {}

    @classmethod
    def deserialize(cls, data: dict[str, Any]) -> Timetable:
        return cls()

    def validate(self) -> None:
        """Raises `AirflowTimetableInvalid` if the timetable cannot be used."""

    def infer_manual_data_interval(self, *, run_after: Any) -> DataInterval:
        return DataInterval.exact(run_after)

    def next_dagrun_info(
        self, *, last_automated_data_interval: DataInterval | None, restriction: TimeRestriction
    ) -> DagRunInfo | None:
        raise NotImplementedError(f"{type(self).__name__} has no next_dagrun_info method")

    def describe(self) -> Any:
        """The engine's `Schedule`."""
        return {"custom": {"summary": str(self.summary)}}

    def tick_after(self, moment: datetime) -> Any:
        at = timezone.coerce_datetime(moment)
        after = TimeRestriction(at + timedelta(microseconds=1), None, catchup=True)
        info = self.next_dagrun_info(last_automated_data_interval=None, restriction=after)
        return info.logical_date if info else None

    def tick_before(self, moment: datetime) -> Any:
        return None


class BuiltInTimetable(Timetable):
    """The engine evaluates these. The methods here ask it, for the sake of users' subclasses."""

    def _schedule(self) -> Any:
        raise NotImplementedError

    def describe(self) -> Any:
        """A subclass that changes any method can be evaluated only by running it."""
        for kind in type(self).__mro__:
            if not kind.__module__.startswith("airflow.timetables.") and not _DECIDING.isdisjoint(vars(kind)):
                return super().describe()
        return self._schedule()

    def infer_manual_data_interval(self, *, run_after: Any) -> DataInterval:
        timetable = {"schedule": self._schedule()}
        found = host.call("manual_interval", timetable=timetable, airflow="v3", at=control.stamp(run_after))
        return DataInterval.read(found)

    def next_dagrun_info(
        self, *, last_automated_data_interval: DataInterval | None, restriction: TimeRestriction
    ) -> DagRunInfo | None:
        timetable = {
            "schedule": self._schedule(),
            "start_date": restriction.earliest and control.stamp(restriction.earliest),
            "end_date": restriction.latest and control.stamp(restriction.latest),
            "catchup": restriction.catchup,
        }
        last = last_automated_data_interval and DagRunInfo.interval(*last_automated_data_interval).describe()
        now = control.stamp(timezone.utcnow())
        slot = host.call("next_slot", timetable=timetable, airflow="v3", last=last, now=now)
        return DagRunInfo.read(slot) if slot else None

    def tick_before(self, moment: datetime) -> Any:
        tick = host.call("previous_tick", timetable={"schedule": self._schedule()}, at=control.stamp(moment))
        return _read(tick) if tick else None


_DECIDING = frozenset({"next_dagrun_info", "infer_manual_data_interval"})
