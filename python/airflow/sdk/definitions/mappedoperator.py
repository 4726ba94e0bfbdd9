"""`Operator.partial(...).expand(...)`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from airflow.sdk.bases.operator import BaseOperator
from airflow.sdk.bases.operator_meta import accepted_arguments, merged_defaults
from airflow.sdk.definitions._internal.contextmanager import DagContext, TaskGroupContext
from airflow.sdk.definitions._internal.expandinput import (
    DictOfListsExpandInput,
    ExpandInput,
    ListOfDictsExpandInput,
)
from airflow.sdk.definitions.xcom_arg import XComArg

# The engine reads these once for the whole task, so they cannot differ by index.
_UNMAPPABLE = frozenset({"task_id", "dag", "task_group", "trigger_rule", "pool", "pool_slots", "queue"})


def check_arguments(operator_class: type, method: str, names: Iterable[str]) -> None:
    unknown = sorted(set(names) - accepted_arguments(operator_class))
    if unknown:
        raise TypeError(f"{operator_class.__name__}.{method}() has no argument {', '.join(map(repr, unknown))}")


def refuse_repeats(fixed: Iterable[str], mapped: Iterable[str]) -> None:
    repeated = sorted(set(fixed).intersection(mapped))
    if repeated:
        raise TypeError(f"{', '.join(map(repr, repeated))} cannot be both fixed and mapped")


class OperatorPartial:
    def __init__(self, operator_class: type[BaseOperator], kwargs: dict[str, Any]) -> None:
        check_arguments(operator_class, "partial", kwargs)
        dag = kwargs.get("dag") or DagContext.get_current()
        self.operator_class = operator_class
        self.kwargs = {
            **kwargs,
            "dag": dag,
            "task_group": kwargs.get("task_group") or TaskGroupContext.get_current(dag),
        }

    def expand(self, **mapped_kwargs: Any) -> MappedOperator:
        check_arguments(self.operator_class, "expand", mapped_kwargs)
        refuse_repeats(_UNMAPPABLE.union(self.kwargs), mapped_kwargs)
        return self._expand(DictOfListsExpandInput(mapped_kwargs), strict=False)

    def expand_kwargs(self, kwargs: Any, *, strict: bool = True) -> MappedOperator:
        return self._expand(ListOfDictsExpandInput(kwargs), strict=strict)

    def _expand(self, expand_input: ExpandInput, strict: bool) -> MappedOperator:
        return MappedOperator.of(self.operator_class, self.kwargs, expand_input, strict)


class MappedOperator(BaseOperator):
    """Holds the settings that all indexes share. The operator itself is built when an index runs."""

    is_mapped = True
    operator_class: type[BaseOperator]
    partial_kwargs: dict[str, Any]
    expand_input: ExpandInput
    _strict: bool

    @classmethod
    def of(
        cls, operator_class: type[BaseOperator], kwargs: dict[str, Any], expand_input: ExpandInput, strict: bool
    ) -> Any:
        shared = accepted_arguments(BaseOperator)
        task = cls(**{name: value for name, value in kwargs.items() if name in shared})
        task.operator_class = operator_class
        task.partial_kwargs = {**kwargs, "default_args": merged_defaults(kwargs)}
        task.expand_input = expand_input
        task._strict = strict
        task.ui_color, task.ui_fgcolor = operator_class.ui_color, operator_class.ui_fgcolor
        own = [value for name, value in kwargs.items() if name not in shared]
        XComArg.apply_upstream_relationship(task, [own, expand_input.value])
        return task

    @property
    def task_type(self) -> str:
        return self.operator_class.__name__

    @property
    def operator_name(self) -> str:
        return self.operator_class.custom_operator_name or self.task_type

    def _arguments_with(self, mapped: Mapping[str, Any]) -> dict[str, Any]:
        if self._strict:
            refuse_repeats(self.partial_kwargs, mapped)
        return {**self.partial_kwargs, **mapped}

    def unmap(self, mapped: Mapping[str, Any]) -> BaseOperator:
        arguments = {**self._arguments_with(mapped), "task_id": self.task_id}
        task = self.operator_class.__new__(self.operator_class)
        task._stands_for = self
        task.__init__(**arguments)  # type: ignore[misc]
        for name in ("upstream_task_ids", "downstream_task_ids", "is_setup", "is_teardown", "trigger_rule"):
            setattr(task, name, getattr(self, name))
        # A file may have set these on the mapped task after making it.
        for name in ("execute", "success", "failure", "retry", "skipped"):
            callback = f"on_{name}_callback"
            setattr(task, callback, getattr(task, callback) or getattr(self, callback))
        return task
