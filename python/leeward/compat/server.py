"""Names from Airflow's scheduler and web server. Files that configure those import them, as do some providers."""

from __future__ import annotations

from typing import Any, TypeVar

from leeward.unsupported import Unsupported

_T = TypeVar("_T")

AUTH_OID, AUTH_DB, AUTH_LDAP, AUTH_REMOTE_USER, AUTH_OAUTH = range(5)
RESOURCE_ASSET, RESOURCE_ASSET_ALIAS, RESOURCE_DAG = "Assets", "Asset Aliases", "DAGs"
RESOURCE_BACKFILL, RESOURCE_DAG_RUN, RESOURCE_DAG_VERSION = "Backfills", "DAG Runs", "DAG Versions"
ACTION_CAN_CREATE, ACTION_CAN_READ = "can_create", "can_read"
ACTION_CAN_EDIT, ACTION_CAN_DELETE = "can_edit", "can_delete"
DEFAULT_LOGGING_CONFIG: dict[str, Any] = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {},
    "filters": {},
    "handlers": {},
    "loggers": {},
}


class _Refused:
    """Can be named and subclassed, but not made."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        name = next(base.__name__ for base in type(self).__mro__ if base.__module__ == __name__)
        raise Unsupported(name, "See docs/compatibility.md for what takes its place.")


class AirflowSecurityManager(_Refused):
    pass


class AssetDetails(_Refused):
    pass


class AssetAliasDetails(_Refused):
    pass


class BaseDagBundle(_Refused):
    pass


class PriorityWeightStrategy:
    """A task whose `weight_rule` is one of these is refused when its DAG loads."""


def hookimpl(function: _T) -> _T:
    """Marks a listener. The loading of its plugin warns that it will not be called."""
    return function


class _Timer:
    duration = 0.0

    def __enter__(self) -> _Timer:
        return self

    def __exit__(self, *error: object) -> None:
        pass

    def start(self) -> _Timer:
        return self

    def stop(self, send: bool = True) -> None:
        pass


class Stats:
    """Sends nothing, as in Airflow until StatsD is set up."""

    @staticmethod
    def incr(*args: Any, **kwargs: Any) -> None:
        pass

    decr = gauge = timing = incr

    @staticmethod
    def timer(*args: Any, **kwargs: Any) -> _Timer:
        return _Timer()
