"""`@task`, `@task.branch` and `@task.short_circuit`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NoReturn

from airflow.providers.standard.operators.python import BranchPythonOperator, PythonOperator, ShortCircuitOperator
from airflow.sdk.bases.decorator import DecoratedOperator, task_decorator_factory
from leeward.unsupported import Unsupported


class _PythonDecoratedOperator(DecoratedOperator, PythonOperator):
    template_fields = PythonOperator.template_fields
    template_fields_renderers = PythonOperator.template_fields_renderers
    custom_operator_name = "@task"

    def __init__(self, *, python_callable: Callable[..., Any], op_args: Any, op_kwargs: Any, **kwargs: Any) -> None:
        call: dict[str, Any] = {"python_callable": python_callable, "op_args": op_args, "op_kwargs": op_kwargs}
        super().__init__(kwargs_to_upstream=call, **call, **kwargs)


class _BranchPythonDecoratedOperator(_PythonDecoratedOperator, BranchPythonOperator):
    custom_operator_name = "@task.branch"


class _ShortCircuitDecoratedOperator(_PythonDecoratedOperator, ShortCircuitOperator):
    custom_operator_name = "@task.short_circuit"


def decorator_of(operator: type[Any]) -> Callable[..., Any]:
    """The `@task.*` decorator that makes tasks of this class."""

    def decorator(python_callable: Callable[..., Any] | None = None, **kwargs: Any) -> Any:
        return task_decorator_factory(python_callable=python_callable, decorated_operator_class=operator, **kwargs)

    return decorator


python_task = decorator_of(_PythonDecoratedOperator)
branch_task = decorator_of(_BranchPythonDecoratedOperator)
short_circuit_task = decorator_of(_ShortCircuitDecoratedOperator)


def stub(*args: Any, **kwargs: Any) -> NoReturn:
    raise Unsupported("tasks written in other languages (@task.stub)", "Run the program with @task.bash.")
