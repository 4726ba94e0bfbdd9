"""`@task`, `@task_group`, `@setup` and `@teardown`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from airflow.exceptions import AirflowSkipException
from airflow.sdk.bases.decorator import TaskDecorator as TaskDecorator
from airflow.sdk.bases.decorator import _TaskDecorator
from airflow.sdk.definitions._internal.setup_teardown import SetupTeardownContext
from airflow.sdk.definitions.dag import dag as dag
from airflow.sdk.definitions.decorators.task_group import TaskGroupFactory
from airflow.sdk.definitions.decorators.task_group import task_group as task_group


def _find_decorator(name: str) -> TaskDecorator | None:
    from airflow.providers_manager import ProvidersManager

    return ProvidersManager().taskflow_decorators.get(name)


class TaskDecoratorCollection:
    """`task.NAME` is the decorator that some provider has under that name."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.python(*args, **kwargs)

    def __getattr__(self, name: str) -> TaskDecorator:
        found = None if name.startswith("_") else _find_decorator(name)
        if found is None:
            raise AttributeError(f"There is no @task.{name}. Add the provider that has it to requirements.txt.")
        setattr(self, name, found)
        return found

    def run_if(self, condition: Callable[[Any], Any], skip_message: str | None = None) -> TaskDecorator:
        return _skipping(lambda context: not condition(context), skip_message or "The run_if condition is false")

    def skip_if(self, condition: Callable[[Any], Any], skip_message: str | None = None) -> TaskDecorator:
        return _skipping(condition, skip_message or "The skip_if condition is true")


task = TaskDecoratorCollection()


def _skipping(condition: Callable[[Any], Any], message: str) -> TaskDecorator:
    def decorate(decorated: Any) -> Any:
        if not isinstance(decorated, _TaskDecorator):
            raise TypeError("@task.run_if and @task.skip_if go above @task")
        earlier = decorated.kwargs.get("pre_execute")

        def pre_execute(context: Any) -> Any:
            if condition(context):
                raise AirflowSkipException(message)
            return earlier(context) if earlier else None

        return decorated.override(pre_execute=pre_execute)

    return decorate


def _as_task(function: Any) -> Any:
    if isinstance(function, TaskGroupFactory):
        raise TypeError("A group cannot be a setup or a teardown: mark the tasks in it")
    return function if isinstance(function, _TaskDecorator) else task(function)


def setup(func: Callable[..., Any]) -> Any:
    decorated = _as_task(func)
    decorated.is_setup = True
    return decorated


def teardown(_func: Callable[..., Any] | None = None, *, on_failure_fail_dagrun: bool = False) -> Any:
    def decorate(function: Callable[..., Any]) -> Any:
        decorated = _as_task(function)
        decorated.is_teardown = True
        decorated.on_failure_fail_dagrun = on_failure_fail_dagrun
        return decorated

    return decorate if _func is None else decorate(_func)


class ContextWrapper(list[Any]):
    """A list of setups or of teardowns that can open a `with` block."""

    def __enter__(self) -> SetupTeardownContext:
        return SetupTeardownContext([leaf for part in self for leaf in part.leaves]).__enter__()

    def __exit__(self, *error: Any) -> None:
        SetupTeardownContext.open[-1].__exit__(*error)


context_wrapper = ContextWrapper
