"""Compiles a task to the engine's `TaskDef`."""

from __future__ import annotations

from datetime import datetime
from typing import Any

from airflow.sdk.bases.operator import DEFAULT_POOL, as_list, as_trigger_rule
from airflow.sdk.definitions.asset import Asset, AssetAlias
from airflow.utils.trigger_rule import TriggerRule
from airflow.utils.weight_rule import WeightRule
from leeward.capture.errors import count, given, seconds, text
from leeward.capture.params import compile_params
from leeward.codec.display import display
from leeward.control import stamp
from leeward.unsupported import Unsupported

_DOCS = ("doc", "doc_md", "doc_json", "doc_yaml", "doc_rst")
_FAIL_FAST_RULES = (TriggerRule.ALL_SUCCESS, TriggerRule.ALL_DONE_SETUP_SUCCESS)


def compile_task(task: Any, first: datetime | None, last: datetime | None) -> dict[str, Any]:
    """`first` and `last` are the bounds of the DAG's timetable."""
    dag, callbacks = task.dag, _callbacks(task)
    start, end = (
        date if isinstance(date, datetime) else None for date in (task._plain_start_date, task._plain_end_date)
    )
    labels = {
        name: dag.get_edge_info(name, task.task_id).get("label") for name in task.upstream_task_ids if dag.edge_info
    }
    if task.depends_on_past and task.wait_for_past_depends_before_skipping:
        raise Unsupported("wait_for_past_depends_before_skipping", "Remove it: a skip does not wait for the past.")
    if task.run_as_user:
        _check_user(task.run_as_user)
    compiled = given(
        {
            "task_id": task.task_id,
            "line": task._source_line,
            "group": task.task_group.group_id,
            "upstream": sorted(task.upstream_task_ids),
            "labels": {name: str(label) for name, label in labels.items() if label},
            "body": "empty" if _does_nothing(task) and not callbacks else None,
            "mapped": task.is_mapped and task.expand_input.describe_length(),
            "role": "setup" if task.is_setup else task.is_teardown and _teardown(task),
            "trigger_rule": _trigger_rule(task),
            "depends_on_past": bool(task.depends_on_past),
            "wait_for_downstream": bool(task.wait_for_downstream),
            "start_date": start and start != first and stamp(start),
            "end_date": end and end != last and stamp(end),
            "retry": _retry(task),
            "execution_timeout": seconds("execution_timeout", task.execution_timeout),
            "sla": seconds("sla", task.sla),
            "callbacks": callbacks,
            "pools": _pools(task),
            "weight_rule": _weight_rule(task.weight_rule),
            "queue": _queue(task),
            "reuse_process": reuses_process(task),
            "inlets": _assets(task.inlets),
            "outlets": _assets(task.outlets),
            "operator": str(task.operator_name),
            "owner": text(task.owner),
            "display_name": text(task._task_display_name),
            "details": _details(task),
        }
    )
    if task.priority_weight != 1:
        compiled["priority_weight"] = count("priority_weight", task.priority_weight, -(2**31))
    for limit in ("max_active_tis_per_dag", "max_active_tis_per_dagrun"):
        if getattr(task, limit) is not None:
            compiled[limit] = count(limit, getattr(task, limit))
    return compiled


def reuses_process(task: Any) -> bool:
    return bool(_executor_config(task).get("reuse_process"))


def sends_email(task: Any, outcome: str) -> bool:
    return bool(task.email and getattr(task, f"email_on_{outcome}", False))


def _queue(task: Any) -> str | None:
    queue = _executor_config(task).get("queue") or task.queue
    return None if queue == "default" else text(queue)


def _executor_config(task: Any) -> dict[str, Any]:
    return task.executor_config if isinstance(task.executor_config, dict) else {}


def _callbacks(task: Any) -> dict[str, bool]:
    outcomes = ("success", "failure", "retry", "skipped")
    return {name: True for name in outcomes if getattr(task, f"on_{name}_callback") or sends_email(task, name)}


