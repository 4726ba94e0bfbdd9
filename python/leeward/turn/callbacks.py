"""Callbacks and alert emails. One that fails is logged, and changes no state."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

from airflow.exceptions import AirflowException
from airflow.sdk.bases.operator import as_list
from airflow.sdk.execution_time.callback_runner import finish
from airflow.sdk.timezone import utcnow
from airflow.utils.state import DagRunState, TaskInstanceState
from leeward.capture.task import sends_email
from leeward.turn.errors import log_error
from leeward.turn.state import Turn

_EVENTS = {"success": "success", "failed": "failure", "up_for_retry": "retry", "skipped": "skipped"}


def call_each(callbacks: Any, *arguments: Any) -> None:
    for callback in as_list(callbacks):
        try:
            finish(callback(*arguments), lambda: arguments[0]["outlet_events"])
        except (Exception, SystemExit) as error:
            log_error(f"The callback {getattr(callback, '__name__', type(callback).__name__)} failed", error)


def run_after(turn: Turn, outcome: Any, error: BaseException | None) -> None:
    """For a try that has ended in this process."""
    if isinstance(outcome, dict):
        outcome = "up_for_retry" if outcome["failed"]["retry"] and turn.ti.is_eligible_to_retry() else "failed"
    _of_task(turn, outcome, error)


def _of_task(turn: Turn, state: str, error: BaseException | None) -> None:
    event = _EVENTS.get(state, "failure")
    turn.ti.state, turn.ti.end_date = TaskInstanceState(state), utcnow()
    if error is not None:
        turn.context["exception"] = error
    call_each(getattr(turn.task, f"on_{event}_callback"), turn.context)
    if sends_email(turn.task, event):
        from leeward.turn import emails

        call_each(emails.task_alert, turn.context)


def run_turn(turn: Turn, callback: dict[str, Any]) -> str:
    """For the engine's `Callback`."""
    ((kind, detail),) = callback.items()
    if kind == "task":
        # The operator's own callbacks may read its rendered fields, but must run even if rendering is what failed.
        call_each(lambda _: turn.render(), turn.context)
        _of_task(turn, detail["state"], AirflowException(detail["reason"]) if detail.get("reason") else None)
    elif kind == "dag":
        _of_dag(turn, detail["succeeded"], detail["reason"])
    elif kind == "sla_miss":
        _of_sla_miss(turn, detail["tasks"])
    else:
        _of_deadline(turn, detail["index"], detail["at"])
    return "success"


def _of_dag(turn: Turn, succeeded: bool, reason: str) -> None:
    turn.run.state = DagRunState.SUCCESS if succeeded else DagRunState.FAILED
    turn.run._summary["ended_at"] = utcnow().isoformat()
    turn.context["reason"] = reason
    if turn.task is not None:
        latest = turn.run.get_task_instance(turn.ti.task_id, map_index=turn.ti.map_index)
        if latest is not None:
            turn.ti.state, turn.ti.start_date, turn.ti.end_date = latest.state, latest.start_date, latest.end_date
    call_each(turn.dag.on_success_callback if succeeded else turn.dag.on_failure_callback, turn.context)


def _of_sla_miss(turn: Turn, task_ids: list[str]) -> None:
    from leeward.turn import emails

    dag, run = turn.dag, turn.run
    common = {"dag_id": dag.dag_id, "execution_date": run.logical_date, "timestamp": utcnow()}
    misses = [SimpleNamespace(task_id=task_id, **common) for task_id in task_ids]
    late = [dag.get_task(task_id) for task_id in task_ids]
    in_the_way = set(task_ids).union(*(task.get_flat_relative_ids(upstream=True) for task in late))
    blocking = [ti for ti in run.get_task_instances() if ti.task_id in in_the_way and ti.state != "success"]
    missed, blocked_by = ("\n".join(f"{each.task_id} on {run.run_id}" for each in some) for some in (misses, blocking))
    call_each(dag.sla_miss_callback, dag, missed, blocked_by, misses, blocking)
    call_each(emails.sla_alert, run, late)


def _of_deadline(turn: Turn, index: int, at: str) -> None:
    alert, run = as_list(turn.dag.deadline)[index], turn.run
    # Airflow gives these callbacks the run as its REST API shows it, which has `dag_run_id`.
    run.dag_run_id = run.run_id  # type: ignore[attr-defined]
    turn.context["deadline"] = {"id": index, "name": alert.name, "deadline_time": at}
    call_each(alert.callback, turn.context)
