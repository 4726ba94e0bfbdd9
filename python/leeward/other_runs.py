"""Starting and watching the runs of other DAGs."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from leeward import control, host


class Definition(NamedTuple):
    """The latest version of a DAG, in the engine's model."""

    model: dict[str, Any]
    is_paused: bool

    def task_ids(self) -> list[str]:
        return [task["task_id"] for task in self.model["tasks"]]

    def tasks_in(self, group_id: str) -> list[str] | None:
        """At any depth. `None` if there is no such group."""
        inside: set[str] = set()
        for group in self.model["groups"]:
            if group["group_id"] == group_id or group.get("parent") in inside:
                inside.add(group["group_id"])
        return [task["task_id"] for task in self.model["tasks"] if task.get("group") in inside] if inside else None


def definition(dag_id: str) -> Definition | None:
    found = host.call("dag", dag_id=dag_id)
    return found and Definition(*found)


def trigger(
    dag_id: str,
    *,
    run_id: str | None,
    logical_date: datetime | None,
    run_after: datetime | None = None,
    conf: dict[str, Any] | None = None,
    note: str | None = None,
    reset: bool = False,
) -> tuple[str, bool]:
    """Gives the run's id, and whether this call started it."""
    request = {
        "dag_id": dag_id,
        "run_id": run_id,
        "logical_date": logical_date and control.stamp(logical_date),
        "run_after": run_after and control.stamp(run_after),
        "conf": conf,
        "note": note,
        "reset": reset,
    }
    [(outcome, run)] = host.call("trigger", request=request).items()
    return run, outcome == "started"


def on_date(logical_date: datetime) -> dict[str, str]:
    """Selects a run, as `{"id": run_id}` does."""
    return {"logical_date": control.stamp(logical_date)}


def find(dag_id: str, selector: dict[str, str]) -> dict[str, Any] | None:
    """The summary of a run."""
    date = selector.get("logical_date")
    query = {"dag_id": dag_id, "run_id": selector.get("id"), "logical_from": date, "logical_to": date, "limit": 1}
    return next(iter(host.call("runs", query=query)), None)


class Watch(NamedTuple):
    """The states to look for in a run, or in some of its tasks."""

    dag_id: str
    allowed: Collection[str]
    failed: Collection[str] = ()
    skipped: Collection[str] = ()
    tasks: Sequence[str] = ()
    group: str | None = None

    def until(self, selector: dict[str, str]) -> dict[str, Any]:
        """The engine's wait for a verdict on the selected run."""
        return {"seen": {**self._asdict(), "run": selector}}

    def verdict(self, run: dict[str, Any] | None) -> str | None:
        """`allowed`, `failed` or `skipped`, as things stand; `None` if it is too early to say."""
        states = self._states(run) if run else set()
        if states.intersection(self.failed):
            return "failed"
        if states.intersection(self.skipped):
            return "skipped"
        return "allowed" if states and states.issubset(self.allowed) else None

    def _states(self, run: dict[str, Any]) -> set[str]:
        if not self.tasks and self.group is None:
            return {run["state"]}
        wanted = set(self.tasks)
        if self.group is not None:
            dag = definition(self.dag_id)
            wanted.update((dag and dag.tasks_in(self.group)) or ())
        instances = host.call("instances", dag_id=self.dag_id, run_id=run["info"]["run_id"])
        states = {instance["state"] for instance in instances if instance["task_id"] in wanted}
        absent = wanted.difference(instance["task_id"] for instance in instances)
        return states | {"absent"} if absent else states
