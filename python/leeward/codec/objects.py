"""The XCom forms of the standard library's types and of users' classes."""

from __future__ import annotations

import sys
from base64 import b64decode, b64encode
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import date, datetime, time, timedelta, timezone, tzinfo
from enum import Enum
from importlib import import_module
from typing import Any

from leeward.codec import encode, tagged

_ARRAY_LIBRARIES = ("numpy", "pandas", "polars")
# Classes that are rebuilt from their own `str`.
_TEXTUAL = {
    "decimal.Decimal": "decimal",
    "fractions.Fraction": "fraction",
    "uuid.UUID": "uuid",
    "pathlib.Path": "path",
    "pathlib.PurePosixPath": "pure_path",
    "builtins.complex": "complex",
}


def encode_object(value: Any) -> Any:
    kind = type(value)
    if kind.__module__.partition(".")[0] in _ARRAY_LIBRARIES and not isinstance(value, (float, str)):
        from leeward.codec.arrays import encode_array

        found = encode_array(value)
    else:
        found = _describe_time(value) or _describe_instance(value) or _describe_builtin(value)
    if found:
        return tagged(found[0], encode(found[1]))
    for plain in (int, float):
        if isinstance(value, plain):
            return encode(plain(value))
    if isinstance(value, str):
        return encode(str.__str__(value))
    if isinstance(value, Mapping):
        return encode(dict(value))
    if isinstance(value, Sequence):
        return encode(list(value))
    raise TypeError(
        f"A value of type {kind.__module__}.{kind.__qualname__} cannot be an XCom. Use plain data or a "
        "dataclass, or give the class `serialize` and `deserialize` methods."
    )


def _describe_builtin(value: Any) -> tuple[str, Any] | None:
    for collection in (tuple, set, frozenset, deque):
        if isinstance(value, collection):
            return collection.__name__, list(value)
    if isinstance(value, (bytes, bytearray)):
        return "bytes" if isinstance(value, bytes) else "bytearray", b64encode(value).decode()
    for path, name in _TEXTUAL.items():
        module, _, class_name = path.partition(".")
        if module in sys.modules and isinstance(value, getattr(sys.modules[module], class_name)):
            return name, str(value)
    return None


def _describe_time(value: Any) -> tuple[str, Any] | None:
    prefix = "pendulum." if type(value).__module__.startswith("pendulum") else ""
    if isinstance(value, datetime):
        wall = datetime.combine(date(value.year, value.month, value.day), datetime.time(value))
        zone: Any = value.tzinfo
        # pytz has one object for each offset of a zone, and leaves `fold` unset.
        fold = not value.dst() if hasattr(zone, "localize") else value.fold
        return f"{prefix}datetime", [wall.isoformat(), zone, int(fold)]
    if isinstance(value, date):
        return f"{prefix}date", date.isoformat(value)
    if isinstance(value, time):
        return "time", [time(value.hour, value.minute, value.second, value.microsecond).isoformat(), value.tzinfo]
    if isinstance(value, timedelta):
        whole = timedelta(seconds=value.total_seconds()) if prefix else value
        return "timedelta", [whole.days, whole.seconds, whole.microseconds]
    if isinstance(value, tzinfo):
        from airflow.sdk.timezone import describe_zone

        if type(value).__module__.startswith("pytz") and getattr(value, "zone", None):
            return "pytz.timezone", describe_zone(value)
        return f"{prefix}timezone", "UTC" if value is timezone.utc else describe_zone(value)
    return None


def _describe_instance(value: Any) -> tuple[str, Any] | None:
    kind = type(value)
    form = _form_of(kind)
    if form is None:
        return None
    state: Any
    if form == "custom":
        state = [value.serialize(), getattr(kind, "__version__", 0)]
    elif form == "enum":
        state = value.value
    elif form == "namedtuple":
        state = list(value)
    elif form == "pydantic":
        state = dict(value)
    elif form == "attrs":
        state = {field.name: getattr(value, field.name) for field in kind.__attrs_attrs__}
    else:
        from dataclasses import fields

        state = {field.name: getattr(value, field.name) for field in fields(value)}
    return form, {"module": kind.__module__, "class": kind.__qualname__, "state": state}


