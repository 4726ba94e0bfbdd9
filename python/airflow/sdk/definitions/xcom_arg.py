"""Stand-ins for the results of tasks."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import zip_longest
from typing import Any, NoReturn

from airflow.exceptions import XComNotFound
from airflow.sdk.definitions._internal.abstractoperator import AbstractOperator
from airflow.sdk.definitions._internal.mixins import DependencyMixin, ResolveMixin, references_in
from airflow.sdk.definitions._internal.setup_teardown import SetupTeardownContext
from airflow.sdk.definitions._internal.types import NOTSET
from airflow.sdk.execution_time.lazy_sequence import LazyXComSequence

RETURN_VALUE = "return_value"


class XComArg(ResolveMixin, DependencyMixin):
    """`XComArg(task)` makes a `PlainXComArg`.

    A task that is mapped over one asks it for a single `item`, and so never reads the whole.
    """

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        return super().__new__(PlainXComArg if cls is XComArg else cls)

    iter_xcom_references = staticmethod(references_in)

    @staticmethod
    def apply_upstream_relationship(op: AbstractOperator, arg: Any) -> None:
        for task, _ in references_in(arg):
            task._add_edge(op)

    @property
    def roots(self) -> Sequence[AbstractOperator]:
        return [task for task, _ in self.iter_references()]

    @property
    def leaves(self) -> Sequence[AbstractOperator]:
        return self.roots

    def map(self, f: Callable[[Any], Any]) -> MapXComArg:
        return MapXComArg(self, f)

    def zip(self, *others: XComArg, fillvalue: Any = NOTSET) -> ZipXComArg:
        return ZipXComArg([self, *others], fillvalue)

    def concat(self, *others: XComArg) -> ConcatXComArg:
        return ConcatXComArg([self, *others])

    def describe_length(self) -> Any:
        """The engine's `Length`."""
        raise NotImplementedError

    def length(self, ti: Any) -> int:
        raise NotImplementedError

    def item(self, ti: Any, position: int) -> Any:
        raise NotImplementedError


class PlainXComArg(XComArg):
    def __init__(self, operator: Any, key: str = RETURN_VALUE) -> None:
        self.operator = operator
        self.key = key

    def __eq__(self, other: object) -> bool:
        return isinstance(other, PlainXComArg) and (self.operator, self.key) == (other.operator, other.key)

    def __hash__(self) -> int:
        return hash((id(self.operator), self.key))

    def __getitem__(self, key: str) -> PlainXComArg:
        if not isinstance(key, str):
            raise ValueError(f"A task's result can be indexed by the key of an XCom, but not by {key!r}")
        return PlainXComArg(self.operator, key)

    def __iter__(self) -> NoReturn:
        raise TypeError(f"The result of {self.operator.task_id!r} is not known yet: use expand() to loop over it")

    def __repr__(self) -> str:
        return f"XComArg({self.operator!r}" + (")" if self.key == RETURN_VALUE else f", {self.key!r})")

    def __str__(self) -> str:
        """A template, so that a result can be put in an f-string."""
        task = self.operator
        arguments = f"task_ids='{task.task_id}', dag_id='{task.dag_id}', key='{self.key}'"
        return f"{{{{ task_instance.xcom_pull({arguments}) }}}}"

    @property
    def is_setup(self) -> bool:
        return bool(self.operator.is_setup)

    @property
    def is_teardown(self) -> bool:
        return bool(self.operator.is_teardown)

    def as_setup(self) -> PlainXComArg:
        self.operator.as_setup()
        return self

    def as_teardown(self, *, setups: Any = NOTSET, on_failure_fail_dagrun: Any = NOTSET) -> PlainXComArg:
        self.operator.as_teardown(setups=setups, on_failure_fail_dagrun=on_failure_fail_dagrun)
        return self

    def __enter__(self) -> SetupTeardownContext:
        return SetupTeardownContext([self.operator]).__enter__()

    def __exit__(self, *error: Any) -> None:
        self.operator.__exit__(*error)

    def iter_references(self) -> Iterator[tuple[AbstractOperator, str]]:
        yield self.operator, self.key

    def resolve(self, context: Any) -> Any:
        ti, source = context["ti"], self.operator
        group = source.get_closest_mapped_task_group()
        in_step = group is not None and group is ti.task.get_closest_mapped_task_group()
        if group is not None and not in_step and source.dag.flavor == 3:
            return ti.xcoms.all_of(source.task_id, self.key)
        if source.is_mapped or (group is not None and not in_step):
            return LazyXComSequence(ti.xcoms, source.task_id, self.key)
        value = ti.xcoms.one(source.task_id, self.key, ti.map_index if in_step else -1)
        if value is not NOTSET:
            return value
        if self.key == RETURN_VALUE or source.multiple_outputs:
            return None
        raise XComNotFound(
            f"The task {source.task_id!r} pushed no XCom {self.key!r}. "
            "To index the dict that it returns, give it multiple_outputs=True."
        )

    def describe_length(self) -> Any:
        return {"xcom": {"task": self.operator.task_id, "key": self.key}}

    def length(self, ti: Any) -> int:
        return int(ti.xcoms.map_length(self.operator.task_id, self.key))

    def item(self, ti: Any, position: int) -> Any:
        return ti.xcoms.map_item(self.operator.task_id, self.key, position, self.operator.get_needs_expansion())


