"""The context's views of asset events: those that a task reads, and those that it emits."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from airflow.sdk.definitions.asset import Asset, AssetAlias
from leeward import control, host

# How many past events of an inlet a task can see.
_HISTORY = 1000


def _as_asset(key: Any) -> Any:
    return Asset(key) if isinstance(key, str) else key


class AssetEvent:
    def __init__(self, event: dict[str, Any]) -> None:
        source = event.get("source") or {}
        self.id = event.get("id")
        self.asset = self.dataset = Asset(event["asset"], event.get("uri") or event["asset"])
        self.uri = self.asset.uri
        self.extra = event.get("extra") or {}
        self.timestamp = control.optional_moment(event.get("at"))
        self.source_aliases = [AssetAlias(name) for name in event.get("aliases", ())]
        self.source_dag_id = source.get("dag_id")
        self.source_run_id = source.get("run_id")
        self.source_task_id = source.get("task_id")
        self.source_map_index = source.get("map_index", -1)

    @property
    def source_dag_run(self) -> Any:
        from leeward.turn.dag_run import DagRun

        return next(iter(DagRun.find(self.source_dag_id, self.source_run_id)), None) if self.source_run_id else None

    @property
    def source_task_instance(self) -> Any:
        run = self.source_dag_run
        return run and run.get_task_instance(self.source_task_id, map_index=self.source_map_index)

    def __repr__(self) -> str:
        return f"AssetEvent(asset={self.asset.name!r}, extra={self.extra!r}, source_run_id={self.source_run_id!r})"


class TriggeringEvents(dict[Any, list[AssetEvent]]):
    """Airflow 3 keys these by asset and Airflow 2 by URI. Either can be looked up in both."""

    def __init__(self, events: Iterable[AssetEvent], by_uri: bool) -> None:
        super().__init__()
        for event in events:
            self.setdefault(event.uri if by_uri else event.asset, []).append(event)

    def __missing__(self, key: Any) -> list[AssetEvent]:
        return [
            event
            for events in self.values()
            for event in events
            if _as_asset(key) in (event.asset, Asset(event.uri), *event.source_aliases)
        ]


class InletEventsAccessors(Mapping[Any, list[AssetEvent]]):
    """The past events of each inlet, oldest first."""

    def __init__(self, inlets: list[Any]) -> None:
        self._inlets = [inlet for inlet in inlets if isinstance(inlet, (Asset, AssetAlias))]

    def __getitem__(self, key: Any) -> list[AssetEvent]:
        inlet = self._inlets[key] if isinstance(key, int) else _as_asset(key)
        return [AssetEvent(event) for event in reversed(host.call("asset_events", asset=inlet.name, limit=_HISTORY))]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._inlets)

    def __len__(self) -> int:
        return len(self._inlets)


class OutletEventAccessor:
    def __init__(self) -> None:
        self.extra: dict[str, Any] = {}
        self.attached: list[tuple[Asset, dict[str, Any]]] = []

    def add(self, asset: Any, extra: dict[str, Any] | None = None) -> None:
        """Attaches an asset to the alias whose accessor this is."""
        self.attached.append((_as_asset(asset), extra or {}))


class OutletEventAccessors(dict[Any, OutletEventAccessor]):
    def __init__(self, outlets: Iterable[Any] = ()) -> None:
        super().__init__()
        self._outlets = [outlet for outlet in outlets if isinstance(outlet, (Asset, AssetAlias))]

    def __missing__(self, key: Any) -> OutletEventAccessor:
        if isinstance(key, str):
            key = next((outlet for outlet in self._outlets if outlet.name == key), None) or Asset(key)
        return self.setdefault(key, OutletEventAccessor())

    def for_asset(self, *, name: str | None = None, uri: str | None = None) -> OutletEventAccessor:
        return self[Asset(name, uri)]

    def for_asset_alias(self, *, name: str) -> OutletEventAccessor:
        return self[AssetAlias(name)]

    def emissions(self) -> list[dict[str, Any]]:
        """The engine's `Emission`s. What is not one of the task's outlets emits nothing."""
        found: list[dict[str, Any]] = []
        for outlet in self._outlets:
            accessor = self[outlet]
            if isinstance(outlet, AssetAlias):
                found += [
                    {"asset": asset.describe(), "extra": extra, "alias": outlet.name}
                    for asset, extra in accessor.attached
                ]
            elif accessor.extra:
                found.append({"asset": outlet.describe(), "extra": accessor.extra})
        try:
            return list(json.loads(json.dumps(found, allow_nan=False)))
        except (TypeError, ValueError) as error:
            raise ValueError(f"The `extra` of an asset's event must be JSON: {error}") from None
