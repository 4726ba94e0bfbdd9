"""Labels on edges, and the functions that draw many edges at once."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from airflow.exceptions import AirflowException
from airflow.sdk.definitions._internal.mixins import DependencyMixin, parts_of


class EdgeModifier(DependencyMixin):
    """Stands in the middle of edges: whatever comes before it is joined to whatever comes after."""

    def __init__(self, label: str | None = None) -> None:
        self.label = label
        self._before: list[DependencyMixin] = []
        self._after: list[DependencyMixin] = []

    def set_downstream(self, task_or_task_list: Any, edge_modifier: EdgeModifier | None = None) -> None:
        for other in parts_of(task_or_task_list):
            self._precede(other, None)

    def set_upstream(self, task_or_task_list: Any, edge_modifier: EdgeModifier | None = None) -> None:
        for other in parts_of(task_or_task_list):
            self._follow(other, None)

    def _follow(self, upstream: DependencyMixin, label: EdgeModifier | None) -> None:
        self._before.append(upstream)
        upstream.set_downstream(self._after, self)

    def _precede(self, downstream: DependencyMixin, label: EdgeModifier | None) -> None:
        self._after.append(downstream)
        downstream.set_upstream(self._before, self)


def Label(label: str) -> EdgeModifier:
    return EdgeModifier(label)


def chain(*tasks: Any) -> None:
    """Joins each argument to the next. Two lists in a row are joined item by item."""
    for before, after in zip(tasks, tasks[1:]):
        if isinstance(before, DependencyMixin) or isinstance(after, DependencyMixin):
            cross_downstream(before, after)
            continue
        ups, downs = parts_of(before), parts_of(after)
        if len(ups) != len(downs):
            raise AirflowException(f"chain() cannot pair a list of {len(ups)} with a list of {len(downs)}")
        for up, down in zip(ups, downs):
            up.set_downstream(down)


def cross_downstream(from_tasks: Sequence[Any], to_tasks: Sequence[Any]) -> None:
    targets = parts_of(to_tasks)
    for task in parts_of(from_tasks):
        task.set_downstream(targets)


def chain_linear(*elements: Any) -> None:
    """Joins everything in each argument to everything in the next."""
    for before, after in zip(elements, elements[1:]):
        cross_downstream(before, after)
