"""Small functions that providers and DAG files borrow."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

from airflow.configuration import conf
from airflow.exceptions import AirflowException
from airflow.sdk.bases.operator import chain as chain
from airflow.sdk.bases.operator import cross_downstream as cross_downstream
from airflow.sdk.definitions._internal.types import NOTSET

_T = TypeVar("_T")


def validate_key(k: object, max_length: int = 250) -> None:
    if not isinstance(k, str):
        raise TypeError(f"An id must be text, not {k!r}.")
    if len(k) > max_length or not re.fullmatch(r"[\w.-]+", k):
        raise AirflowException(f"The id {k!r} must be 1 to {max_length} letters, digits, dashes, dots or underscores.")


def is_container(obj: Any) -> bool:
    return isinstance(obj, Iterable) and not isinstance(obj, str)


def as_tuple(obj: Any) -> tuple[Any, ...]:
    return tuple(obj) if is_container(obj) else (obj,)


def chunks(items: Sequence[_T], chunk_size: int) -> Iterator[Sequence[_T]]:
    if chunk_size < 1:
        raise ValueError(f"chunk_size must be at least 1, not {chunk_size}.")
    return (items[start : start + chunk_size] for start in range(0, len(items), chunk_size))


def as_flattened_list(iterable: Iterable[Iterable[_T]]) -> list[_T]:
    return [item for inner in iterable for item in inner]


def partition(pred: Callable[[_T], bool], iterable: Iterable[_T]) -> tuple[Iterator[_T], Iterator[_T]]:
    """The items that fail the test, then those that pass."""
    items = list(iterable)
    return (item for item in items if not pred(item)), filter(pred, items)


def convert_camel_to_snake(camel_str: str) -> str:
    return (camel_str[:1] + re.sub("(?<![A-Z])(?=[A-Z])", "_", camel_str[1:])).lower()


def merge_dicts(dict1: dict[Any, Any], dict2: dict[Any, Any]) -> dict[Any, Any]:
    """At every depth. The second wins."""
    shared = {
        key: merge_dicts(dict1[key], value)
        for key, value in dict2.items()
        if isinstance(value, dict) and isinstance(dict1.get(key), dict)
    }
    return {**dict1, **dict2, **shared}


def exactly_one(*args: Any) -> bool:
    return len([value for value in args if value]) == 1


def at_most_one(*args: Any) -> bool:
    return len([value for value in args if value is not NOTSET and value]) <= 1


def prune_dict(val: Any, mode: str = "strict") -> Any:
    """Without `None` at any depth or, in `truthy` mode, without anything false."""
    if mode not in ("strict", "truthy"):
        raise ValueError(f"mode must be 'strict' or 'truthy', not {mode!r}.")

    def stays(value: Any) -> bool:
        return value is not None if mode == "strict" else bool(value)

    if isinstance(val, dict):
        return {key: pruned for key, value in val.items() if stays(pruned := prune_dict(value, mode))}
    if isinstance(val, list):
        return [pruned for value in val if stays(pruned := prune_dict(value, mode))]
    return val


def parse_template_string(template_string: str) -> tuple[str | None, Any]:
    import jinja2

    return (None, jinja2.Template(template_string)) if "{{" in template_string else (template_string, None)


def build_airflow_dagrun_url(dag_id: str, run_id: str, base_url: str | None = None) -> str:
    from urllib.parse import quote

    base = (base_url or conf.get("api", "base_url")).rstrip("/")
    return f"{base}/dags/{dag_id}/runs/{quote(run_id, safe='')}"
