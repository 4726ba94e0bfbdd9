"""What a task yields to add detail to an asset's event."""

from __future__ import annotations

from typing import Any


class Metadata:
    def __init__(self, asset: Any, extra: dict[str, Any] | None = None, alias: Any = None) -> None:
        self.asset = asset
        self.extra = extra or {}
        self.alias = alias
