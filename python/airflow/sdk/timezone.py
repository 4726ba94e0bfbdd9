"""Time zone helpers. pendulum is imported only by those that must return its types."""

from __future__ import annotations

import datetime as dt
import os
from typing import TYPE_CHECKING, Any

from leeward import defaults

if TYPE_CHECKING:
    from pendulum import DateTime

    utc: dt.tzinfo


def __getattr__(name: str) -> Any:
    if name in ("utc", "UTC"):
        return parse_timezone("UTC")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def default_zone() -> dt.tzinfo:
    name = defaults.text("core", "default_timezone") or "utc"
    if name.lower() == "utc":
        return dt.timezone.utc
    return local_timezone() if name == "system" else parse_timezone(name)


def aware(value: dt.datetime, zone: dt.tzinfo | None = None) -> dt.datetime:
    """Puts a naive time in `zone`, or else in the project's default zone."""
    if value.tzinfo is not None:
        return value
    zone = zone or default_zone()
    return value.replace(tzinfo=zone) if zone is dt.timezone.utc else make_aware(value, zone)


def describe_zone(zone: dt.tzinfo | str) -> str | int:
    """An IANA name, or seconds east of UTC."""
    if isinstance(zone, str):
        return "UTC" if zone.lower() == "utc" else zone
    name = getattr(zone, "key", None) or getattr(zone, "zone", None)
    # dateutil knows a zone only by the file that it came from.
    name = name or getattr(zone, "_filename", "").rpartition(f"zoneinfo{os.sep}")[2]
    if name and not os.path.isabs(name):
        return str(name)
    offset = zone.utcoffset(None)
    if offset is None:
        raise ValueError(f"The time zone {zone!r} has no name. Use one such as ZoneInfo('Europe/Paris').")
    return int(offset.total_seconds()) or "UTC"


def parse_timezone(name: str | int) -> dt.tzinfo:
    import pendulum

    return pendulum.timezone(name)


def local_timezone() -> dt.tzinfo:
    from pendulum.tz.local_timezone import get_local_timezone

    return get_local_timezone()


def is_localized(value: dt.datetime) -> bool:
    return value.utcoffset() is not None


def is_naive(value: dt.datetime) -> bool:
    return value.utcoffset() is None


def utcnow() -> dt.datetime:
    return dt.datetime.now(dt.timezone.utc)


def utc_epoch() -> dt.datetime:
    return dt.datetime(1970, 1, 1, tzinfo=dt.timezone.utc)


def convert_to_utc(value: dt.datetime | None) -> Any:
    return None if value is None else coerce_datetime(value).in_timezone("UTC")


def make_aware(value: Any, timezone: Any = None) -> Any:
    if value is None:
        return None
    if is_localized(value):
        raise ValueError(f"{value} has a time zone already")
    zone: Any = timezone or default_zone()
    # A time that a clock change repeats is taken at its second pass.
    value = value.replace(fold=1)
    attach = getattr(zone, "localize", None) or getattr(zone, "convert", None)
    return attach(value) if attach else value.replace(tzinfo=zone)


def make_naive(value: dt.datetime, timezone: dt.tzinfo | None = None) -> dt.datetime:
    if is_naive(value):
        raise ValueError(f"{value} has no time zone to remove")
    local = dt.datetime.fromtimestamp(value.timestamp(), timezone or default_zone())
    return local.replace(microsecond=value.microsecond, tzinfo=None)


def datetime(*args: Any, **kwargs: Any) -> dt.datetime:
    kwargs.setdefault("tzinfo", parse_timezone(describe_zone(default_zone())))
    return dt.datetime(*args, **kwargs)


def parse(string: str, timezone: Any = None, *, strict: bool = False) -> Any:
    import pendulum

    return pendulum.parse(string, tz=timezone or describe_zone(default_zone()), strict=strict)


def coerce_datetime(value: dt.datetime | None, tz: dt.tzinfo | None = None) -> Any:
    if value is None:
        return None
    import pendulum

    value = aware(value, tz)
    if value.tzinfo is dt.timezone.utc:
        return pendulum.DateTime(*value.timetuple()[:6], value.microsecond, tzinfo=pendulum.UTC)
    return pendulum.instance(value)


def from_timestamp(timestamp: float, tz: Any = "UTC") -> DateTime:
    import pendulum

    return pendulum.from_timestamp(timestamp, describe_zone(local_timezone() if tz == "local" else tz))  # type: ignore[arg-type]
