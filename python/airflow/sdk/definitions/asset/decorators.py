"""`@asset`: an asset, and a DAG of one task that updates it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from airflow.sdk.bases.decorator import _TaskDecorator, determine_kwargs
from airflow.sdk.definitions.asset import Asset, AssetAll
from airflow.sdk.definitions.context import KNOWN_CONTEXT_KEYS, get_current_context
from airflow.sdk.definitions.dag import DAG
from airflow.sdk.definitions.decorators import task
from leeward.signatures import parameters_of


def _define(function: Any, outlets: list[Asset], dag_id: str, settings: dict[str, Any]) -> None:
    """The function's parameters are `self`, `context`, names from the context, and the names of its inlets."""
    decorated = function if isinstance(function, _TaskDecorator) else None
    function = decorated.function if decorated else function
    required = parameters_of(function).required - KNOWN_CONTEXT_KEYS - {"self", "context"}
    inlets = {name: _known_asset(function, name) for name in sorted(required)}
    hooks = {f"on_{name}_callback": hook for name, hook in settings.pop("hooks", {}).items()}

    def update() -> Any:
        context = get_current_context()
        available = context.copy()
        available.update(inlets, self=outlets[0], context=context)
        return function(**determine_kwargs(function, (), available))

    def update_and_yield() -> Any:
        return (yield from update())

    with DAG(dag_id, **{"description": function.__doc__, **hooks, **settings}):
        links = {"inlets": list(inlets.values()), "outlets": outlets}
        if decorated:
            decorated.override(**links)(**inlets)
        else:
            from inspect import isgeneratorfunction

            task(update_and_yield if isgeneratorfunction(function) else update, task_id=function.__name__, **links)()


def _known_asset(function: Any, name: str) -> Asset:
    found = function.__globals__.get(name)
    return found if isinstance(found, Asset) else Asset(name)


class asset:
    def __init__(
        self,
        *,
        schedule: Any,
        name: str | None = None,
        uri: str | None = None,
        group: str | None = None,
        extra: dict[str, Any] | None = None,
        watchers: list[Any] | None = None,
        dag_id: str | None = None,
        **settings: Any,
    ) -> None:
        self._name, self._uri, self._dag_id = name, uri, dag_id
        self._details: dict[str, Any] = {"group": group, "extra": extra, "watchers": watchers}
        self._settings = {"schedule": schedule, **settings}

    def __call__(self, function: Callable[..., Any]) -> Asset:
        name = self._name or function.__name__
        made = Asset(name, self._uri or name, **self._details)
        _define(function, [made], self._dag_id or name, dict(self._settings))
        return made

    @staticmethod
    def multi(*, schedule: Any, outlets: list[Asset], dag_id: str | None = None, **settings: Any) -> Any:
        def decorate(function: Callable[..., Any]) -> AssetAll:
            _define(function, list(outlets), dag_id or function.__name__, {"schedule": schedule, **settings})
            return AssetAll(*outlets)

        return decorate
