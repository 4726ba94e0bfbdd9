"""Compiles params."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from airflow.sdk.definitions._internal.types import NOTSET
from airflow.sdk.definitions.param import ParamsDict
from leeward.capture.errors import text
from leeward.codec.display import display


def compile_params(params: Mapping[str, Any] | None) -> list[dict[str, Any]]:
    return [
        {
            "name": str(name),
            "value": None if param.value is NOTSET else display(param.value),
            "required": param.value is NOTSET,
            "description": text(param.description),
            "schema": display(param.schema) or None,
        }
        for name, param in ParamsDict(params).items()
    ]
