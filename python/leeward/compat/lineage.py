"""Hooks report what they read and write to a collector. As in Airflow with no lineage reader, it keeps nothing."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple


class AssetLineageInfo(NamedTuple):
    asset: Any
    times: int
    context: Any


class HookLineage:
    inputs: Sequence[AssetLineageInfo] = ()
    outputs: Sequence[AssetLineageInfo] = ()
    extra: Sequence[Any] = ()


class HookLineageReader:
    def retrieve_hook_lineage(self) -> HookLineage:
        return HookLineage()


class HookLineageCollector:
    has_collected = False
    collected_assets = HookLineage()
    # The common-compat provider patches a collector that lacks this.
    _extra = None

    def add_input_asset(self, *args: Any, **kwargs: Any) -> None:
        pass

    add_output_asset = add_input_dataset = add_output_dataset = add_extra = create_asset = add_input_asset


NoOpCollector = get_hook_lineage_collector = HookLineageCollector
