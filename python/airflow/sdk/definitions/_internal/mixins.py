"""What can stand on either side of `>>`, and what gets its value only when a task runs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from airflow.sdk.definitions._internal.abstractoperator import AbstractOperator
    from airflow.sdk.definitions.edges import EdgeModifier

Other = TypeVar("Other")
Self = TypeVar("Self", bound="DependencyMixin")
_SCALARS = frozenset({str, int, float, bool, type(None)})


class DependencyMixin:
    @property
    def roots(self) -> Sequence[AbstractOperator]:
        """The tasks that an edge into this one reaches."""
        raise NotImplementedError

    @property
    def leaves(self) -> Sequence[AbstractOperator]:
        """The tasks that an edge out of this one leaves."""
        raise NotImplementedError

    def set_downstream(self, task_or_task_list: Any, edge_modifier: EdgeModifier | None = None) -> None:
        for other in parts_of(task_or_task_list):
            other._follow(self, edge_modifier)

    def set_upstream(self, task_or_task_list: Any, edge_modifier: EdgeModifier | None = None) -> None:
        for other in parts_of(task_or_task_list):
            other._precede(self, edge_modifier)

    def _follow(self, upstream: DependencyMixin, label: EdgeModifier | None) -> None:
        roots = self.roots
        for leaf in upstream.leaves:
            for root in roots:
                leaf._add_edge(root, label.label if label else None)

    def _precede(self, downstream: DependencyMixin, label: EdgeModifier | None) -> None:
        downstream._follow(self, label)

    def __rshift__(self, other: Other) -> Other:
        self.set_downstream(other)
        return other

    def __lshift__(self, other: Other) -> Other:
        self.set_upstream(other)
        return other

    def __rrshift__(self: Self, other: Any) -> Self:
        self.set_upstream(other)
        return self

    def __rlshift__(self: Self, other: Any) -> Self:
        self.set_downstream(other)
        return self


def parts_of(side: Any) -> Sequence[DependencyMixin]:
    """One side of an edge, as a list."""
    if isinstance(side, DependencyMixin):
        return (side,)
    parts = list(side) if isinstance(side, Iterable) and not isinstance(side, str) else [side]
    for part in parts:
        if not isinstance(part, DependencyMixin):
            hint = " Call the decorated function to make its task." if hasattr(part, "override") else ""
            raise TypeError(f"An edge joins tasks or groups, but one side is a {type(part).__name__}.{hint}")
    return parts


class ResolveMixin:
    def iter_references(self) -> Iterable[tuple[AbstractOperator, str]]:
        """The tasks and keys of the XComs that the value needs."""
        return ()

    def resolve(self, context: Any) -> Any:
        raise NotImplementedError


def leaves_of(value: Any, seen: set[int] | None = None) -> Iterator[Any]:
    """Everything that rendering `value` would reach."""
    if type(value) in _SCALARS or isinstance(value, ResolveMixin):
        yield value
        return
    inner: Iterable[Any]
    if isinstance(value, dict):
        inner = value.values()
    elif isinstance(value, (list, tuple, set)):
        inner = value
    else:
        inner = [getattr(value, name, None) for name in nested_fields(value)]
    seen = seen or set()
    if inner and id(value) not in seen:
        seen.add(id(value))
        for item in inner:
            if type(item) in _SCALARS:
                yield item
            else:
                yield from leaves_of(item, seen)


def nested_fields(value: Any) -> Sequence[str]:
    fields = None if isinstance(value, type) else getattr(value, "template_fields", None)
    return list(fields) if isinstance(fields, (list, tuple, set, frozenset)) else ()


def references_in(value: Any) -> Iterator[tuple[AbstractOperator, str]]:
    for leaf in leaves_of(value):
        if isinstance(leaf, ResolveMixin):
            yield from leaf.iter_references()
