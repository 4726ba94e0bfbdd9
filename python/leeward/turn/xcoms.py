"""The XComs that a turn reads and pushes."""

from __future__ import annotations

import json
from collections.abc import Collection, Mapping
from typing import Any

from airflow.exceptions import UnmappableXComTypePushed
from airflow.sdk.definitions._internal.types import NOTSET
from airflow.sdk.definitions.xcom_arg import XComArg
from leeward import host
from leeward.codec import TAG, decode, encode

XCOM_BYTES = 64 * 1024 * 1024
MAP_LENGTH = 100_000
KEY_LENGTH = 250

# Which run to read, as fields of the engine's `XcomQuery`. Empty for the turn's own.
Scope = Mapping[str, Any]


def map_keys(dag: Any) -> dict[str, set[str]]:
    """The keys that tasks and groups are mapped over, by the unmapped task that pushes them."""
    if dag._map_keys is None:
        dag._map_keys = {}
        for node in (*dag.tasks, *dag.task_group_dict.values()):
            for source in node.expand_input.sources() if node.is_mapped else ():
                for task, key in source.iter_references() if isinstance(source, XComArg) else ():
                    if not task.get_needs_expansion():
                        dag._map_keys.setdefault(task.task_id, set()).add(key)
    return dag._map_keys


class XComs:
    def __init__(self, dag: Any, launch: dict[str, Any], task_id: str | None, map_index: int) -> None:
        self._dag = dag
        self._run_id = launch["run"].get("run_id")
        self._task_id = task_id
        self._map_index = map_index
        self._inputs = {(each["task_id"], each["map_index"]): each["xcoms"] for each in launch.get("inputs", ())}
        self.mapped_over: Collection[str] = map_keys(dag).get(task_id or "", ())
        self.pushed: dict[str, Any] = {}

    def push(self, key: str, value: Any) -> None:
        if not isinstance(key, str) or not 0 < len(key) <= KEY_LENGTH:
            raise ValueError(f"An XCom's key must be a string of 1 to {KEY_LENGTH} characters, not {key!r:.300}")
        try:
            encoded = _encode_mappable(value) if key in self.mapped_over else encode(value)
        except RecursionError:
            raise ValueError(f"The XCom {key!r} contains itself, or is nested too deeply") from None
        if isinstance(encoded, (list, dict)) or (isinstance(encoded, str) and len(encoded) > XCOM_BYTES // 8):
            size = len(json.dumps(encoded, ensure_ascii=False, separators=(",", ":")).encode())
            if size > XCOM_BYTES:
                raise ValueError(f"The XCom {key!r} takes {size / 2**20:.1f} MiB, and the limit is 64 MiB")
        self.pushed[key] = encoded

    def scope(self, dag_id: str | None, run_id: str | None, include_prior_dates: bool) -> Scope:
        if dag_id in (None, self._dag.dag_id) and run_id in (None, self._run_id) and not include_prior_dates:
            return {}
        return {"dag_id": dag_id, "run_id": run_id, "include_prior_dates": bool(include_prior_dates)}

    def one(self, task_id: str, key: str | None, map_index: int, scope: Scope | None = None) -> Any:
        """`NOTSET` if there is none."""
        rows = self.rows(task_id, key, map_index, scope)
        return decode(rows[-1]["value"]) if rows else NOTSET

    def all_of(self, task_id: str, key: str | None, scope: Scope | None = None) -> list[Any]:
        """The values of all the task's instances, by map index."""
        task = self._dag.task_dict.get(task_id)
        is_single = not scope and task is not None and not task.get_needs_expansion()
        rows = self.rows(task_id, key, -1 if is_single else None, scope)
        return [decode(row["value"]) for row in sorted(rows, key=lambda row: row["map_index"])]

    def rows(self, task_id: str | None, key: str | None, map_index: int | None, scope: Scope | None) -> list[Any]:
        """Oldest first, and still encoded. `None` matches all."""
        own = []
        in_this_run = not scope or not self.scope(scope["dag_id"], scope["run_id"], False)
        if in_this_run and task_id in (None, self._task_id) and map_index in (None, self._map_index):
            place = {"task_id": self._task_id, "map_index": self._map_index}
            own = [{**place, "key": name, "value": self.pushed[name]} for name in self.pushed if key in (None, name)]
            if own and None not in (task_id, key, map_index):
                return own
        if not scope and key is not None:
            stored = self._carried(task_id, key, map_index)
            if stored is None:
                return []
            if "inline" in stored:
                return [{"task_id": task_id, "map_index": map_index, "key": key, "value": stored["inline"]}]
        query = {"task_id": task_id, "key": key, "map_index": map_index, **(scope or {})}
        replaced = {(row["task_id"], row["map_index"], row["key"]) for row in own}
        found = host.call("xcoms", query=query)
        return [row for row in found if (row["task_id"], row["map_index"], row["key"]) not in replaced] + own

    def _carried(self, task_id: str | None, key: str, map_index: int | None) -> dict[str, Any] | None:
        """How the launch holds an XCom. `None` if it shows that there is none, and empty if it does not say."""
        xcoms = self._inputs.get((task_id, map_index))
        if xcoms is None:
            return {}
        return next(({**xcom["value"], "length": xcom.get("length")} for xcom in xcoms if xcom["key"] == key), None)

    def map_length(self, task_id: str, key: str) -> int:
        length = (self._carried(task_id, key, -1) or {}).get("length")
        return int(host.call("map_length", task_id=task_id, key=key) if length is None else length)

    def map_item(self, task_id: str, key: str, position: int, of_instances: bool) -> Any:
        whole = (self._carried(task_id, key, -1) or {}).get("inline")
        if whole is not None and not of_instances:
            return (
                decode(whole[position]) if isinstance(whole, list) else tuple(decode(list([*whole.items()][position])))
            )
        item = decode(host.call("map_item", task_id=task_id, key=key, position=position))
        could_be_entry = not of_instances and isinstance(item, list) and len(item) == 2 and isinstance(item[0], str)
        return tuple(item) if could_be_entry and host.call("map_is_dict", task_id=task_id, key=key) else item


def _encode_mappable(value: Any) -> Any:
    """The engine counts and indexes this value, so it is stored as a plain list or dict."""
    if isinstance(value, (str, bytes)) or not isinstance(value, Collection):
        raise UnmappableXComTypePushed(f"Other tasks map over this XCom, so it cannot be a {type(value).__name__}")
    if len(value) > MAP_LENGTH:
        raise ValueError(f"Other tasks map over these {len(value):,} items, and the limit is {MAP_LENGTH:,}")
    if not isinstance(value, Mapping):
        return encode(list(value))
    encoded = encode(dict(value))
    return encode(list(value.items())) if TAG in encoded else encoded
