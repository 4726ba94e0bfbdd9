"""`with` blocks that put their tasks between setups and teardowns."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

if TYPE_CHECKING:
    from airflow.sdk.definitions._internal.abstractoperator import AbstractOperator

    Tasks = Sequence[AbstractOperator]


class SetupTeardownContext:
    open: ClassVar[list[SetupTeardownContext]] = []

    def __init__(self, tasks: Tasks) -> None:
        if all(task.is_teardown for task in tasks):
            self.setups, self.teardowns = _nearest(tasks, upstream=True), tasks
        elif all(task.is_setup for task in tasks):
            self.setups, self.teardowns = tasks, _nearest(tasks, upstream=False)
        else:
            raise ValueError("`with` on tasks needs them to be all setups or all teardowns")
        self.work: list[AbstractOperator] = []
        self.inner: list[SetupTeardownContext] = []

    def add_task(self, task: Any) -> None:
        self.work.extend(task.leaves)

    def __enter__(self) -> SetupTeardownContext:
        self.open.append(self)
        return self

    def __exit__(self, *error: Any) -> None:
        self.open.pop()
        if self.open:
            self.open[-1].inner.append(self)
        work = [task for task in self.work if not task.is_setup and not task.is_teardown]
        first = [task for task in work if not task.upstream_task_ids] or work[:1]
        last = [task for task in work if not task.downstream_task_ids] or work[-1:]
        for block in self.inner:
            first.extend(block.setups)
            last.extend(block.teardowns)
        for setup in self.setups:
            setup.set_downstream(first)
        for teardown in self.teardowns:
            teardown.set_upstream(last)


def _nearest(tasks: Tasks, upstream: bool) -> Tasks:
    """The setups of teardowns, or the teardowns of setups."""
    seen = {task.task_id for task in tasks}
    while tasks:
        ring = {other.task_id: other for task in tasks for other in task.get_direct_relatives(upstream)}
        tasks = [task for task_id, task in ring.items() if task_id not in seen]
        seen.update(ring)
        found = [task for task in tasks if (task.is_setup if upstream else task.is_teardown)]
        if found:
            return found
    return []
