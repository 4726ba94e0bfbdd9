from __future__ import annotations

from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any, ClassVar

from airflow.sdk import timezone
from airflow.sdk.bases.sensor import BaseSensorOperator, PokeReturnValue
from airflow.sdk.execution_time.asset_events import AssetEvent, InletEventsAccessors
from leeward.unsupported import Unsupported

if TYPE_CHECKING:
    from airflow.sdk import Context


class _RunTime:
    """A time of the sensor's own run, moved by `offset`."""

    field: ClassVar[str]

    def __init__(self, *, offset: timedelta = timedelta(0)) -> None:
        self.offset = offset

    def resolve(self, context: Context) -> datetime:
        moment: datetime | None = getattr(context["dag_run"], self.field)
        if moment is None:
            raise ValueError(f"This run has no {self.field}.")
        return moment + self.offset


class RunStart(_RunTime):
    field = "start_date"


class RunAfter(_RunTime):
    field = "run_after"


class LogicalDate(_RunTime):
    field = "logical_date"


class DataIntervalStart(_RunTime):
    field = "data_interval_start"


class DataIntervalEnd(_RunTime):
    field = "data_interval_end"


def _bound(value: Any, context: Context) -> Any:
    if isinstance(value, _RunTime):
        return value.resolve(context)
    return timezone.parse(value) if isinstance(value, str) else timezone.coerce_datetime(value)


def _as_result(event: Any) -> Any:
    if not isinstance(event, AssetEvent):
        return event
    names = ("id", "extra", "source_dag_id", "source_run_id", "source_task_id", "source_map_index")
    return {
        **{name: getattr(event, name) for name in names},
        "asset": {"name": event.asset.name, "uri": event.asset.uri},
        "timestamp": event.timestamp and event.timestamp.isoformat(),
    }


class AssetEventSensor(BaseSensorOperator):
    """Waits until an asset has enough events between two times. Its result is those events."""

    template_fields: Sequence[str] = ("after", "before", "extra")

    def __init__(
        self,
        *,
        asset: Any,
        after: Any = None,
        before: Any = None,
        ascending: bool = True,
        limit: int | None = None,
        partition_key: str | None = None,
        partition_key_regexp_pattern: str | None = None,
        extra: dict[str, Any] | None = None,
        expected_count: int = 1,
        count_policy: str = "minimum",
        process_result: Callable[[list[Any]], list[Any]] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if partition_key or partition_key_regexp_pattern:
            raise Unsupported("asset partitions", "Put the partition in the event's `extra`, and filter on that.")
        if count_policy not in ("minimum", "exact"):
            raise ValueError(f"count_policy must be 'minimum' or 'exact', not {count_policy!r}.")
        if asset not in self.inlets:
            self.inlets.append(asset)
        self.asset = asset
        self.after = after
        self.before = before
        self.ascending = ascending
        self.limit = limit
        self.extra = extra
        self.expected_count = expected_count
        self.count_policy = count_policy
        self.process_result = process_result

    def poke(self, context: Context) -> PokeReturnValue:
        after, before = _bound(self.after, context), _bound(self.before, context)
        history: list[Any] = InletEventsAccessors([self.asset])[self.asset]
        events = [
            event
            for event in history
            if (after or event.timestamp) <= event.timestamp <= (before or event.timestamp)
            and all(event.extra.get(key) == value for key, value in (self.extra or {}).items())
        ]
        events = (events if self.ascending else events[::-1])[: self.limit]
        if self.process_result:
            events = self.process_result(events)
        is_done = len(events) == self.expected_count or (
            self.count_policy == "minimum" and len(events) > self.expected_count
        )
        return PokeReturnValue(is_done, [_as_result(event) for event in events])