def _does_nothing(task: Any) -> bool:
    """Whether the task is an `EmptyOperator` to which neither a subclass nor an argument adds any work."""
    kind = task.operator_class if task.is_mapped else type(task)
    if not kind.inherits_from_empty_operator or task.on_execute_callback:
        return False
    for base in kind.__mro__:
        if "inherits_from_empty_operator" in vars(base):
            return not (task._pre_execute_hook or task._post_execute_hook)
        if not vars(base).keys().isdisjoint(("execute", "pre_execute", "post_execute")):
            break
    return False


def _assets(lineage: Any) -> list[dict[str, Any]]:
    return [each.describe() for each in as_list(lineage) if isinstance(each, (Asset, AssetAlias))]


def _teardown(task: Any) -> dict[str, Any]:
    return {"teardown": {"fails_run": bool(task.on_failure_fail_dagrun)}}


def _trigger_rule(task: Any) -> str | None:
    rule = as_trigger_rule(task.trigger_rule)
    if task.dag.fail_fast and rule not in _FAIL_FAST_RULES:
        raise ValueError(f"with fail_fast, a task cannot have the trigger rule {rule.value!r}")
    return None if rule is TriggerRule.ALL_SUCCESS else str(rule.value)


def _retry(task: Any) -> dict[str, Any]:
    retry = {"retries": count("retries", task.retries or 0), "delay": seconds("retry_delay", task.retry_delay) or 0}
    backoff = task.retry_exponential_backoff
    if backoff:
        retry["backoff"] = 2.0 if backoff is True else float(backoff)
    if task.max_retry_delay:
        retry["max_delay"] = seconds("max_retry_delay", task.max_retry_delay) or 0
    return retry


def _pools(task: Any) -> list[dict[str, Any]]:
    more = _executor_config(task).get("pools") or {}
    if not isinstance(more, dict):
        raise ValueError("executor_config['pools'] must be a dict of pool names and their slots")
    claims = (
        {}
        if task.pool in (None, DEFAULT_POOL) and task.pool_slots == 1
        else {task.pool or DEFAULT_POOL: task.pool_slots}
    )
    return [{"pool": str(pool), "slots": count("pool_slots", slots, 1)} for pool, slots in {**claims, **more}.items()]


def _weight_rule(rule: Any) -> str | None:
    if not isinstance(rule, str) or "." in rule:
        raise Unsupported("custom weight rules", "Use 'downstream', 'upstream' or 'absolute'.")
    return None if rule == WeightRule.DOWNSTREAM else str(WeightRule(rule))


def _check_user(user: str) -> None:
    import getpass

    # Airflow's own account means "whoever runs the tasks".
    if user not in ("airflow", getpass.getuser()):
        raise Unsupported("run_as_user", "Remove it: every task runs as the user that runs Leeward.")


def _details(task: Any) -> dict[str, Any]:
    kind = task.operator_class if task.is_mapped else type(task)
    links = kind.operator_extra_links
    details = {
        "template_fields": [str(name) for name in _listed(kind.template_fields)],
        "ui_color": task.ui_color != "#fff" and text(task.ui_color),
        "ui_fgcolor": task.ui_fgcolor != "#000" and text(task.ui_fgcolor),
        "class_ref": {"module_path": kind.__module__, "class_name": kind.__name__},
        "executor_config": task.executor_config and display(task.executor_config),
        "extra_links": {str(link.name): link.xcom_key for link in _listed(links) if hasattr(link, "xcom_key")},
    }
    if task._task_params and hasattr(task._task_params, "keys"):
        details["params"] = {param["name"]: param["value"] for param in compile_params(task._task_params)}
    if hasattr(kind, "foreseen_packages"):
        details["packages"] = kind.foreseen_packages(task.partial_kwargs if task.is_mapped else vars(task), task.dag)
    for name in _DOCS:
        if getattr(task, name):
            details[name] = text(getattr(task, name))
    return given(details)


def _listed(attribute: Any) -> Any:
    """A class may compute such an attribute in a property. A set has no stable order."""
    if isinstance(attribute, (set, frozenset)):
        return sorted(attribute, key=str)
    return attribute if isinstance(attribute, (list, tuple)) else ()
