"""A task as a node of its DAG's graph."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from airflow.exceptions import AirflowException
from airflow.sdk.definitions._internal.mixins import DependencyMixin, parts_of
from airflow.sdk.definitions._internal.setup_teardown import SetupTeardownContext
from airflow.sdk.definitions._internal.types import NOTSET
from airflow.utils.trigger_rule import TriggerRule

if TYPE_CHECKING:
    from airflow.sdk.definitions.dag import DAG
    from airflow.sdk.definitions.taskgroup import MappedTaskGroup, TaskGroup

Self = TypeVar("Self", bound="AbstractOperator")


class AbstractOperator(DependencyMixin):
    task_id: str
    trigger_rule: Any
    upstream_task_ids: set[str]
    downstream_task_ids: set[str]
    task_group: TaskGroup | None = None
    is_setup = False
    is_teardown = False
    is_mapped = False
    on_failure_fail_dagrun = False
    _dag: DAG | None = None
    _source_line: int | None = None

    @property
    def dag(self) -> DAG:
        if self._dag is None:
            raise _NoDag(f"The task {getattr(self, 'task_id', '')!r} is not in a DAG yet")
        return self._dag

    @dag.setter
    def dag(self, dag: DAG) -> None:
        dag.add_task(self)

    def get_dag(self) -> DAG | None:
        return self._dag

    def has_dag(self) -> bool:
        return self._dag is not None

    @property
    def dag_id(self) -> str:
        return self._dag.dag_id if self._dag else "adhoc_airflow"

    @property
    def node_id(self) -> str:
        return self.task_id

    @property
    def roots(self) -> Sequence[AbstractOperator]:
        return [self]

    @property
    def leaves(self) -> Sequence[AbstractOperator]:
        return [self]

    def _add_edge(self, downstream: AbstractOperator, label: str | None = None) -> None:
        dag = self._dag or downstream._dag
        if dag is None:
            raise AirflowException(
                f"Neither {self.task_id!r} nor {downstream.task_id!r} is in a DAG, so they cannot be joined. "
                "Make them inside `with DAG(...)`, or pass `dag=`."
            )
        for task in (self, downstream):
            if task._dag is not dag:
                dag.add_task(task)
        self.downstream_task_ids.add(downstream.task_id)
        downstream.upstream_task_ids.add(self.task_id)
        if label:
            dag.set_edge_info(self.task_id, downstream.task_id, {"label": label})

    def get_direct_relative_ids(self, upstream: bool = False) -> set[str]:
        return self.upstream_task_ids if upstream else self.downstream_task_ids

    def get_direct_relatives(self, upstream: bool = False) -> list[Any]:
        return [self.dag.task_dict[task_id] for task_id in sorted(self.get_direct_relative_ids(upstream))]

    @property
    def upstream_list(self) -> list[Any]:
        return self.get_direct_relatives(upstream=True)

    @property
    def downstream_list(self) -> list[Any]:
        return self.get_direct_relatives(upstream=False)

    def get_flat_relative_ids(self, *, upstream: bool = False) -> set[str]:
        found: set[str] = set()
        pending = list(self.get_direct_relative_ids(upstream))
        while pending:
            task_id = pending.pop()
            if task_id not in found:
                found.add(task_id)
                pending.extend(self.dag.task_dict[task_id].get_direct_relative_ids(upstream))
        return found

    def get_flat_relatives(self, upstream: bool = False) -> list[Any]:
        return [self.dag.task_dict[name] for name in sorted(self.get_flat_relative_ids(upstream=upstream))]

    def iter_mapped_task_groups(self) -> Iterator[MappedTaskGroup]:
        group: Any = self.task_group
        while group is not None:
            if group.is_mapped:
                yield group
            group = group.parent_group

    def get_closest_mapped_task_group(self) -> MappedTaskGroup | None:
        return next(self.iter_mapped_task_groups(), None)

    def get_needs_expansion(self) -> bool:
        return self.is_mapped or self.get_closest_mapped_task_group() is not None

    def as_setup(self: Self) -> Self:
        if self.is_teardown:
            raise ValueError(f"The task {self.task_id!r} is a teardown, so it cannot also be a setup")
        self.is_setup = True
        return self

    def as_teardown(self: Self, *, setups: Any = NOTSET, on_failure_fail_dagrun: Any = NOTSET) -> Self:
        if self.is_setup:
            raise ValueError(f"The task {self.task_id!r} is a setup, so it cannot also be a teardown")
        self.is_teardown = True
        self.trigger_rule = TriggerRule.ALL_DONE_SETUP_SUCCESS
        if on_failure_fail_dagrun is not NOTSET:
            self.on_failure_fail_dagrun = on_failure_fail_dagrun
        for part in parts_of(setups) if setups is not NOTSET and setups is not None else ():
            for setup in part.leaves:
                setup.as_setup()._add_edge(self)
        return self

    def __enter__(self) -> SetupTeardownContext:
        return SetupTeardownContext([self]).__enter__()

    def __exit__(self, *error: Any) -> None:
        SetupTeardownContext.open[-1].__exit__(*error)


class _NoDag(AirflowException, AttributeError):
    """An `AttributeError` too, so that `getattr(task, "dag", None)` works."""
