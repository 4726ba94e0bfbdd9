"""The callbacks of deadline alerts."""

from __future__ import annotations

from typing import Any

from leeward.lazy import import_name
from leeward.signatures import parameters_of


class Callback:
    """A function, a notifier class, or the dotted path of either, with its arguments."""

    def __init__(self, callback_callable: Any, kwargs: dict[str, Any] | None = None, executor: Any = None) -> None:
        if not callable(callback_callable) and not isinstance(callback_callable, str):
            raise TypeError(f"A callback must be a function or a dotted path, not {callback_callable!r}")
        self.target = callback_callable
        self.kwargs = kwargs or {}

    def __call__(self, context: Any) -> Any:
        target = import_name(self.target) if isinstance(self.target, str) else self.target
        if isinstance(target, type):
            return target(**self.kwargs)(context)
        parameters = parameters_of(target)
        wants_context = parameters.takes_any or "context" in parameters.keywords
        return target(**self.kwargs, **({"context": context} if wants_context else {}))


class AsyncCallback(Callback):
    """Its function is a coroutine."""


class SyncCallback(Callback):
    """Its function is an ordinary one."""
