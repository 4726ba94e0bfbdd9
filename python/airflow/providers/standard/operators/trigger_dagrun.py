from __future__ import annotations

import json
import time
from collections.abc import Iterable, Sequence
from datetime import datetime
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from airflow.exceptions import AirflowException, AirflowSkipException, DagNotFound, DagRunAlreadyExists
from airflow.providers.standard.utils.arguments import is_deferrable, renamed
from airflow.providers.standard.utils.waiting import can_leave_process, now
from airflow.sdk import timezone
from airflow.sdk.bases.operator import BaseOperator
from airflow.sdk.bases.operatorlink import BaseOperatorLink
from airflow.sdk.definitions._internal.types import NOTSET
from airflow.utils.state import DagRunState
from leeward import control, other_runs

if TYPE_CHECKING:
    from airflow.sdk import Context

XCOM_RUN_ID = "trigger_run_id"
XCOM_EXECUTION_DATE_ISO = "trigger_execution_date_iso"
XCOM_LOGICAL_DATE_ISO = "trigger_logical_date_iso"


class DagIsPaused(AirflowException):
    """The DAG to trigger is paused, and the task has `fail_when_dag_is_paused`."""


class TriggerDagRunLink(BaseOperatorLink):
    name = "Triggered DAG"

    def get_link(self, operator: Any, *, ti_key: Any) -> str:
        from airflow.utils.helpers import build_airflow_dagrun_url

        return build_airflow_dagrun_url(operator.trigger_dag_id, operator.trigger_run_id or "")


def _date(name: str, value: Any) -> datetime | None:
    if value is None or value is NOTSET:
        return None
    if not isinstance(value, (str, datetime)):
        raise TypeError(f"{name} must be a datetime or its text, not {value!r}.")
    return timezone.parse(value) if isinstance(value, str) else timezone.coerce_datetime(value)


