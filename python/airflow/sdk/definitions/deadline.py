"""Alerts that fire when a run is still unfinished at some time."""

from __future__ import annotations

from datetime import datetime, timedelta
from typing import Any, NoReturn

from airflow.sdk.definitions.callback import Callback
from leeward.control import stamp
from leeward.unsupported import Unsupported


class DeadlineReference:
    """Each is the engine's own form of the reference."""

    DAGRUN_LOGICAL_DATE = "logical_date"
    DAGRUN_QUEUED_AT = "queued_at"

    @staticmethod
    def FIXED_DATETIME(moment: datetime) -> dict[str, str]:
        return {"fixed": stamp(moment)}

    @staticmethod
    def AVERAGE_RUNTIME(*_: Any, **__: Any) -> NoReturn:
        raise Unsupported("DeadlineReference.AVERAGE_RUNTIME", "Use DAGRUN_QUEUED_AT with a fixed interval.")


class DeadlineAlert:
    def __init__(self, reference: Any, interval: timedelta, callback: Callback, name: str | None = None) -> None:
        if not isinstance(callback, Callback):
            raise TypeError("A deadline's callback must be an AsyncCallback or a SyncCallback")
        if not isinstance(interval, timedelta):
            raise TypeError(f"A deadline's interval must be a timedelta, not {interval!r}")
        self.reference = reference
        self.interval = interval
        self.callback = callback
        self.name = name
