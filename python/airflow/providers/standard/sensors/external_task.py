"""Waits for a run, or for tasks, of another DAG."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from datetime import datetime, timedelta, timezone
from typing import TYPE_CHECKING, Any

from airflow.exceptions import AirflowSkipException
from airflow.providers.standard import exceptions
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.providers.standard.utils.arguments import is_deferrable, renamed
from airflow.providers.standard.utils.waiting import can_leave_process, now, run_date, time_out
from airflow.sdk.bases.decorator import determine_kwargs
from airflow.sdk.bases.sensor import BaseSensorOperator
from leeward import control, other_runs

if TYPE_CHECKING:
    from airflow.sdk import Context

_RUN_STATES = {"queued", "running", "success", "failed"}
_TASK_STATES = _RUN_STATES | {
    *("none", "scheduled", "up_for_retry", "up_for_reschedule", "deferred", "upstream_failed", "skipped")
}
# Airflow's states that no task has here. Naming one is harmless.
_UNUSED_STATES = {"removed", "restarting", "shutdown", "awaiting_input"}


def _names(states: Iterable[Any] | None) -> list[str]:
    return ["none" if state is None else getattr(state, "value", state) for state in states or ()]


class ExternalTaskSensor(BaseSensorOperator):
    """The engine wakes it when the other run changes, whatever its `mode`."""

    template_fields: Sequence[str] = (
        "external_dag_id",
        "external_task_id",
        "external_task_ids",
        "external_task_group_id",
    )
    ui_color = "#4db7db"

    def __init__(
        self,
        *,
        external_dag_id: str,
        external_task_id: str | None = None,
        external_task_ids: Collection[str] | None = None,
        external_task_group_id: str | None = None,
        allowed_states: Iterable[str] | None = None,
        skipped_states: Iterable[str] | None = None,
        failed_states: Iterable[str] | None = None,
        execution_delta: timedelta | None = None,
        execution_date_fn: Callable[..., Any] | None = None,
        check_existence: bool = False,
        poll_interval: float | None = None,
        deferrable: bool | None = None,
        **kwargs: Any,
    ) -> None:
        if poll_interval is not None:
            kwargs.setdefault("poke_interval", poll_interval)
        super().__init__(**kwargs)
        if sum(map(bool, (external_task_id, external_task_ids, external_task_group_id))) > 1:
            raise ValueError("Give only one of external_task_id, external_task_ids and external_task_group_id.")
        if execution_delta is not None and execution_date_fn is not None:
            raise ValueError("Give only one of execution_delta and execution_date_fn.")
        self.external_dag_id = external_dag_id
        self.external_task_id = external_task_id
        self.external_task_ids = [external_task_id] if external_task_id else external_task_ids or None
        self.external_task_group_id = external_task_group_id
        self.allowed_states = _names(allowed_states) or ["success"]
        self.skipped_states = _names(skipped_states)
        self.failed_states = _names(failed_states)
        self.execution_delta = execution_delta
        self.execution_date_fn = execution_date_fn
        self.check_existence = check_existence
        self.deferrable = is_deferrable(deferrable)

        states = [*self.allowed_states, *self.skipped_states, *self.failed_states]
        if len(set(states)) < len(states):
            raise exceptions.DuplicateStateError("A state is named twice in allowed, skipped and failed_states.")
        of_tasks = self.external_task_ids or external_task_group_id
        unknown = set(states) - (_TASK_STATES | _UNUSED_STATES if of_tasks else _RUN_STATES)
        if unknown:
            raise ValueError(f"A {'task' if of_tasks else 'run'} has no such state: {', '.join(sorted(unknown))}.")

    def poke(self, context: Context) -> bool:
        return not self._pending(context)

    def execute(self, context: Context) -> Any:
        if not (self.deferrable or can_leave_process(self, context, "execute", "poke")):
            return super().execute(context)
        return self.execute_complete(context, None, now().timestamp() + self.timeout)

    def execute_complete(self, context: Context, event: Any, give_up_at: float, is_only_date: bool = False) -> None:
        try:
            verdict = event["seen"] if isinstance(event, dict) else None
            self._raise_for(verdict)
            pending = [] if verdict == "allowed" and is_only_date else self._pending(context)
        except Exception as error:
            if self.never_fail:
                raise AirflowSkipException(str(error)) from error
            raise
        if not pending:
            return
        if now().timestamp() >= give_up_at:
            time_out(self)
        wake_at = give_up_at
        if self.execution_date_fn is not None:
            # The function may name other dates later, and the engine watches one run at a time.
            wake_at = min(wake_at, now().timestamp() + self.poke_interval)
        self.log.info("Waiting for %s on %s.", self._subject(), pending[0].isoformat())
        raise control.Wait(
            self._watch().until(other_runs.on_date(pending[0])),
            "execute_complete",
            kwargs={"give_up_at": give_up_at, "is_only_date": len(pending) == 1},
            timeout_at=datetime.fromtimestamp(wake_at, timezone.utc),
        )

    def _pending(self, context: Context) -> list[datetime]:
        """The logical dates that are still to be waited for."""
        if self.check_existence:
            self._check_for_existence()
        watch, pending = self._watch(), []
        for date in self._get_dttm_filter(context):
            verdict = watch.verdict(other_runs.find(self.external_dag_id, other_runs.on_date(date)))
            self._raise_for(verdict)
            if verdict is None:
                pending.append(date)
        return pending

    def _get_dttm_filter(self, context: Context) -> list[datetime]:
        date = run_date(context)
        if self.execution_date_fn is None:
            return [date - (self.execution_delta or timedelta())]
        offered = {key: context[key] for key in context if key not in ("execution_date", "logical_date")}
        wanted = determine_kwargs(self.execution_date_fn, [date], {**offered, "context": context})
        answer = self.execution_date_fn(date, **wanted)
        dates = answer if isinstance(answer, list) else [answer]
        if not all(isinstance(each, datetime) for each in dates):
            raise TypeError(f"execution_date_fn must return a datetime or a list of them, not {answer!r}.")
        return dates

    def _watch(self) -> other_runs.Watch:
        allowed, failed, skipped = (
            sorted(_TASK_STATES.intersection(states))
            for states in (self.allowed_states, self.failed_states, self.skipped_states)
        )
        tasks = list(self.external_task_ids or ())
        return other_runs.Watch(self.external_dag_id, allowed, failed, skipped, tasks, self.external_task_group_id)

    def _subject(self) -> str:
        part = ", ".join(self.external_task_ids or ()) or self.external_task_group_id
        return f"{part} in {self.external_dag_id}" if part else f"the run of {self.external_dag_id}"

    def _raise_for(self, verdict: str | None) -> None:
        message = f"One of {verdict}_states was reached by {self._subject()}."
        if verdict == "skipped" or (verdict == "failed" and self.soft_fail):
            raise AirflowSkipException(message)
        if verdict == "failed" and self.external_task_ids:
            raise exceptions.ExternalTaskFailedError(message)
        if verdict == "failed" and self.external_task_group_id:
            raise exceptions.ExternalTaskGroupFailedError(message)
        if verdict == "failed":
            raise exceptions.ExternalDagFailedError(message)

    def _check_for_existence(self) -> None:
        name, group = self.external_dag_id, self.external_task_group_id
        dag = other_runs.definition(name)
        if dag is None:
            raise exceptions.ExternalDagNotFoundError(f"There is no DAG {name!r}.")
        if missing := set(self.external_task_ids or ()).difference(dag.task_ids()):
            raise exceptions.ExternalTaskNotFoundError(f"The DAG {name!r} has no task {', '.join(sorted(missing))}.")
        if group and dag.tasks_in(group) is None:
            raise exceptions.ExternalTaskGroupNotFoundError(f"The DAG {name!r} has no group {group!r}.")


class ExternalTaskMarker(EmptyOperator):
    """Records that a task of another DAG depends on this place."""

    template_fields: Sequence[str] = ("external_dag_id", "external_task_id", "logical_date")
    ui_color = "#4db7db"

    def __init__(
        self,
        *,
        external_dag_id: str,
        external_task_id: str,
        logical_date: str | datetime | None = None,
        recursion_depth: int = 10,
        **kwargs: Any,
    ) -> None:
        logical_date = renamed(kwargs, "execution_date", logical_date)
        super().__init__(**kwargs)
        if recursion_depth <= 0:
            raise ValueError(f"recursion_depth must be at least 1, not {recursion_depth}.")
        self.external_dag_id = external_dag_id
        self.external_task_id = external_task_id
        self.logical_date = logical_date.isoformat() if isinstance(logical_date, datetime) else logical_date
        self.recursion_depth = recursion_depth