class TriggerDagRunOperator(BaseOperator):
    """Starts a run of another DAG, and may wait for it. The wait holds no process."""

    template_fields: Sequence[str] = (
        "trigger_dag_id",
        "trigger_run_id",
        "logical_date",
        "conf",
        "wait_for_completion",
        "skip_when_already_exists",
    )
    template_fields_renderers = {"conf": "py"}
    operator_extra_links = (TriggerDagRunLink(),)
    ui_color = "#ffefeb"

    def __init__(
        self,
        *,
        trigger_dag_id: str,
        trigger_run_id: str | None = None,
        conf: dict[str, Any] | str | None = None,
        logical_date: Any = NOTSET,
        run_after: Any = NOTSET,
        reset_dag_run: bool = False,
        wait_for_completion: bool = False,
        poke_interval: float = 60,
        allowed_states: Iterable[str] | None = None,
        failed_states: Iterable[str] | None = None,
        skip_when_already_exists: bool = False,
        fail_when_dag_is_paused: bool = False,
        note: str | None = None,
        deferrable: bool | None = None,
        openlineage_inject_parent_info: bool = True,
        durable: bool | None = None,
        **kwargs: Any,
    ) -> None:
        self.logical_date = renamed(kwargs, "execution_date", logical_date)
        # In Airflow 1.10 a function decides whether to trigger, and with what payload.
        self.python_callable = renamed(kwargs, "python_callable", None)
        super().__init__(**kwargs)
        self.trigger_dag_id = trigger_dag_id
        self.trigger_run_id = trigger_run_id
        self.conf = conf
        self.run_after = run_after
        self.reset_dag_run = reset_dag_run
        self.wait_for_completion = wait_for_completion
        self.poke_interval = poke_interval
        self.allowed_states = [DagRunState(state) for state in allowed_states or ["success"]]
        self.failed_states = [DagRunState(state) for state in (["failed"] if failed_states is None else failed_states)]
        self.skip_when_already_exists = skip_when_already_exists
        self.fail_when_dag_is_paused = fail_when_dag_is_paused
        self.note = note
        self.deferrable = is_deferrable(deferrable)

    @property
    def execution_date(self) -> Any:
        """Airflow 2's name, which subclasses set and list among their template fields."""
        return None if self.logical_date is NOTSET else self.logical_date

    @execution_date.setter
    def execution_date(self, value: Any) -> None:
        self.logical_date = value

    def execute(self, context: Context) -> None:
        if self.python_callable is not None:
            order = self.python_callable(context, SimpleNamespace(run_id=self.trigger_run_id, payload=None))
            if not order:
                self.log.info("The function asked for no run.")
                return
            self.trigger_run_id, self.conf = order.run_id, order.payload
        run_id = self.trigger_run_id = self._trigger(context)
        if not self.wait_for_completion:
            return
        watch = other_runs.Watch(
            self.trigger_dag_id,
            allowed=[state.value for state in self.allowed_states],
            failed=[state.value for state in self.failed_states],
        )
        self.log.info("Waiting for the run to end.")
        if self.deferrable or can_leave_process(self, context, "execute"):
            raise control.Wait(watch.until({"id": run_id}), "execute_complete", kwargs={"run_id": run_id})
        while (verdict := watch.verdict(other_runs.find(self.trigger_dag_id, {"id": run_id}))) is None:
            time.sleep(self.poke_interval)
        self.execute_complete(context, {"seen": verdict}, run_id)

    def execute_complete(self, context: Context, event: Any, run_id: str) -> None:
        self.trigger_run_id = run_id
        if event != {"seen": "allowed"}:
            raise AirflowException(f"The run {run_id!r} of {self.trigger_dag_id!r} reached one of failed_states.")

    def _trigger(self, context: Context) -> str:
        target = other_runs.definition(self.trigger_dag_id)
        if target is None:
            raise DagNotFound(f"There is no DAG {self.trigger_dag_id!r} to trigger.")
        if target.is_paused and self.fail_when_dag_is_paused:
            raise DagIsPaused(f"The DAG {self.trigger_dag_id!r} is paused.")

        is_v2 = self.dag.flavor == 2
        logical_date, run_after = _date("logical_date", self.logical_date), _date("run_after", self.run_after)
        if logical_date is None and (is_v2 or (self.logical_date is NOTSET and self.run_after is NOTSET)):
            logical_date = now()
        run_id, is_new = other_runs.trigger(
            self.trigger_dag_id,
            run_id=str(self.trigger_run_id) if self.trigger_run_id else None,
            logical_date=logical_date,
            run_after=run_after,
            conf=self._conf(),
            note=self.note,
            reset=self.reset_dag_run,
        )
        if not is_new and not self.reset_dag_run:
            exists = f"The DAG {self.trigger_dag_id!r} already has the run {run_id!r}."
            if self.skip_when_already_exists:
                raise AirflowSkipException(exists)
            raise DagRunAlreadyExists(f"{exists} Set reset_dag_run=True to run it again.")

        self.log.info("Triggered the run %s of %s.", run_id, self.trigger_dag_id)
        if target.is_paused:
            self.log.warning("That DAG is paused, so the run waits until it is unpaused.")
        context["ti"].xcom_push(key=XCOM_RUN_ID, value=run_id)
        if is_v2 and logical_date:
            for key in (XCOM_EXECUTION_DATE_ISO, XCOM_LOGICAL_DATE_ISO):
                context["ti"].xcom_push(key=key, value=logical_date.isoformat())
        return run_id

    def _conf(self) -> dict[str, Any] | None:
        try:
            conf = json.loads(self.conf if isinstance(self.conf, str) and self.conf else json.dumps(self.conf or None))
        except (TypeError, ValueError) as error:
            raise ValueError(f"conf must be JSON, or a dict that can be written as JSON: {error}") from None
        if conf is not None and not isinstance(conf, dict):
            raise ValueError(f"conf must be a dict, not a {type(conf).__name__}.")
        return conf
