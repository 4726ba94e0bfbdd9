"""The context's `task_state_store`: values that one task instance keeps from try to try."""

from __future__ import annotations

import json
import time
from datetime import timedelta
from typing import Any

from leeward import host

NEVER_EXPIRE = timedelta.max


class TaskStateStoreAccessor:
    """Kept in one Variable, since an instance has one writer at a time and a Variable is durable at once."""

    def __init__(self, ti: Any) -> None:
        self._ti = ti

    @property
    def _variable(self) -> str:
        from hashlib import sha256

        ti = self._ti
        instance = repr((ti.dag_run._info.get("key"), ti.task_id, ti.map_index))
        return f"task_state.{sha256(instance.encode()).hexdigest()[:32]}"

    def _read(self) -> dict[str, Any]:
        entries = json.loads(host.call("variable", key=self._variable) or "{}")
        return {key: entry for key, entry in entries.items() if entry["until"] is None or entry["until"] > time.time()}

    def _write(self, entries: dict[str, Any]) -> None:
        if entries:
            text = json.dumps(entries, allow_nan=False)
            host.call("set_variable", key=self._variable, value=text, description=f"State of {self._ti!r}")
        elif host.call("variable", key=self._variable) is not None:
            host.call("delete_variable", key=self._variable)

    def get(self, key: str, default: Any = None) -> Any:
        return self._read().get(key, {"value": default})["value"]

    def set(self, key: str, value: Any, *, retention: timedelta | None = None) -> None:
        until = None if retention is None or retention == NEVER_EXPIRE else time.time() + retention.total_seconds()
        self._write({**self._read(), key: {"value": value, "until": until}})

    def delete(self, key: str) -> None:
        self._write({name: entry for name, entry in self._read().items() if name != key})

    def clear(self) -> None:
        self._write({})

    async def aget(self, key: str, default: Any = None) -> Any:
        return self.get(key, default)

    async def aset(self, key: str, value: Any, *, retention: timedelta | None = None) -> None:
        self.set(key, value, retention=retention)

    async def adelete(self, key: str) -> None:
        self.delete(key)

    async def aclear(self) -> None:
        self.clear()
