"""The DAGs and groups whose `with` blocks are open, and the DAGs that the current file has made."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, ClassVar

from leeward.flavor import is_library

if TYPE_CHECKING:
    from airflow.sdk.definitions.dag import DAG
    from airflow.sdk.definitions.taskgroup import TaskGroup


class DagContext:
    open: ClassVar[list[DAG]] = []
    # A dict keeps the order, and takes a DAG that is entered many times only once.
    registered: ClassVar[dict[int, DAG]] = {}
    file: ClassVar[str | None] = None

    @classmethod
    def get_current(cls) -> DAG | None:
        return cls.open[-1] if cls.open else None

    get_current_dag = get_current


class TaskGroupContext:
    open: ClassVar[list[TaskGroup]] = []

    @classmethod
    def get_current(cls, dag: DAG | None = None) -> TaskGroup | None:
        dag = dag or DagContext.get_current()
        if cls.open and (dag is None or cls.open[-1].dag is dag):
            return cls.open[-1]
        return dag.task_group if dag else None

    get_current_task_group = get_current


def caller(file: str | None) -> tuple[str, int | None]:
    """The innermost line being run in `file` or, failing that, in any code of the user's."""
    frames = []
    frame = sys._getframe(1).f_back
    while frame is not None:
        if frame.f_code.co_filename == file:
            return file, frame.f_lineno
        frames.append(frame)
        frame = frame.f_back
    own = next((frame for frame in frames if not is_library(frame.f_code.co_filename)), None)
    return (own.f_code.co_filename, own.f_lineno) if own else ("", None)
