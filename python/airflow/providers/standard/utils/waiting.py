"""What the operators that hand their wait to the engine have in common."""

from __future__ import annotations

from datetime import datetime, timezone
from typing import TYPE_CHECKING, Any, NoReturn

from airflow.exceptions import AirflowSensorTimeout, AirflowSkipException

if TYPE_CHECKING:
    from airflow.sdk import BaseOperator, BaseSensorOperator, Context


def now() -> datetime:
    return datetime.now(timezone.utc)


def run_date(context: Context) -> Any:
    """The logical date or, for a run that has none, the time it was meant to start."""
    return context.get("logical_date") or context["dag_run"].run_after


def can_leave_process(operator: BaseOperator, context: Context, *methods: str) -> bool:
    """Whether ending the turn here would lose none of the user's code.

    It would if a subclass wraps one of `methods`, or if another task called this operator's `execute`.
    """
    return context.get("task") is operator and all(
        getattr(type(operator), method).__module__.startswith("airflow.providers.standard.") for method in methods
    )


def time_out(sensor: BaseSensorOperator) -> NoReturn:
    error = AirflowSkipException if sensor.soft_fail else AirflowSensorTimeout
    raise error(f"The sensor's timeout of {sensor.timeout:g} seconds has passed.")
