"""Calls functions that may yield `Metadata` for their task's assets."""

from __future__ import annotations

from collections.abc import Callable
from types import AsyncGeneratorType, CoroutineType, GeneratorType, SimpleNamespace
from typing import Any

from airflow.sdk.definitions.asset.metadata import Metadata
from leeward.log import log

_UNFINISHED = (GeneratorType, AsyncGeneratorType, CoroutineType)


def finish(result: Any, outlet_events: Callable[[], Any]) -> Any:
    """Runs a generator or a coroutine to its end. Anything else, a generator expression too, is a result already."""
    if not isinstance(result, _UNFINISHED) or result.__name__ == "<genexpr>":
        return result
    if not isinstance(result, GeneratorType):
        import asyncio

        return asyncio.run(_finish_async(result, outlet_events))
    while True:
        try:
            _record(next(result), outlet_events())
        except StopIteration as end:
            return end.value


async def _finish_async(result: Any, outlet_events: Callable[[], Any]) -> Any:
    if not isinstance(result, AsyncGeneratorType):
        return await result
    async for item in result:
        _record(item, outlet_events())
    return None


def _record(item: Any, outlet_events: Any) -> None:
    if not isinstance(item, Metadata):
        log.warning("The task yielded a %s, which is not kept", type(item).__name__)
        return
    outlet_events[item.asset].extra.update(item.extra)
    if item.alias:
        outlet_events[item.alias].add(item.asset, item.extra)


def create_executable_runner(func: Callable[..., Any], outlet_events: Any, *, logger: Any = None) -> Any:
    return SimpleNamespace(run=lambda *args, **kwargs: finish(func(*args, **kwargs), lambda: outlet_events))


def create_async_executable_runner(func: Callable[..., Any], outlet_events: Any, *, logger: Any = None) -> Any:
    return SimpleNamespace(run=lambda *args, **kwargs: _finish_async(func(*args, **kwargs), lambda: outlet_events))
