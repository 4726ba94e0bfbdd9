"""Triggers on the runs of other DAGs, for operators of the user's own."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Collection, Iterable
from datetime import datetime
from typing import Any

from airflow.triggers.base import BaseTrigger, TriggerEvent
from leeward import other_runs


def _selectors(run_ids: list[str] | None, dates: list[datetime] | None) -> list[dict[str, str]]:
    return [{"id": run_id} for run_id in run_ids] if run_ids else [other_runs.on_date(date) for date in dates or ()]


def _values(states: Iterable[Any] | None) -> list[str]:
    return [getattr(state, "value", state) for state in states or ()]


class WorkflowTrigger(BaseTrigger):
    """Fires with a `status` of `success`, `failed` or `skipped`."""

    def __init__(
        self,
        external_dag_id: str,
        run_ids: list[str] | None = None,
        execution_dates: list[datetime] | None = None,
        logical_dates: list[datetime] | None = None,
        external_task_ids: Collection[str] | None = None,
        external_task_group_id: str | None = None,
        failed_states: Iterable[str] | None = None,
        skipped_states: Iterable[str] | None = None,
        allowed_states: Iterable[str] | None = None,
        poke_interval: float = 2.0,
        soft_fail: bool = False,
    ) -> None:
        super().__init__()
        self._arguments: dict[str, Any] = {
            "external_dag_id": external_dag_id,
            "run_ids": run_ids,
            "logical_dates": logical_dates or execution_dates,
            "external_task_ids": list(external_task_ids or ()),
            "external_task_group_id": external_task_group_id,
            "failed_states": _values(failed_states),
            "skipped_states": _values(skipped_states),
            "allowed_states": _values(allowed_states) or ["success"],
            "poke_interval": poke_interval,
        }

    def serialize(self) -> tuple[str, dict[str, Any]]:
        return f"{__name__}.WorkflowTrigger", self._arguments

    async def run(self) -> AsyncIterator[TriggerEvent]:
        given = self._arguments
        watch = other_runs.Watch(
            given["external_dag_id"],
            given["allowed_states"],
            given["failed_states"],
            given["skipped_states"],
            given["external_task_ids"],
            given["external_task_group_id"],
        )
        selectors = _selectors(given["run_ids"], given["logical_dates"])
        while True:
            verdicts = {watch.verdict(other_runs.find(watch.dag_id, selector)) for selector in selectors}
            status = next((status for status in ("failed", "skipped") if status in verdicts), None)
            if status or None not in verdicts:
                yield TriggerEvent({"status": status or "success"})
                return
            await asyncio.sleep(given["poke_interval"])


class DagStateTrigger(BaseTrigger):
    """Fires when all the runs are in one of `states`."""

    def __init__(
        self,
        dag_id: str,
        states: Iterable[str],
        run_ids: list[str] | None = None,
        execution_dates: list[datetime] | None = None,
        poll_interval: float = 5.0,
    ) -> None:
        super().__init__()
        self.dag_id = dag_id
        self.states = _values(states)
        self.run_ids = run_ids
        self.execution_dates = execution_dates
        self.poll_interval = poll_interval

    def serialize(self) -> tuple[str, dict[str, Any]]:
        names = ("dag_id", "states", "run_ids", "execution_dates", "poll_interval")
        return f"{__name__}.DagStateTrigger", {name: getattr(self, name) for name in names}

    async def run(self) -> AsyncIterator[TriggerEvent]:
        path, arguments = self.serialize()
        while True:
            runs = [other_runs.find(self.dag_id, each) for each in _selectors(self.run_ids, self.execution_dates)]
            states = {run["info"]["run_id"]: run["state"] for run in runs if run and run["state"] in self.states}
            if len(states) == len(runs):
                yield TriggerEvent((path, {**arguments, **states}))
                return
            await asyncio.sleep(self.poll_interval)
