"""What a task or group is mapped over, and the arguments that each index gets."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from math import prod
from typing import Any

from airflow.sdk.definitions._internal.mixins import ResolveMixin, references_in
from airflow.sdk.definitions.xcom_arg import XComArg
from leeward.unsupported import Unsupported


def _as_source(value: Any, what: str) -> XComArg | Sequence[Any]:
    if isinstance(value, MappedArgument):
        raise Unsupported("mapping inside a mapped group", "Flatten the two levels in a task, and map once.")
    if isinstance(value, Mapping):
        return list(value.items())
    if isinstance(value, XComArg) or (isinstance(value, Sequence) and not isinstance(value, (str, bytes))):
        return value
    raise ValueError(f"{what} must be a list, a dict or a task's result, not a {type(value).__name__}")


def _describe_length(source: XComArg | Sequence[Any]) -> Any:
    return source.describe_length() if isinstance(source, XComArg) else {"literal": len(source)}


def _length(source: XComArg | Sequence[Any], ti: Any) -> int:
    return source.length(ti) if isinstance(source, XComArg) else len(source)


class ExpandInput:
    value: Any

    def iter_references(self) -> Iterable[tuple[Any, str]]:
        return references_in(self.value)

    def sources(self) -> Iterable[XComArg | Sequence[Any]]:
        """The collections whose lengths decide the number of instances."""
        raise NotImplementedError

    def describe_length(self) -> Any:
        lengths = [_describe_length(source) for source in self.sources()]
        return lengths[0] if len(lengths) == 1 else {"product": lengths}

    def count(self, ti: Any) -> int:
        return prod(_length(source, ti) for source in self.sources())

    def resolve(self, context: Any) -> tuple[Mapping[str, Any], set[int]]:
        """The arguments of this index, and the ids of those that are data and not templates."""
        raise NotImplementedError


class DictOfListsExpandInput(ExpandInput):
    """`expand`: every combination, with the last argument changing fastest."""

    def __init__(self, value: dict[str, Any]) -> None:
        if not value:
            raise TypeError("expand() needs at least one argument to map over")
        self.value = {name: _as_source(each, f"The argument {name!r} of expand()") for name, each in value.items()}

    def sources(self) -> Iterable[XComArg | Sequence[Any]]:
        return list(self.value.values())

    def resolve(self, context: Any) -> tuple[Mapping[str, Any], set[int]]:
        ti = context["ti"]
        rest, first = ti.map_index, next(iter(self.value))
        arguments, data = {}, set()
        for name, source in reversed(self.value.items()):
            position = rest
            if name != first:
                rest, position = divmod(rest, _length(source, ti))
            if isinstance(source, XComArg):
                arguments[name] = source.item(ti, position)
            elif isinstance(source[position], XComArg):
                arguments[name] = source[position].resolve(context)
            else:
                arguments[name] = source[position]
                continue
            data.add(id(arguments[name]))
        return dict(reversed(arguments.items())), data


class ListOfDictsExpandInput(ExpandInput):
    """`expand_kwargs`: one dict of arguments for each index."""

    def __init__(self, value: Any) -> None:
        is_list = isinstance(value, Sequence) and all(isinstance(item, (Mapping, XComArg)) for item in value)
        if not is_list and not isinstance(value, XComArg):
            raise TypeError("expand_kwargs() takes a list of dicts, or a task's result")
        self.value = value

    def sources(self) -> Iterable[XComArg | Sequence[Any]]:
        return [self.value]

    def resolve(self, context: Any) -> tuple[Mapping[str, Any], set[int]]:
        ti = context["ti"]
        item = self.value.item(ti, ti.map_index) if isinstance(self.value, XComArg) else self.value[ti.map_index]
        if isinstance(item, XComArg):
            item = item.resolve(context)
        if not isinstance(item, Mapping):
            raise ValueError(f"expand_kwargs() needs dicts, but item {ti.map_index} is a {type(item).__name__}")
        pulled = {name: value.resolve(context) for name, value in item.items() if isinstance(value, XComArg)}
        return {**item, **pulled}, set(map(id, pulled.values()))


class MappedArgument(ResolveMixin):
    """An argument of a mapped group's function."""

    def __init__(self, expand_input: ExpandInput, name: str, default: Sequence[Any] = ()) -> None:
        self._input = expand_input
        self._name = name
        self._default = default

    def iter_references(self) -> Iterator[tuple[Any, str]]:
        yield from self._input.iter_references()

    def resolve(self, context: Any) -> Any:
        ti = context["ti"]
        if ti.group_arguments is None:
            ti.group_arguments, _ = self._input.resolve(context)
        if self._name not in ti.group_arguments and self._default:
            return self._default[0]
        value = ti.group_arguments[self._name]
        return ti.task.render_template(value, context) if any(references_in(value)) else value
