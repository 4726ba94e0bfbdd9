"""Operators that call a Python function in the task's own process."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from airflow.exceptions import AirflowException
from airflow.sdk.bases.branch import BaseBranchOperator
from airflow.sdk.bases.decorator import determine_kwargs
from airflow.sdk.bases.operator import BaseOperator
from airflow.sdk.bases.skipmixin import SkipMixin
from airflow.sdk.definitions.context import context_merge
from airflow.sdk.definitions.context import get_current_context as get_current_context
from airflow.sdk.execution_time.callback_runner import finish
from leeward import control
from leeward.codec.display import display

if TYPE_CHECKING:
    from airflow.providers.standard.operators.virtualenv import (  # noqa: F401
        BranchExternalPythonOperator,
        BranchPythonVirtualenvOperator,
        ExternalPythonOperator,
        PythonVirtualenvOperator,
    )
    from airflow.sdk import Context


class PythonOperator(BaseOperator):
    """Calls `python_callable` with `op_args`, `op_kwargs` and the context values that it names."""

    template_fields: Sequence[str] = ("templates_dict", "op_args", "op_kwargs")
    template_fields_renderers = {"templates_dict": "json", "op_args": "py", "op_kwargs": "py"}
    shallow_copy_attrs: Sequence[str] = ("python_callable", "op_kwargs")
    ui_color = "#ffefeb"

    def __init__(
        self,
        *,
        python_callable: Callable[..., Any],
        op_args: Collection[Any] | None = None,
        op_kwargs: Mapping[str, Any] | None = None,
        templates_dict: dict[str, Any] | None = None,
        templates_exts: Sequence[str] | None = None,
        show_return_value_in_logs: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if not callable(python_callable):
            raise AirflowException(
                f"Task {self.task_id!r}: python_callable must be a function, not {python_callable!r}. "
                "Pass the function itself, without calling it."
            )
        self.python_callable = python_callable
        self.op_args = op_args or ()
        self.op_kwargs = op_kwargs or {}
        self.templates_dict = templates_dict
        self.show_return_value_in_logs = show_return_value_in_logs
        if templates_exts:
            self.template_ext = templates_exts

    def execute(self, context: Context) -> Any:
        context_merge(context, self.op_kwargs, templates_dict=self.templates_dict)
        self.op_kwargs = self.determine_kwargs(context)
        result = self.execute_callable()
        if self.show_return_value_in_logs and result is not None:
            self.log.info("Returned value: %s", display(result, 10_000))
        return result

    def determine_kwargs(self, context: Mapping[str, Any]) -> Mapping[str, Any]:
        return determine_kwargs(self.python_callable, self.op_args, context)

    def execute_callable(self) -> Any:
        result = self.python_callable(*self.op_args, **self.op_kwargs)
        return finish(result, lambda: get_current_context()["outlet_events"])


class BranchPythonOperator(BaseBranchOperator, PythonOperator):
    """Follows the tasks or groups whose ids the function returns, and skips the other direct downstream tasks."""

    def choose_branch(self, context: Context) -> Any:
        return PythonOperator.execute(self, context)


class ShortCircuitOperator(PythonOperator, SkipMixin):
    """Skips what is downstream unless the function returns something true."""

    def __init__(self, *, ignore_downstream_trigger_rules: bool = True, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.ignore_downstream_trigger_rules = ignore_downstream_trigger_rules

    def execute(self, context: Context) -> Any:
        condition = super().execute(context)
        if not condition:
            self.log.info("The condition is false, so downstream tasks are skipped.")
            control.steer("skip_all" if self.ignore_downstream_trigger_rules else "skip_direct")
        return condition
