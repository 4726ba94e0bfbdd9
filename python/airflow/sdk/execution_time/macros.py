"""What templates reach as `macros`."""

from __future__ import annotations

import json as json
import time as time
from datetime import datetime as datetime
from datetime import timedelta as timedelta
from importlib import import_module
from typing import Any


def __getattr__(name: str) -> Any:
    if name in ("uuid", "yaml"):
        return import_module(name)
    if name == "random":
        return import_module("random").random
    if name == "dateutil":
        for part in ("parser", "relativedelta", "tz"):
            import_module(f"dateutil.{part}")
        return import_module("dateutil")
    if not name.startswith("_"):
        from airflow.plugins_manager import plugin_macros

        of_plugins = plugin_macros()
        if name in of_plugins:
            return of_plugins[name]
    raise AttributeError(f"There is no macro {name!r}")


def ds_add(ds: str, days: int) -> str:
    if not days:
        return str(ds)
    return (datetime.strptime(str(ds), "%Y-%m-%d") + timedelta(days=days)).date().isoformat()


def ds_format(ds: str, input_format: str, output_format: str) -> str:
    return datetime.strptime(str(ds), input_format).strftime(output_format)


def ds_format_locale(ds: str, input_format: str, output_format: str, locale: Any = None) -> str:
    from babel.dates import format_datetime

    return str(format_datetime(datetime.strptime(str(ds), input_format), output_format, locale=locale or "en_US"))


def datetime_diff_for_humans(dt: Any, since: datetime | None = None) -> str:
    import pendulum

    return str(pendulum.instance(dt).diff_for_humans(since))
