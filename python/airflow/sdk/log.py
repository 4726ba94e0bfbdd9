"""Keeps secrets out of logs. The engine knows which names are secret, and does the hiding."""

from __future__ import annotations

import json
from typing import Any

from leeward import host


def _as_json(value: Any) -> Any:
    return json.loads(json.dumps(value, default=str, skipkeys=True), parse_constant=str)


def mask_secret(secret: Any, name: str | None = None) -> None:
    """Hides a text from now on. With a name, or within a dict, only if the name is that of a secret."""
    if not secret or host.channel is None:
        return
    if name or isinstance(secret, dict):
        host.call("mask_named", name=name or "", value=_as_json(secret))
    elif isinstance(secret, str):
        host.mask(secret)
    elif isinstance(secret, (list, tuple, set)):
        for item in secret:
            mask_secret(item)


async def amask_secret(secret: Any, name: str | None = None) -> None:
    mask_secret(secret, name)


def redact(value: Any, name: str | None = None, max_depth: int | None = None, **_: Any) -> Any:
    """The value as plain JSON, with its secrets hidden."""
    return value if host.channel is None else host.call("redact", name=name or "", value=_as_json(value))
