"""The results of a mapped task."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any


class LazyXComSequence(Sequence[Any]):
    """Reads one value for an index, and all of them only for a loop or a slice."""

    def __init__(self, xcoms: Any, task_id: str, key: str) -> None:
        self._xcoms = xcoms
        self._task_id = task_id
        self._key = key
        self._values: list[Any] | None = None
        self._length: int | None = None

    @classmethod
    def of(cls, values: list[Any]) -> LazyXComSequence:
        sequence = cls(None, "", "")
        sequence._values = values
        return sequence

    def _all(self) -> list[Any]:
        if self._values is None:
            self._values = self._xcoms.all_of(self._task_id, self._key)
        return self._values

    def __len__(self) -> int:
        if self._values is not None:
            return len(self._values)
        if self._length is None:
            self._length = self._xcoms.map_length(self._task_id, self._key)
        return self._length

    def __getitem__(self, index: Any) -> Any:
        if self._values is not None or isinstance(index, slice):
            return self._all()[index]
        return self._xcoms.map_item(self._task_id, self._key, range(len(self))[index], True)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._all())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and self._all() == list(other)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy, or a value sent to another interpreter, is a plain list."""
        return list, (self._all(),)

    def __repr__(self) -> str:
        return repr(self._all())

    def __display__(self) -> str:
        return f"(the results of {self._task_id})" if self._task_id else repr(self)
