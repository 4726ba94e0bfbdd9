"""The context's `var` and `conn`, and its form in the environment."""

from __future__ import annotations

from typing import Any

from airflow.exceptions import AirflowNotFoundException
from airflow.sdk.definitions._internal.types import NOTSET
from airflow.sdk.definitions.variable import Variable
from airflow.sdk.execution_time.asset_events import InletEventsAccessors as InletEventsAccessors
from airflow.sdk.execution_time.asset_events import OutletEventAccessors as OutletEventAccessors
from airflow.sdk.execution_time.state_store import NEVER_EXPIRE as NEVER_EXPIRE


class _ByName:
    def get(self, name: str, default: Any = NOTSET) -> Any:
        raise NotImplementedError

    def __getattr__(self, name: str) -> Any:
        # Python and Jinja probe objects for such attributes.
        if name.startswith(("__", "jinja_")):
            raise AttributeError(name)
        return self.get(name)

    def __getitem__(self, name: str) -> Any:
        return self.get(name)


class VariableAccessor(_ByName):
    def __init__(self, deserialize_json: bool) -> None:
        self._deserialize_json = deserialize_json

    def get(self, key: str, default: Any = NOTSET) -> Any:
        return Variable.get(key, default, self._deserialize_json)


class ConnectionAccessor(_ByName):
    def get(self, conn_id: str, default_conn: Any = NOTSET) -> Any:
        from airflow.sdk.definitions.connection import Connection

        try:
            return Connection.get(conn_id)
        except AirflowNotFoundException:
            if default_conn is NOTSET:
                raise
            return default_conn


def context_get_outlet_events(context: Any) -> OutletEventAccessors:
    return context.setdefault("outlet_events", OutletEventAccessors())


def context_to_airflow_vars(context: Any, in_env_var_format: bool = False) -> dict[str, str]:
    ti, task, run = (context.get(name) for name in ("task_instance", "task", "dag_run"))
    email = getattr(task, "email", None)
    logical_date = getattr(run, "logical_date", None)
    values = {
        "dag_email": ",".join(map(str, email)) if isinstance(email, (list, tuple)) else email,
        "dag_owner": getattr(task, "owner", None),
        "dag_id": getattr(ti, "dag_id", None),
        "task_id": getattr(ti, "task_id", None),
        "execution_date" if getattr(run, "_flavor", 3) == 2 else "logical_date": logical_date
        and logical_date.isoformat(),
        "try_number": getattr(ti, "try_number", None),
        "dag_run_id": getattr(run, "run_id", None),
    }
    return {
        f"AIRFLOW_CTX_{name.upper()}" if in_env_var_format else f"airflow.ctx.{name}": str(value)
        for name, value in values.items()
        if value
    }
