"""JSON forms of values that are only shown, such as rendered fields and the defaults of params."""

from __future__ import annotations

import re
from datetime import date, time
from enum import Enum
from math import inf, isfinite
from typing import Any

_CUT = "... (cut short)"
_ADDRESS = re.compile(r" at 0x[0-9a-f]+")


def display(value: Any, limit: float = inf) -> Any:
    """Stops after about `limit` characters, so that showing a huge value costs little."""
    room = limit

    def show(item: Any, depth: int) -> Any:
        nonlocal room
        room -= 4
        if isinstance(item, Enum):
            item = item.value
        if item is None or isinstance(item, bool):
            return item
        if isinstance(item, int) and item.bit_length() < 64:
            return int(item)
        if isinstance(item, float) and isfinite(item):
            return float(item)
        if isinstance(item, (dict, list, tuple, set, frozenset)) and depth > 32:
            return _CUT
        if isinstance(item, dict):
            entries: dict[str, Any] = {}
            for key, inner in item.items():
                if room < 0:
                    return {**entries, _CUT: None}
                entries[_as_text(key)] = show(inner, depth + 1)
            return entries
        if isinstance(item, (list, tuple, set, frozenset)):
            items: list[Any] = []
            for inner in sorted(item, key=str) if isinstance(item, (set, frozenset)) else item:
                if room < 0:
                    return [*items, _CUT]
                items.append(show(inner, depth + 1))
            return items
        text = _as_text(item)
        room -= len(text)
        # Half of a secret would escape masking, so a text is cut only between lines or, failing that, words.
        if len(text) <= limit:
            return text
        start = text[: int(limit)]
        return start.rpartition("\n" if "\n" in start else " ")[0] + _CUT

    return show(value, 0)


def _as_text(value: Any) -> str:
    if isinstance(value, (date, time)):
        return value.isoformat()
    kind: Any = type(value)
    if hasattr(kind, "__display__"):
        return str(value.__display__())
    # An address in the text would make every load of a DAG look like a new version.
    text = _ADDRESS.sub("", str(value)) if kind is not str else value
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()
