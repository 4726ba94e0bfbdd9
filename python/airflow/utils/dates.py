from __future__ import annotations

from datetime import datetime, timedelta, timezone

from leeward.unsupported import Unsupported

__airflow_only__ = {"days_ago": 2, "date_range": 2, "parse_execution_date": 2}

cron_presets = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@quarterly": "0 0 1 */3 *",
    "@yearly": "0 0 1 1 *",
}


def days_ago(n: float, hour: int = 0, minute: int = 0, second: int = 0, microsecond: int = 0) -> datetime:
    """Midnight UTC, unless a time is given, `n` days before today."""
    today = datetime.now(timezone.utc)
    return today.replace(hour=hour, minute=minute, second=second, microsecond=microsecond) - timedelta(days=n)


def date_range(
    start_date: datetime, end_date: datetime | None = None, num: int | None = None, delta: timedelta | None = None
) -> list[datetime]:
    """Dates `delta` apart, up to `end_date` or `num` of them. A negative `num` counts back."""
    from airflow.sdk.timezone import coerce_datetime

    if isinstance(delta, str):
        raise Unsupported("date_range with a cron expression", "Use the croniter package.")
    if end_date and (num or end_date < start_date):
        raise ValueError("date_range takes either num, or an end_date that is not before start_date.")
    if not delta:
        return []
    step = -abs(delta) if num and num < 0 else abs(delta)
    last = coerce_datetime(end_date or datetime.now(timezone.utc))
    dates: list[datetime] = []
    while len(dates) < abs(num) if num else coerce_datetime(start_date) <= last:
        dates.append(coerce_datetime(start_date))
        start_date += step
    return sorted(dates)


def parse_execution_date(execution_date_str: str) -> datetime:
    from airflow.sdk.timezone import parse

    return parse(execution_date_str)
