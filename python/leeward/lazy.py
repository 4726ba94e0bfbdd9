"""Module attributes that are imported on first use, which keeps `import airflow` light."""

from __future__ import annotations

import sys
from importlib import import_module
from typing import Any


def load(package: str, name: str, homes: dict[str, str]) -> Any:
    """`homes` maps a name to the module that defines it or, if the module has that name, is it."""
    if name not in homes:
        raise AttributeError(f"module {package!r} has no attribute {name!r}")
    module = import_module(homes[name], package)
    value = vars(module).get(name, module) if homes[name].endswith(f".{name}") else getattr(module, name)
    setattr(sys.modules[package], name, value)
    return value


def import_name(path: str) -> Any:
    module, _, name = path.rpartition(".")
    return getattr(import_module(module), name)
