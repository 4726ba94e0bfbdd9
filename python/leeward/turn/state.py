"""What one turn knows and has done so far."""

from __future__ import annotations

import time
from typing import Any

from airflow.sdk.definitions.context import Context
from airflow.sdk.execution_time.task_runner import RuntimeTaskInstance
from leeward import control
from leeward.capture.task import reuses_process
from leeward.turn import context
from leeward.turn.dag_run import DagRun
from leeward.turn.xcoms import XComs

_NO_TASK: dict[str, Any] = {"task_id": None, "map_index": -1, "try_number": 0, "max_tries": 0, "waits": 0}


class Turn:
    """While it is entered, it is the turn that `control` and `get_current_context` speak to."""

    def __init__(self, dag: Any, launch: dict[str, Any], deadline: float | None = None) -> None:
        attempt = launch.get("task") or _NO_TASK
        task = dag.get_task(attempt["task_id"]).prepare_for_execution() if attempt["task_id"] else None
        self.dag = dag
        self.flavor: int = dag.flavor
        self.deadline = deadline
        self.waits: int = attempt["waits"]
        started = control.optional_moment(attempt.get("started_at"))
        self.try_started = started.timestamp() if started else time.time()
        self.shares_process = task is not None and reuses_process(task)
        self.steer: Any = None
        # What several names of the context share, and should be fetched only once.
        self.notes: dict[str, Any] = {}
        self.run = DagRun(launch["run"], dag, started_at=launch.get("run_started_at"))
        self.xcoms = XComs(dag, launch, attempt["task_id"], attempt["map_index"])
        self.ti = RuntimeTaskInstance.of_try(self.run, attempt, task, self.xcoms, self.try_started)
        self.context: Context = context.build(self)

    @property
    def task(self) -> Any:
        return self.ti.task

    def __enter__(self) -> Turn:
        control.current = self
        return self

    def __exit__(self, *error: Any) -> None:
        control.current = None

    def render(self) -> None:
        """Gives the turn an operator whose template fields hold this try's values."""
        task, context = self.task, self.context
        if task.is_mapped:
            arguments, data = task.expand_input.resolve(context)
            task = self.ti.task = context["task"] = task.unmap(arguments)
            task._unrendered = frozenset(data)
        # A run whose conf does not fit a task's params fails that task, whether or not it reads them.
        if self.run.conf and task._task_params:
            context.get("params")
        task.resolve_template_files()
        task.render_template_fields(context)
