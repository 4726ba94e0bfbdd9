"""Fills the arguments of every operator's `__init__` from `default_args`."""

from __future__ import annotations

from abc import ABCMeta
from collections.abc import Callable, Iterable, Mapping
from functools import cache, wraps
from typing import Any

from airflow.exceptions import AirflowException
from airflow.sdk.definitions._internal.contextmanager import DagContext, TaskGroupContext
from leeward.signatures import parameters_of


class _Merged(dict[str, Any]):
    """Defaults that already include those of `dag` and its groups, on their way to a base class."""

    dag: Any


def merged_defaults(kwargs: Mapping[str, Any]) -> dict[str, Any]:
    """A task's own `default_args` come first, then its group's, then its DAG's."""
    own, group = kwargs.get("default_args"), kwargs.get("task_group")
    dag = kwargs.get("dag") or (group.dag if group else DagContext.get_current())
    if type(own) is _Merged and (dag is None or own.dag is dag):
        return own
    if own is not None and not isinstance(own, Mapping):
        raise TypeError(f"default_args must be a dict, not a {type(own).__name__}")
    group = group or TaskGroupContext.get_current(dag)
    merged = _Merged(dag.default_args if dag else ())
    merged.update(group.default_args if group else ())
    merged.update(own or ())
    merged.dag = dag
    return merged


@cache
def accepted_arguments(operator_class: type) -> frozenset[str]:
    initialisers = (vars(base).get("__init__") for base in operator_class.__mro__[:-1])
    return frozenset(name for each in initialisers if each for name in parameters_of(each).keywords) - {"self"}


def _missing_arguments(operator_class: type, missing: Iterable[str], given: Mapping[str, Any]) -> TypeError:
    """The cause is often a misspelling, so this also names the arguments that are not known."""
    message = f"{operator_class.__name__} needs the argument {', '.join(map(repr, sorted(missing)))}"
    unknown = sorted(given.keys() - accepted_arguments(operator_class))
    return TypeError(f"{message}, and has no argument {', '.join(map(repr, unknown))}" if unknown else message)


def _with_defaults(initialise: Callable[..., None]) -> Callable[..., None]:
    @wraps(initialise)
    def wrapper(self: Any, *args: Any, **kwargs: Any) -> None:
        if args:
            raise AirflowException(f"{type(self).__name__} takes only keyword arguments, such as task_id=...")
        parameters = parameters_of(initialise)
        defaults = merged_defaults(kwargs)
        for name in defaults:
            if name in parameters.keywords and name not in kwargs:
                kwargs[name] = defaults[name]
        if parameters.takes_any or "default_args" in parameters.keywords:
            kwargs["default_args"] = defaults
        else:
            kwargs.pop("default_args", None)
        missing = parameters.required.difference(kwargs, parameters.positional[:1])
        if missing:
            raise _missing_arguments(type(self), missing, kwargs)
        initialise(self, **kwargs)
        if type(self).__init__ is wrapper:
            self._finish_init()

    return wrapper


class BaseOperatorMeta(ABCMeta):
    def __new__(cls, name: str, bases: tuple[type, ...], namespace: dict[str, Any], **kwargs: Any) -> Any:
        if isinstance(namespace.get("template_fields"), str):
            namespace["template_fields"] = (namespace["template_fields"],)
        made: Any = super().__new__(cls, name, bases, namespace, **kwargs)
        # A mixin that is not an operator may supply the `__init__` that runs first.
        owner = next(base for base in made.__mro__ if "__init__" in vars(base))
        if owner is made or not isinstance(owner, BaseOperatorMeta):
            made.__init__ = _with_defaults(made.__init__)
        return made
