"""`@task.bash`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from airflow.providers.standard.decorators.python import decorator_of
from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk.bases.decorator import DecoratedOperator, determine_kwargs
from airflow.sdk.definitions.context import context_merge

if TYPE_CHECKING:
    from airflow.sdk import Context


class _BashDecoratedOperator(DecoratedOperator, BashOperator):
    """Runs the command that the function returns."""

    template_fields: Sequence[str] = ("op_args", "op_kwargs", *BashOperator.template_fields)
    custom_operator_name = "@task.bash"
    overwrite_rtif_after_execution = True

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(bash_command="", **kwargs)

    def execute(self, context: Context) -> Any:
        context_merge(context, self.op_kwargs)
        command = self.python_callable(*self.op_args, **determine_kwargs(self.python_callable, self.op_args, context))
        if not isinstance(command, str) or not command.strip():
            raise TypeError(f"A @task.bash function must return the command to run, but it returned {command!r}.")
        self.bash_command = self.render_template(command, context)
        return super().execute(context)


bash_task = decorator_of(_BashDecoratedOperator)
