"""Tells an argument that was left out from one that is `None`."""

from typing import Any


class ArgNotSet:
    def __repr__(self) -> str:
        return "NOTSET"

    def __reduce__(self) -> str:
        """Copies are the one instance."""
        return "NOTSET"


NOTSET: Any = ArgNotSet()
SET_DURING_EXECUTION: Any = "(set when the task runs)"


def is_arg_set(value: Any) -> bool:
    return not isinstance(value, ArgNotSet)
