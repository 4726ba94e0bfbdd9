"""The older path to the time zone helpers."""

from typing import Any

from airflow.sdk import timezone as _timezone
from airflow.sdk.timezone import *  # noqa: F403


def __getattr__(name: str) -> Any:
    return getattr(_timezone, name)
