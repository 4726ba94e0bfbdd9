"""Builds the DAG, its groups and its edges."""

from __future__ import annotations

import os
from graphlib import TopologicalSorter
from typing import Any

from airflow.sdk import DAG, Param, TaskGroup, timezone
from airflow.utils.module_loading import import_string
from leeward import flavor, host
from leeward.capture import DefinitionError
from leeward.yaml_tasks import settings
from leeward.yaml_tasks.names import NAMES
from leeward.yaml_tasks.objects import Objects, moment, seconds
from leeward.yaml_tasks.task import build_task


def build(definition: dict[str, Any], *, complete: bool = False) -> DAG:
    """With `complete`, `definition` gains the settings that its Python operators choose for themselves."""
    flavor.evidence = flavor.Evidence()
    flavor.note(2 if definition["airflow"] == "v2" else 3)
    path = os.path.join(host.settings["root"], definition["file"])
    objects = Objects(os.path.dirname(path))
    dag = _dag(definition, objects)
    dag.fileloc = path
    groups = _groups(definition, dag)
    tasks = {task["task_id"]: task for task in definition["tasks"]}
    for task_id in TopologicalSorter({name: task.get("upstream", ()) for name, task in tasks.items()}).static_order():
        task = tasks[task_id]
        try:
            built = build_task(task, groups[task.get("group")], objects)
            if complete and "body" not in task:
                settings.adopt(task, built)
        except Exception as error:
            message = f"task {task_id!r}: {type(error).__name__}: {error}"
            if isinstance(error, ModuleNotFoundError) and str(error) == f"No module named {error.name!r}":
                message += ". If it is a package, add it to requirements.txt"
            raise DefinitionError(message, task.get("line")) from error
        built.set_upstream([dag.task_dict[name] for name in task.get("upstream", ())])
        objects.tasks[task_id] = built
    dag.default_args = objects.make(definition["details"]["yaml"].get("default_args", {}))
    return dag


def _dag(definition: dict[str, Any], objects: Objects) -> DAG:
    spec, timetable = definition["details"]["yaml"], definition["timetable"]
    arguments = objects.arguments(spec.get("arguments", {}))
    for name in {"user_defined_macros", "user_defined_filters"}.intersection(arguments):
        arguments[name] = _imported(arguments[name])
    arguments["user_defined_macros"] = {**NAMES, **arguments.get("user_defined_macros", {})}
    zone = timezone.parse_timezone(timetable["timezone"])
    dag = DAG(
        definition["dag_id"],
        description=definition["description"],
        schedule=_schedule(timetable["schedule"]),
        start_date=moment(timetable["start_date"], zone),
        end_date=moment(timetable["end_date"], zone),
        catchup=timetable["catchup"],
        params={param["name"]: _param(param) for param in definition["params"]},
        template_searchpath=[os.path.join(host.settings["root"], folder) for folder in spec["folders"]],
        render_template_as_native_obj=spec.get("native_objects", False),
        max_active_runs=definition["max_active_runs"],
        max_active_tasks=definition["max_active_tasks"],
        dagrun_timeout=seconds(definition["run_timeout"]),
        doc_md=definition["doc_md"],
        tags=definition["tags"],
        dag_display_name=definition["display_name"],
        auto_register=False,
        **arguments,
    )
    dag._zone = zone
    return dag


def _imported(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _imported(item) for name, item in value.items()}
    return import_string(value) if isinstance(value, str) else value


def _param(param: dict[str, Any]) -> Param:
    default = {} if param["required"] else {"default": param["value"]}
    return Param(**default, description=param["description"], **(param["schema"] or {}))


def _schedule(schedule: Any) -> Any:
    """The engine does the scheduling. This is for templates, such as Airflow 2's `next_ds`."""
    if isinstance(schedule, str):
        return None if schedule == "never" else f"@{schedule}"
    from airflow.timetables import events, interval, trigger

    ((kind, parts),) = schedule.items()
    if kind == "cron_interval":
        return interval.CronDataIntervalTimetable(parts["cron"], parts["timezone"])
    if kind == "cron_trigger":
        period = _delta(parts["interval"])
        return trigger.MultipleCronTriggerTimetable(*parts["crons"], timezone=parts["timezone"], interval=period)
    if kind == "delta_interval":
        return interval.DeltaDataIntervalTimetable(_delta(parts["delta"]))
    if kind == "delta_trigger":
        return trigger.DeltaTriggerTimetable(_delta(parts["delta"]), interval=_delta(parts["interval"]))
    return events.EventsTimetable([timezone.parse(date) for date in parts["dates"]], parts["restrict_to_events"])


def _delta(delta: dict[str, Any]) -> Any:
    if not delta["months"]:
        return seconds(delta["seconds"])
    from dateutil.relativedelta import relativedelta

    return relativedelta(months=delta["months"], seconds=delta["seconds"])


def _groups(definition: dict[str, Any], dag: DAG) -> dict[str | None, TaskGroup]:
    members = [(task.get("group"), task["task_id"]) for task in definition["tasks"]]
    members += [(group["parent"], group["group_id"]) for group in definition["groups"]]
    unprefixed = {group for group, member in members if not member.startswith(f"{group}.")}
    groups: dict[str | None, TaskGroup] = {None: dag.task_group}
    for group in definition["groups"]:
        parent, group_id = groups[group["parent"]], group["group_id"]
        name = group_id.removeprefix(parent.child_id(""))
        groups[group_id] = TaskGroup(name, prefix_group_id=group_id not in unprefixed, parent_group=parent, dag=dag)
    return groups
