"""The settings that every task has, on their way from the engine to an operator, and back."""

from __future__ import annotations

from datetime import timedelta
from typing import Any

from airflow.sdk import Asset, AssetAlias
from leeward.capture.task import compile_task
from leeward.yaml_tasks.objects import Objects, moment, seconds

_SAME_NAMES = (
    "owner",
    "queue",
    "depends_on_past",
    "wait_for_downstream",
    "priority_weight",
    "weight_rule",
    "trigger_rule",
    "max_active_tis_per_dag",
    "max_active_tis_per_dagrun",
)
_CHOSEN_BY_CLASS = (
    *_SAME_NAMES,
    "role",
    "retry",
    "execution_timeout",
    "sla",
    "pools",
    "reuse_process",
    "inlets",
    "outlets",
)
# A definition leaves these values out.
_USUAL = {
    "trigger_rule": "all_success",
    "depends_on_past": False,
    "wait_for_downstream": False,
    "weight_rule": "downstream",
    "queue": "default",
    "pool": "default_pool",
    "pool_slots": 1,
    "retry_delay": timedelta(minutes=5),
    "retry_exponential_backoff": False,
    "execution_timeout": None,
    "do_xcom_push": True,
}


def arguments_of(task: dict[str, Any], objects: Objects) -> dict[str, Any]:
    """A Python operator is given only what the file says, and in the way that the file says it."""
    spec, values = task["details"]["yaml"], _values(task)
    if "body" in task:
        return values
    values = _USUAL | values
    own, inherited = (
        {name: values[name] for name in spec.get(names, ()) if name in values}
        for names in ("own_settings", "default_settings")
    )
    return {**own, "default_args": objects.arguments(spec.get("default_args", {})) | inherited}


def adopt(task: dict[str, Any], operator: Any) -> None:
    """Tells the engine what the operator's class or decorator has chosen, such as a trigger rule of its own."""
    made = compile_task(operator, None, None)
    for name in _CHOSEN_BY_CLASS:
        task.pop(name, None)
    task.update({name: made[name] for name in _CHOSEN_BY_CLASS if name in made})
    task["callbacks"] = task.get("callbacks", {}) | made.get("callbacks", {})
    task["details"] = made.get("details", {}) | task["details"]


def _values(task: dict[str, Any]) -> dict[str, Any]:
    retry, details, spec = task.get("retry", {}), task["details"], task["details"]["yaml"]
    pool: dict[str, Any] = next(iter(task.get("pools", ())), {})
    settings = {
        **{name: task.get(name) for name in _SAME_NAMES},
        **{name: details.get(name) for name in ("params", "email", "doc_md", "executor_config")},
        **{name: [_asset(asset) for asset in task.get(name, ())] or None for name in ("inlets", "outlets")},
        "retries": retry.get("retries", 0),
        "retry_delay": seconds(retry.get("delay")),
        "retry_exponential_backoff": retry.get("backoff"),
        "max_retry_delay": seconds(retry.get("max_delay")),
        "execution_timeout": seconds(task.get("execution_timeout")),
        "sla": seconds(task.get("sla")),
        "start_date": moment(task.get("start_date")),
        "end_date": moment(task.get("end_date")),
        "pool": pool.get("pool"),
        "pool_slots": pool.get("slots"),
        "do_xcom_push": False if spec.get("discards_result") else None,
        "multiple_outputs": spec.get("multiple_outputs"),
        "map_index_template": spec.get("map_index_template"),
    }
    if details.get("email"):
        settings.update({name: spec.get(name, False) for name in ("email_on_failure", "email_on_retry")})
    return {name: value for name, value in settings.items() if value is not None}


def _asset(asset: dict[str, Any]) -> Any:
    if asset["is_alias"]:
        return AssetAlias(asset["name"])
    return Asset(asset["name"], asset["uri"], group=asset["group"], extra=asset["extra"])
