"""The names that only a YAML DAG's templates have. The engine answers them, as it does for a native task."""

from __future__ import annotations

from typing import Any

from leeward import host
from leeward.codec import decode


class _Outputs:
    """Jinja looks for an item where there is no attribute, so this also serves `outputs.name`."""

    __iter__ = None

    def __getitem__(self, task_id: str) -> Any:
        return decode(host.call("output", task_id=task_id))


def _callback_url(task_id: str, map_index: int = -1) -> Any:
    return host.call("callback", function="callback_url", task_id=task_id, map_index=map_index)


def _callback_token(task_id: str, map_index: int = -1) -> Any:
    return host.call("callback", function="callback_token", task_id=task_id, map_index=map_index)


NAMES = {"outputs": _Outputs(), "callback_url": _callback_url, "callback_token": _callback_token}
