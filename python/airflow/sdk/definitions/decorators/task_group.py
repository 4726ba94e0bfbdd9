"""`@task_group`."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from airflow.sdk.bases.decorator import check_mapped_names
from airflow.sdk.definitions._internal.expandinput import (
    DictOfListsExpandInput,
    ExpandInput,
    ListOfDictsExpandInput,
    MappedArgument,
)
from airflow.sdk.definitions.mappedoperator import refuse_repeats
from airflow.sdk.definitions.taskgroup import MappedTaskGroup, TaskGroup
from leeward.signatures import parameters_of


class TaskGroupFactory:
    """A decorated function. Calling it makes a group of the tasks that it makes."""

    def __init__(self, function: Callable[..., Any], settings: dict[str, Any], fixed: dict[str, Any]) -> None:
        functools.update_wrapper(self, function, updated=())
        self.function = function
        self._settings = {"add_suffix_on_collision": True, "tooltip": function.__doc__ or "", **settings}
        self._settings["group_id"] = settings.get("group_id") or function.__name__
        self._fixed = fixed

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._fill(TaskGroup(**self._settings), args, kwargs)

    def _fill(self, group: TaskGroup, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        with group:
            result = self.function(*args, **self._fixed, **kwargs)
        return group if result is None else result

    def override(self, **kwargs: Any) -> TaskGroupFactory:
        return TaskGroupFactory(self.function, {**self._settings, **kwargs}, self._fixed)

    def partial(self, **kwargs: Any) -> TaskGroupFactory:
        check_mapped_names(self.function, "partial", kwargs)
        refuse_repeats(self._fixed, kwargs)
        return TaskGroupFactory(self.function, self._settings, {**self._fixed, **kwargs})

    def expand(self, **kwargs: Any) -> Any:
        check_mapped_names(self.function, "expand", kwargs)
        refuse_repeats(self._fixed, kwargs)
        expand_input = DictOfListsExpandInput(kwargs)
        return self._expand(expand_input, {name: MappedArgument(expand_input, name) for name in kwargs})

    def expand_kwargs(self, kwargs: Any) -> Any:
        parameters = parameters_of(self.function)
        if parameters.takes_any:
            raise TypeError(f"{self.function.__name__} must name its parameters to be used with expand_kwargs()")
        expand_input = ListOfDictsExpandInput(kwargs)
        arguments = {
            name: MappedArgument(expand_input, name, () if name in parameters.required else [each.default])
            for name, each in parameters.signature.parameters.items()
            if name in parameters.keywords and name not in self._fixed
        }
        return self._expand(expand_input, arguments)

    def _expand(self, expand_input: ExpandInput, arguments: dict[str, Any]) -> Any:
        return self._fill(MappedTaskGroup(expand_input=expand_input, **self._settings), (), arguments)


def task_group(python_callable: Any = None, **settings: Any) -> Any:
    if callable(python_callable):
        return TaskGroupFactory(python_callable, settings, {})
    if python_callable is not None:
        settings["group_id"] = python_callable
    return lambda function: TaskGroupFactory(function, settings, {})
