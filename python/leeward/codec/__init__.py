"""Turns XComs into strict JSON and back, exactly, and never through pickle.

What JSON can hold stays plain. Anything else becomes `{"$type": kind, "value": ...}`.
"""

from __future__ import annotations

from math import isfinite
from typing import Any

TAG = "$type"
_SCALARS = frozenset({str, int, float, bool, type(None)})
_SMALLEST_INTEGER = -(2**63)
_LARGEST_INTEGER = 2**63 - 1


def tagged(kind: str, value: Any) -> dict[str, Any]:
    return {TAG: kind, "value": value}


def encode(value: Any) -> Any:
    """The result shares nothing with `value` that could change."""
    kind = type(value)
    if kind is str:
        return value if value.isascii() else _encode_text(value)
    if kind is int:
        return value if _SMALLEST_INTEGER <= value <= _LARGEST_INTEGER else tagged("int", hex(value))
    if value is None or kind is bool:
        return value
    if kind is float:
        return value if isfinite(value) else tagged("float", repr(value))
    if kind is list:
        return [encode(item) for item in value]
    if kind is dict:
        return _encode_dict(value)
    if kind is tuple:
        return tagged("tuple", [encode(item) for item in value])
    from leeward.codec.objects import encode_object

    return encode_object(value)


def decode(data: Any) -> Any:
    kind = type(data)
    if kind is list:
        return [item if type(item) in _SCALARS else decode(item) for item in data]
    if kind is not dict:
        return data
    if TAG in data and len(data) == 2 and "value" in data and isinstance(data[TAG], str):
        if data[TAG] == "tuple":
            return tuple(decode(data["value"]))
        from leeward.codec.objects import decoder_for

        decoder = decoder_for(data[TAG])
        if decoder:
            return decoder(decode(data["value"]))
    return {key: item if type(item) in _SCALARS else decode(item) for key, item in data.items()}


def _encode_text(text: str) -> Any:
    try:
        text.encode()
    except UnicodeEncodeError:
        return tagged("str", text.encode(errors="surrogatepass").hex())
    return text


def _encode_dict(mapping: dict[Any, Any]) -> Any:
    encoded = {}
    for key, item in mapping.items():
        name = key if type(key) is str and key.isascii() else _key_as_text(key)
        if name is None or name == TAG or name in encoded:
            return tagged("dict", [[encode(key), encode(item)] for key, item in mapping.items()])
        encoded[name] = encode(item)
    return encoded


def _key_as_text(key: Any) -> str | None:
    """Scalar keys become strings as they do in Airflow, since DAGs rely on that."""
    if isinstance(key, str):
        return str.__str__(key) if isinstance(_encode_text(key), str) else None
    if key is None or isinstance(key, (int, float)):
        import json

        return json.dumps(key)
    return None
