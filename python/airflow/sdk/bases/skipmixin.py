"""Lets an operator skip tasks that follow it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from airflow.exceptions import AirflowException
from airflow.utils.log.logging_mixin import LoggingMixin
from leeward import control

XCOM_SKIPMIXIN_KEY = "skipmixin_key"
XCOM_SKIPMIXIN_SKIPPED = "skipped"
XCOM_SKIPMIXIN_FOLLOWED = "followed"


class SkipMixin(LoggingMixin):
    def skip(self, *args: Any, tasks: Iterable[Any] | None = None, **_: Any) -> None:
        """Takes Airflow 3's `(ti, tasks)` or Airflow 2's `(dag_run, execution_date, tasks)`."""
        if tasks is None:
            tasks = args[1] if len(args) == 2 else args[2]
        task_ids = [task.task_id for task in tasks]
        if task_ids:
            self.log.info("Skipping %s", ", ".join(task_ids))
            control.steer({"skip": task_ids})

    def skip_all_except(self, ti: Any, branch_task_ids: str | Iterable[str] | None) -> None:
        chosen: Any = [] if branch_task_ids is None else branch_task_ids
        chosen = list(chosen) if isinstance(chosen, Iterable) and not isinstance(chosen, str) else [chosen]
        dag = ti.task.dag
        for name in chosen:
            if not isinstance(name, str):
                raise AirflowException(f"A branch must give ids of tasks or groups, or None, but gave {name!r}")
            if name not in dag.task_dict and name not in dag._groups:
                raise AirflowException(f"The branch chose {name!r}, but the DAG has no such task or group")
        self.log.info("Following %s", ", ".join(chosen) or "no branch")
        control.steer({"follow": chosen})
