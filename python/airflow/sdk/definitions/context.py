"""The names that a task's templates and functions can use."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from airflow.exceptions import AirflowException
from leeward import control

_NAMES = """
    conf conn dag dag_run data_interval_end data_interval_start ds ds_nodash exception execution_date
    expanded_ti_count inlet_events inlets logical_date macros map_index_template next_ds next_ds_nodash
    next_execution_date outlet_events outlets params partition_key prev_data_interval_end_success
    prev_data_interval_start_success prev_ds prev_ds_nodash prev_end_date_success prev_execution_date
    prev_execution_date_success prev_start_date_success reason run_id task task_instance task_instance_key_str
    task_reschedule_count templates_dict test_mode ti tomorrow_ds tomorrow_ds_nodash triggering_asset_events
    triggering_dataset_events try_number ts ts_nodash ts_nodash_with_tz var yesterday_ds yesterday_ds_nodash
    asset_state_store partition_date task_state_store
"""
KNOWN_CONTEXT_KEYS = frozenset(_NAMES.split())


class Context(dict[str, Any]):
    """A dict whose values are worked out when they are first read. Most tasks read few or none."""

    _makers: Mapping[str, Callable[[Any], Any]] = {}
    _source: Any = None

    @classmethod
    def lazy(cls, makers: Mapping[str, Callable[[Any], Any]], source: Any) -> Context:
        context = cls()
        context._makers, context._source = makers, source
        return context

    def __missing__(self, key: str) -> Any:
        value = self[key] = self._makers[key](self._source)
        return value

    def __contains__(self, key: object) -> bool:
        return key in self._makers or super().__contains__(key)

    def get(self, key: str, default: Any = None) -> Any:
        return self[key] if key in self else default  # noqa: SIM401

    def setdefault(self, key: str, default: Any = None) -> Any:
        value = self[key] = self.get(key, default)
        return value

    def _filled(self) -> Any:
        makers, self._makers = self._makers, {}
        for key, make in makers.items():
            if key not in self:
                self[key] = make(self._source)
        return super()

    def __iter__(self) -> Iterator[str]:
        return self._filled().__iter__()

    def __len__(self) -> int:
        return len(self._makers.keys() | super().keys())

    def __bool__(self) -> bool:
        return bool(self._makers) or super().__len__() > 0

    def __repr__(self) -> str:
        return str(self._filled().__repr__())

    def __delitem__(self, key: str) -> None:
        self._filled().__delitem__(key)

    def keys(self) -> Any:
        return self._filled().keys()

    def values(self) -> Any:
        return self._filled().values()

    def items(self) -> Any:
        return self._filled().items()

    def pop(self, *args: Any) -> Any:
        return self._filled().pop(*args)

    def copy(self) -> Context:
        other = Context.lazy(self._makers, self._source)
        dict.update(other, super().items())
        return other

    __copy__ = copy


def context_merge(context: Any, *args: Any, **kwargs: Any) -> None:
    context.update(*args, **kwargs)


def get_current_context() -> Context:
    if control.current is None:
        raise _NoContext("There is no current context, since no task is running")
    return control.current.context


class _NoContext(AirflowException, RuntimeError):
    """Airflow 2 raises the first of its bases, and Airflow 3 the second."""


class AirflowParsingContext(NamedTuple):
    dag_id: str | None
    task_id: str | None


def get_parsing_context() -> AirflowParsingContext:
    """One execution of a file serves many tasks, so the file must always build everything."""
    return AirflowParsingContext(None, None)
