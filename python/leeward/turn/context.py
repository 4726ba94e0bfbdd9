"""How each name in a task's context is worked out."""

from __future__ import annotations

import copy
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import cache, partial
from typing import TYPE_CHECKING, Any

from airflow.sdk.bases.operator import as_list
from airflow.sdk.definitions.context import Context
from airflow.sdk.definitions.param import ParamsDict
from airflow.sdk.execution_time import macros
from airflow.sdk.execution_time.asset_events import InletEventsAccessors, OutletEventAccessors, TriggeringEvents
from airflow.sdk.execution_time.context import ConnectionAccessor, VariableAccessor
from airflow.sdk.execution_time.state_store import TaskStateStoreAccessor
from airflow.sdk.timezone import coerce_datetime
from leeward import defaults
from leeward.unsupported import Missing

if TYPE_CHECKING:
    from leeward.turn.state import Turn

    Makers = dict[str, Callable[[Turn], Any]]

FORMATS: dict[str, Callable[[Any], str]] = {
    "ds": lambda time: time.strftime("%Y-%m-%d"),
    "ds_nodash": lambda time: time.strftime("%Y%m%d"),
    "ts": lambda time: time.isoformat(),
    "ts_nodash": lambda time: time.strftime("%Y%m%dT%H%M%S"),
    "ts_nodash_with_tz": lambda time: time.isoformat().replace("-", "").replace(":", ""),
}


def build(turn: Turn) -> Context:
    is_dated = turn.flavor == 2 or turn.run._info.get("logical_date") is not None
    return Context.lazy(makers(turn.flavor, is_dated, turn.task is not None), turn)


@cache
def makers(flavor: int, is_dated: bool, has_task: bool) -> Makers:
    found = {**_of_run(), **_of_last_success(flavor)}
    if has_task:
        found.update(_of_task())
    if is_dated:
        found.update(_of_dates())
    found.update(_only_in_2() if flavor == 2 else _only_in_3())
    return found


def _of_run() -> Makers:
    return {
        "dag": lambda turn: turn.dag,
        "dag_run": lambda turn: turn.run,
        "run_id": lambda turn: turn.run.run_id,
        "params": _params,
        "macros": lambda _: macros,
        "var": lambda _: {"value": VariableAccessor(False), "json": VariableAccessor(True)},
        "conn": lambda _: ConnectionAccessor(),
        "test_mode": lambda _: False,
    }


def _of_task() -> Makers:
    return {
        "task": lambda turn: turn.task,
        "ti": lambda turn: turn.ti,
        "task_instance": lambda turn: turn.ti,
        "task_instance_key_str": _key_text,
        "inlets": lambda turn: turn.task.inlets,
        "outlets": lambda turn: turn.task.outlets,
        "inlet_events": lambda turn: InletEventsAccessors(turn.task.inlets),
        "outlet_events": lambda turn: OutletEventAccessors(as_list(turn.task.outlets)),
        "map_index_template": lambda turn: turn.task.map_index_template,
    }


def _of_dates() -> Makers:
    def formatted(form: Callable[[Any], str], turn: Turn) -> str:
        return form(turn.run.logical_date)

    def as_pendulum(name: str, turn: Turn) -> Any:
        return coerce_datetime(getattr(turn.run, name))

    return {
        **{name: partial(formatted, form) for name, form in FORMATS.items()},
        **{name: partial(as_pendulum, name) for name in ("logical_date", "data_interval_start", "data_interval_end")},
    }


def _of_last_success(flavor: int) -> Makers:
    def read(name: str, turn: Turn) -> Any:
        if "last_success" not in turn.notes:
            turn.notes["last_success"] = turn.run.get_previous_dagrun("success")
        return coerce_datetime(getattr(turn.notes["last_success"], name, None))

    def proxy(name: str, turn: Turn) -> Any:
        """As in Airflow 3, and so a function that takes `**context` causes no query."""
        from lazy_object_proxy import Proxy

        return Proxy(partial(read, name, turn))

    names = ["data_interval_start", "data_interval_end", "start_date", "end_date"]
    if flavor == 2:
        return {f"prev_{name}_success": partial(read, name) for name in (*names, "execution_date")}
    return {f"prev_{name}_success": partial(proxy, name) for name in names}


def _only_in_3() -> Makers:
    return {
        "triggering_asset_events": lambda turn: TriggeringEvents(turn.run.consumed_asset_events, by_uri=False),
        "task_reschedule_count": lambda turn: turn.waits,
        "task_state_store": lambda turn: TaskStateStoreAccessor(turn.ti),
        "asset_state_store": lambda _: Missing("asset_state_store", "Keep the value in a Variable."),
        "partition_key": lambda _: None,
        "partition_date": lambda _: None,
    }


def _only_in_2() -> Makers:
    def conf(_: Turn) -> Any:
        from airflow.configuration import conf

        return conf

    def formatted(form: Callable[[Any], str], day: Callable[[Turn], Any], turn: Turn) -> str | None:
        time = day(turn)
        return form(time) if time else None

    days: Makers = {
        "yesterday": lambda turn: _logical_date(turn) - timedelta(days=1),
        "tomorrow": lambda turn: _logical_date(turn) + timedelta(days=1),
        "prev": lambda turn: turn.context["prev_execution_date"],
        "next": lambda turn: turn.context["next_execution_date"],
    }
    return {
        "conf": conf,
        "expanded_ti_count": _instance_count,
        "execution_date": lambda turn: turn.context["logical_date"],
        "prev_execution_date": _previous_execution_date,
        "next_execution_date": _next_execution_date,
        "triggering_dataset_events": lambda turn: TriggeringEvents(turn.run.consumed_asset_events, by_uri=True),
        **{
            f"{name}_{form}": partial(formatted, FORMATS[form], day)
            for name, day in days.items()
            for form in ("ds", "ds_nodash")
        },
    }


def _instance_count(turn: Turn) -> int | None:
    task = turn.task and turn.dag.get_task(turn.ti.task_id)
    mapped = task and (task if task.is_mapped else task.get_closest_mapped_task_group())
    return mapped.expand_input.count(turn.ti) if mapped else None


def _logical_date(turn: Turn) -> datetime:
    return turn.run.logical_date or turn.run._run_after


def _previous_execution_date(turn: Turn) -> Any:
    """For a run started by hand, Airflow 2 gives its own date as both the previous and the next."""
    if turn.run.external_trigger:
        return turn.context["logical_date"]
    return turn.dag.previous_schedule(turn.context["logical_date"])


def _next_execution_date(turn: Turn) -> Any:
    if turn.run.external_trigger:
        return turn.context["logical_date"]
    if turn.run.data_interval_end != turn.run.logical_date and turn.dag.timetable.periodic:
        return turn.context["data_interval_end"]
    return turn.dag.following_schedule(turn.context["logical_date"])


def _key_text(turn: Turn) -> str:
    run = turn.run
    return (
        f"{run.dag_id}__{turn.ti.task_id}__{FORMATS['ds_nodash'](run.logical_date) if run.logical_date else run.run_id}"
    )


def _params(turn: Turn) -> dict[str, Any]:
    """The task's params over the DAG's, and the run's conf over both."""
    params = ParamsDict(turn.dag.params)
    own = turn.task and (turn.task._merged_params or turn.task._task_params)
    if hasattr(own, "keys"):
        params.update(ParamsDict(own))
    overrides = turn.run.conf if defaults.flag("core", "dag_run_conf_overrides_params", True) else None
    values = params.validate(overrides)
    return copy.deepcopy(values) if turn.shares_process else values
