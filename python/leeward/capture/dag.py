"""Compiles a DAG to the engine's `DagDef`."""

from __future__ import annotations

import os
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

from airflow.exceptions import AirflowException, ParamValidationError
from airflow.sdk import timezone
from airflow.sdk.bases.operator import as_list
from airflow.sdk.definitions._internal.types import NOTSET
from airflow.sdk.definitions.dag import DAG
from leeward import defaults
from leeward.capture.errors import DefinitionError, count, given, seconds, text
from leeward.capture.params import compile_params
from leeward.capture.task import compile_task
from leeward.codec.display import display
from leeward.control import stamp
from leeward.unsupported import Unsupported

_BAD_SETTING = (ValueError, TypeError, AirflowException, Unsupported)
_AMBIGUOUS = (
    "This file is valid in both Airflow 2 and Airflow 3, and they would schedule it differently. "
    "Put `airflow = 2` or `airflow = 3` in leeward.toml, or set LEEWARD_AIRFLOW."
)
# The other `default_args` are for operators, and may be passwords.
_SHOWN_DEFAULTS = ("owner", "retries", "retry_delay", "depends_on_past", "pool", "queue", "execution_timeout")


def compile_dag(dag: DAG) -> dict[str, Any]:
    """The engine checks the graph itself: ids, cycles, limits and the schedule's text."""
    task = None
    try:
        first, last = date_bounds(dag)
        compiled = _settings(dag, first, last)
        compiled["tasks"] = tasks = []
        for task in dag.tasks:
            tasks.append(compile_task(task, first, last))
    except _BAD_SETTING as error:
        place = f"DAG {dag.dag_id!r}" + (f", task {task.task_id!r}" if task else "")
        raise DefinitionError(f"{place}: {error}", (task and task._source_line) or dag._source_line) from None
    return compiled


def date_bounds(dag: DAG) -> tuple[datetime | None, datetime | None]:
    """From the first start of any task to the last end, if all have one."""
    starts = [
        date
        for date in (dag._plain_start_date, *(task._plain_start_date for task in dag.tasks))
        if isinstance(date, datetime)
    ]
    ends = [task._plain_end_date for task in dag.tasks]
    all_end = ends and all(isinstance(date, datetime) for date in ends)
    first = min(starts, default=dag.default_args.get("start_date"))
    return first, (dag._plain_end_date or max(ends)) if all_end else dag._plain_end_date


def _settings(dag: DAG, first: datetime | None, last: datetime | None) -> dict[str, Any]:
    timetable = dag.timetable
    timetable.validate()
    schedule = timetable.describe()
    _check_schedule(dag, schedule)
    paused = dag.is_paused_upon_creation
    return {
        "dag_id": dag.dag_id,
        "file": os.path.relpath(dag.fileloc or "."),
        "line": dag._source_line,
        "airflow": f"v{dag.flavor}",
        "timetable": {
            "schedule": schedule,
            "timezone": timezone.describe_zone(dag._zone),
            "start_date": first and stamp(first),
            "end_date": last and stamp(last),
            "catchup": dag.catchup,
        },
        "assets": timetable.asset_condition and timetable.asset_condition.describe_condition(),
        "schedule_withheld": _AMBIGUOUS if _is_ambiguous(dag, first) else None,
        "paused_at_creation": defaults.flag("core", "dags_are_paused_at_creation", True)
        if paused is None
        else bool(paused),
        "max_active_runs": min(count("max_active_runs", dag.max_active_runs), timetable.active_runs_limit or 2**31),
        "max_active_tasks": count("max_active_tasks", dag.max_active_tasks),
        "max_active_tasks_across_runs": dag.flavor == 2,
        "max_consecutive_failed_runs": count("max_consecutive_failed_dag_runs", dag.max_consecutive_failed_dag_runs),
        "run_timeout": seconds("dagrun_timeout", dag.dagrun_timeout) or None,
        "fail_fast": dag.fail_fast,
        "deadlines": [
            {"reference": alert.reference, "interval": alert.interval.total_seconds()}
            for alert in as_list(dag.deadline)
        ],
        "callbacks": {
            "success": bool(dag.on_success_callback),
            "failure": bool(dag.on_failure_callback),
            "sla_miss": bool(dag.sla_miss_callback) or any(task.sla and task.email for task in dag.tasks),
        },
        "params": compile_params(dag.params),
        "groups": list(_groups(dag)),
        "display_name": None if dag.dag_display_name == dag.dag_id else text(dag.dag_display_name),
        "description": text(dag.description),
        "doc_md": _documentation(dag),
        "tags": sorted({str(tag) for tag in dag.tags}),
        "details": _details(dag),
    }


def _check_schedule(dag: DAG, schedule: Any) -> None:
    if dag._schedule is not NOTSET and schedule != "never":
        try:
            dag.params.validate()
        except ParamValidationError as error:
            raise ValueError(f"{error}. A scheduled run has no conf, so every param needs a valid default.") from None
    allowed = {getattr(kind, "value", kind) for kind in as_list(dag.allowed_run_types)}
    if allowed and not allowed >= {"manual", "backfill"}:
        raise Unsupported("allowed_run_types", "Remove it, or check `dag_run.run_type` in the first task.")


def _is_ambiguous(dag: DAG, first: datetime | None) -> bool:
    # Airflow 2 schedules nothing without a start date.
    if dag._evidence.decided or first is None:
        return False
    as_2, as_3 = dag._timetable_as(2), dag._timetable_as(3)
    return as_2.describe() != as_3.describe() or (as_3.periodic and dag._catchup_as(2) != dag._catchup_as(3))


def _groups(dag: DAG) -> Iterator[dict[str, Any]]:
    groups: Any = dag.task_group_dict.values()
    for group in groups:
        yield {
            "group_id": group.group_id,
            "parent": group.parent_group.group_id,
            "label": text(group.label),
            "tooltip": text(group.tooltip or None),
            "mapped": group.expand_input.describe_length() if group.is_mapped else None,
        }


def _documentation(dag: DAG) -> str | None:
    """`doc_md` may name a Markdown file beside the DAG's."""
    documentation = text(dag.doc_md)
    if documentation and documentation.endswith(".md") and "\n" not in documentation:
        path = os.path.join(dag.folder, documentation)
        if os.path.isfile(path):
            with open(path, encoding="utf-8-sig") as file:
                return file.read()
    return documentation


def _details(dag: DAG) -> dict[str, Any]:
    shown = {name: dag.default_args[name] for name in _SHOWN_DEFAULTS if name in dag.default_args}
    details = {
        "default_args": {
            name: value.total_seconds() if isinstance(value, timedelta) else value for name, value in shown.items()
        },
        "owner_links": dag.owner_links,
        "render_template_as_native_obj": dag.render_template_as_native_obj,
        "template_searchpath": list(dag.template_searchpath or ()),
    }
    return {name: display(value) for name, value in given(details).items()}