def _items_of(arg: XComArg, context: Any) -> Any:
    value = arg.resolve(context)
    return value.items() if isinstance(value, dict) else value


class MapXComArg(XComArg):
    def __init__(self, arg: XComArg, function: Callable[[Any], Any]) -> None:
        if hasattr(function, "operator_class"):
            raise ValueError("map() takes a plain function, not a @task")
        self.arg = arg
        self.function = function

    def iter_references(self) -> Any:
        return self.arg.iter_references()

    def resolve(self, context: Any) -> Any:
        return [self.function(item) for item in _items_of(self.arg, context)]

    def describe_length(self) -> Any:
        return self.arg.describe_length()

    def length(self, ti: Any) -> int:
        return self.arg.length(ti)

    def item(self, ti: Any, position: int) -> Any:
        return self.function(self.arg.item(ti, position))


class _Combined(XComArg):
    def __init__(self, args: Sequence[XComArg]) -> None:
        if not all(isinstance(arg, XComArg) for arg in args):
            raise TypeError("zip() and concat() take only the results of tasks")
        self.args = args

    def iter_references(self) -> Iterator[tuple[AbstractOperator, str]]:
        for arg in self.args:
            yield from arg.iter_references()


class ZipXComArg(_Combined):
    def __init__(self, args: Sequence[XComArg], fillvalue: Any = NOTSET) -> None:
        super().__init__(args)
        self.fillvalue = fillvalue

    def resolve(self, context: Any) -> Any:
        columns = [_items_of(arg, context) for arg in self.args]
        return list(zip(*columns) if self.fillvalue is NOTSET else zip_longest(*columns, fillvalue=self.fillvalue))

    def describe_length(self) -> Any:
        return {"shortest" if self.fillvalue is NOTSET else "longest": [arg.describe_length() for arg in self.args]}

    def length(self, ti: Any) -> int:
        return (min if self.fillvalue is NOTSET else max)(arg.length(ti) for arg in self.args)

    def item(self, ti: Any, position: int) -> Any:
        fills = self.fillvalue is not NOTSET
        return tuple(
            self.fillvalue if fills and position >= arg.length(ti) else arg.item(ti, position) for arg in self.args
        )


class ConcatXComArg(_Combined):
    def resolve(self, context: Any) -> Any:
        return [item for arg in self.args for item in _items_of(arg, context)]

    def describe_length(self) -> Any:
        return {"sum": [arg.describe_length() for arg in self.args]}

    def length(self, ti: Any) -> int:
        return sum(arg.length(ti) for arg in self.args)

    def item(self, ti: Any, position: int) -> Any:
        for arg in self.args[:-1]:
            length = arg.length(ti)
            if position < length:
                return arg.item(ti, position)
            position -= length
        return self.args[-1].item(ti, position)