def _form_of(kind: Any) -> str | None:
    if hasattr(kind, "serialize") and hasattr(kind, "deserialize"):
        return "custom"
    if issubclass(kind, Enum):
        return "enum"
    if issubclass(kind, tuple) and hasattr(kind, "_fields"):
        return "namedtuple"
    marks = {"__dataclass_fields__": "dataclass", "__attrs_attrs__": "attrs", "model_construct": "pydantic"}
    return next((form for mark, form in marks.items() if hasattr(kind, mark)), None)


def _rebuild(form: str, stored: dict[str, Any]) -> Any:
    kind, state = find_class(stored["module"], stored["class"]), stored["state"]
    # An XCom can be posted from outside, so it must not be able to call just anything.
    if _form_of(kind) != form:
        raise TypeError(f"An XCom names the class {stored['class']}, which is not of the kind {form!r}")
    if form == "custom":
        return kind.deserialize(*state)
    if form == "enum":
        return kind(state)
    if form == "namedtuple":
        return kind._make(state)
    if form == "pydantic":
        return kind.model_construct(**state)
    value = object.__new__(kind)
    for name, item in state.items():
        object.__setattr__(value, name, item)
    return value


def find_class(module: str, qualified_name: str) -> Any:
    found: Any = import_module(module)
    for name in qualified_name.split("."):
        found = getattr(found, name, None)
    if isinstance(found, type):
        return found
    # A class made inside a function, such as that of a `@dag`, has no path to it.
    for kind in _all_classes():
        if kind.__qualname__ == qualified_name and kind.__module__ == module:
            return kind
    raise TypeError(f"The class {module}.{qualified_name} is not defined in this task's process")


def _all_classes() -> Iterator[type]:
    pending, seen = [object], set()
    while pending:
        for kind in reversed(type.__subclasses__(pending.pop())):
            if id(kind) not in seen:
                seen.add(id(kind))
                pending.append(kind)
                yield kind


def _zone(zone: str | int) -> tzinfo:
    if zone == "UTC":
        return timezone.utc
    if isinstance(zone, int):
        return timezone(timedelta(seconds=zone))
    from zoneinfo import ZoneInfo

    return ZoneInfo(zone)


def _datetime(kind: Any, stored: list[Any]) -> Any:
    wall = datetime.fromisoformat(stored[0])
    if hasattr(stored[1], "localize"):
        return stored[1].localize(wall, is_dst=not stored[2])
    return kind(*wall.timetuple()[:6], wall.microsecond, tzinfo=stored[1], fold=stored[2])


_DECODERS: dict[str, Callable[[Any], Any]] = {
    "int": lambda digits: int(digits, 16),
    "float": float,
    "str": lambda digits: bytes.fromhex(digits).decode(errors="surrogatepass"),
    "dict": dict,
    "set": set,
    "frozenset": frozenset,
    "deque": deque,
    "bytes": b64decode,
    "bytearray": lambda text: bytearray(b64decode(text)),
    "datetime": lambda stored: _datetime(datetime, stored),
    "date": date.fromisoformat,
    "time": lambda stored: time.fromisoformat(stored[0]).replace(tzinfo=stored[1]),
    "timedelta": lambda parts: timedelta(*parts),
    "timezone": _zone,
    "pendulum.datetime": lambda stored: _datetime(import_module("pendulum").DateTime, stored),
    "pendulum.date": lambda text: import_module("pendulum").Date.fromisoformat(text),
    "pytz.timezone": lambda name: import_module("pytz").timezone(name),
    "pendulum.timezone": lambda zone: import_module("pendulum").timezone(zone),
}


def decoder_for(kind: str) -> Callable[[Any], Any] | None:
    if kind in _DECODERS:
        return _DECODERS[kind]
    if kind in ("custom", "enum", "namedtuple", "pydantic", "attrs", "dataclass"):
        return lambda stored: _rebuild(kind, stored)
    if kind.partition(".")[0] in _ARRAY_LIBRARIES:
        from leeward.codec.arrays import DECODERS

        return DECODERS.get(kind)
    return next((find_class(*path.split(".")) for path, name in _TEXTUAL.items() if name == kind), None)
