"""The names of Airflow's metadata database, which Leeward does not have.

They all import, so that a helper which is never called breaks no DAG. A few reads and `trigger_dag` go to the
engine. The rest are refused when they are called.
"""

from __future__ import annotations

import functools
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime, timezone
from typing import Any, NoReturn

from airflow.exceptions import DagNotFound, DagRunAlreadyExists, DagRunNotFound, TaskInstanceNotFound
from leeward import other_runs
from leeward.signatures import parameters_of
from leeward.unsupported import Unsupported

_UNAVAILABLE = """
    AssetEvent AssetModel Base BaseJob DagPickle DagTag DagWarning DatasetEvent DatasetModel ImportError Job Log
    ParseImportError Pool RenderedTaskInstanceFields SerializedDagModel SlaMiss TaskFail TaskReschedule Trigger
    SerializedBaseOperator SerializedDAG SimpleTaskInstance
    clear_task_instances delete_dag expand_alias_to_assets expand_alias_to_datasets merge_conn
    set_dag_run_state_to_failed set_dag_run_state_to_running set_dag_run_state_to_success set_state
"""

NEW_SESSION: Any = None


class _Unavailable(type):
    """A class whose every attribute exists, and which refuses every call."""

    def __getattr__(cls, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return unavailable(f"{cls.__name__}.{name}")

    def __call__(cls, *args: Any, **kwargs: Any) -> NoReturn:
        raise Unsupported(
            f"{cls.__name__}, which needs Airflow's metadata database",
            "Use the task's context, DagRun.find, Variable, BaseHook.get_connection or the REST API.",
        )


def unavailable(name: str) -> Any:
    return _Unavailable(name, (), {})


def __getattr__(name: str) -> Any:
    if name not in _UNAVAILABLE.split():
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return globals().setdefault(name, unavailable(name))


class Session:
    """Can be opened, passed along and closed, as helpers do around reads that work without it."""

    def __getattr__(self, name: str) -> Any:
        return getattr(unavailable("Session"), name)

    def close(self) -> None:
        pass

    commit = rollback = flush = expunge_all = close

    def __enter__(self) -> Session:
        return self

    def __exit__(self, *error: object) -> None:
        pass


Session.query = unavailable("Session.query")  # type: ignore[attr-defined]


@contextmanager
def create_session(scoped: bool = True) -> Iterator[Session]:
    yield Session()


def provide_session(func: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(func)
    def with_session(*args: Any, **kwargs: Any) -> Any:
        if "session" not in parameters_of(func).positional[: len(args)]:
            kwargs.setdefault("session", Session())
        return func(*args, **kwargs)

    return with_session


class _DagRow:
    def __init__(self, dag: other_runs.Definition) -> None:
        self.dag_id = dag.model["dag_id"]
        self.fileloc = dag.model["file"]
        self.description = dag.model["description"]
        self.is_paused = dag.is_paused
        self.is_active = True

    def get_is_paused(self, **_: Any) -> bool:
        return self.is_paused

    def __getattr__(self, name: str) -> NoReturn:
        raise Unsupported(f"DagModel.{name}", "Use the REST API.")


class DagModel(metaclass=_Unavailable):
    @staticmethod
    def get_dagmodel(dag_id: str, session: Any = None) -> _DagRow | None:
        dag = other_runs.definition(dag_id)
        return _DagRow(dag) if dag else None

    get_current = get_dagmodel


def get_last_dagrun(dag_id: str, session: Any = None, include_externally_triggered: bool = False) -> Any:
    from leeward.turn.dag_run import DagRun

    runs = DagRun.find(dag_id, external_trigger=None if include_externally_triggered else False)
    return runs[-1] if runs else None


def get_task_instance(dag_id: str, task_id: str, execution_date: datetime) -> Any:
    from leeward.turn.dag_run import DagRun

    runs = DagRun.find(dag_id, execution_date=execution_date)
    if not runs:
        raise DagRunNotFound(f"The DAG {dag_id!r} has no run for {execution_date}")
    ti = runs[0].get_task_instance(task_id)
    if ti is None:
        raise TaskInstanceNotFound(f"The run {runs[0].run_id!r} of {dag_id!r} has no task {task_id!r}")
    return ti


def trigger_dag(
    dag_id: str,
    run_id: str | None = None,
    conf: dict[str, Any] | str | None = None,
    execution_date: datetime | None = None,
    replace_microseconds: bool = True,
    *,
    logical_date: datetime | None = None,
    triggered_by: Any = None,
) -> Any:
    """Starts a run, and gives its `DagRun`."""
    from leeward.turn.dag_run import DagRun

    if other_runs.definition(dag_id) is None:
        raise DagNotFound(f"There is no DAG {dag_id!r} to trigger.")
    date = logical_date or execution_date or datetime.now(timezone.utc)
    run_id, is_new = other_runs.trigger(
        dag_id,
        run_id=run_id,
        logical_date=date.replace(microsecond=0) if replace_microseconds else date,
        conf=json.loads(conf) if isinstance(conf, str) else conf,
    )
    if not is_new:
        raise DagRunAlreadyExists(f"The DAG {dag_id!r} already has the run {run_id!r}.")
    return next(iter(DagRun.find(dag_id=dag_id, run_id=run_id)), None)


class Client:
    """Airflow 2's client of its own process."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        pass

    trigger_dag = staticmethod(trigger_dag)

    def __getattr__(self, name: str) -> Any:
        return getattr(unavailable("Client"), name)
