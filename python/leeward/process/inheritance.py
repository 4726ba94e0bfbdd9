"""Decides whether the forks of a process would each be as good as a process of their own."""

from __future__ import annotations

import atexit
import gc
import os
import sys
from typing import Any

from leeward.process import tree

_SEEDABLE = (("random", "Random"), ("numpy.random", "RandomState"))
_PRIVATE = (*_SEEDABLE, ("numpy.random", "BitGenerator"), ("weakref", "finalize"))

#: The random generators that warm libraries hold.
_generators: list[Any] = []


def settle() -> None:
    """After libraries are imported. Frozen objects are not touched by a fork's collections, so stay shared."""
    _generators.extend(_new_objects(_SEEDABLE))
    gc.freeze()


def reseed() -> None:
    reseeds_itself = getattr(sys.modules.get("random"), "_inst", None)
    for generator in _generators:
        if generator is not reseeds_itself:
            generator.seed()


def has_threads() -> bool:
    # That allocator, which pyarrow brings, looks after its own thread across a fork.
    return any(name != "jemalloc_bg_thd" for name in tree.thread_names())


def exit_handlers() -> int:
    return atexit._ncallbacks()


class Baseline:
    """Taken before a DAG file is executed."""

    def __init__(self) -> None:
        self._state = self._observe()

    def is_shareable(self) -> bool:
        """False if the file made a thread, process, socket or open file, or made or used a random generator."""
        return self._observe() == self._state and not (has_threads() or tree.has_children() or _new_objects(_PRIVATE))

    @staticmethod
    def _observe() -> tuple[Any, ...]:
        return exit_handlers(), os.listdir("/dev/fd"), [_state_of(generator) for generator in _generators]


def _state_of(generator: Any) -> Any:
    if hasattr(generator, "get_state"):
        return [bytes(part) if hasattr(part, "shape") else part for part in generator.get_state()]
    return None if type(generator).__name__ == "SystemRandom" else generator.getstate()


def _new_objects(names: tuple[tuple[str, str], ...]) -> list[Any]:
    classes = tuple(getattr(sys.modules[module], name) for module, name in names if module in sys.modules)
    # `isinstance` would make a lazy proxy evaluate itself.
    return [value for value in gc.get_objects() if issubclass(type(value), classes)] if classes else []
