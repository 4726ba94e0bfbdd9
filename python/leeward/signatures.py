"""The parameters of callables, worked out once each."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import lru_cache
from typing import Any


class Parameters:
    def __init__(self, function: Callable[..., Any]) -> None:
        self.signature = inspect.signature(function)
        every = self.signature.parameters.values()
        named = [each for each in every if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
        self.positional = [each.name for each in named if each.kind != each.KEYWORD_ONLY]
        self.keywords = frozenset(each.name for each in named if each.kind != each.POSITIONAL_ONLY)
        self.required = frozenset(each.name for each in named if each.default is each.empty)
        self.takes_any = any(each.kind == each.VAR_KEYWORD for each in every)


_remembered = lru_cache(maxsize=65_536)(Parameters)


def parameters_of(function: Callable[..., Any]) -> Parameters:
    return _remembered(function) if type(function).__hash__ else Parameters(function)  # type: ignore[truthy-function]
