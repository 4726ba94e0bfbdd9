"""Airflow 3's names for writing DAGs. Each is imported on first use; the stub beside this file has their types."""

from __future__ import annotations

from typing import Any

from leeward import lazy
from leeward.unsupported import Unsupported

__version__ = "1.3.2"

_NAMES = {
    ".bases.branch": "BaseBranchOperator BranchMixIn",
    ".bases.hook": "BaseHook",
    ".bases.notifier": "BaseNotifier",
    ".bases.operator": "BaseAsyncOperator BaseOperator chain chain_linear cross_downstream",
    ".bases.operatorlink": "BaseOperatorLink",
    ".bases.sensor": "BaseSensorOperator PokeReturnValue",
    ".bases.skipmixin": "SkipMixin",
    ".bases.xcom": "BaseXCom",
    ".definitions.asset": "Asset AssetAccessControl AssetAlias AssetAll AssetAny AssetWatcher",
    ".definitions.asset.decorators": "asset",
    ".definitions.asset.metadata": "Metadata",
    ".definitions.callback": "AsyncCallback SyncCallback",
    ".definitions.connection": "Connection",
    ".definitions.context": "Context get_current_context get_parsing_context",
    ".definitions.dag": "DAG dag",
    ".definitions.deadline": "DeadlineAlert DeadlineReference",
    ".definitions.decorators": "setup task task_group teardown",
    ".definitions.edges": "EdgeModifier Label",
    ".definitions.param": "Param ParamsDict",
    ".definitions.retry_policy": "ExceptionRetryPolicy RetryAction RetryDecision RetryPolicy RetryRule",
    ".definitions.taskgroup": "TaskGroup",
    ".definitions.template": "literal",
    ".definitions.variable": "Variable",
    ".definitions.xcom_arg": "XComArg",
    "airflow.configuration": "conf",
    "airflow.timetables.assets": "AssetOrTimeSchedule",
    "airflow.timetables.events": "EventsTimetable",
    "airflow.timetables.interval": "CronDataIntervalTimetable DeltaDataIntervalTimetable",
    "airflow.timetables.trigger": "CronTriggerTimetable DeltaTriggerTimetable MultipleCronTriggerTimetable",
    "airflow.utils.state": "DagRunState TaskInstanceState",
    "airflow.utils.trigger_rule": "TriggerRule",
    "airflow.utils.weight_rule": "WeightRule",
    ".execution_time.task_runner": "TaskInstance",
    ".execution_time.state_store": "NEVER_EXPIRE",
    ".io.path": "ObjectStoragePath",
    ".execution_time.macros": "macros",
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names.split()}
__all__ = sorted(_HOMES)

_PARTITIONS = ("asset partitions", "Schedule on the whole asset, and put the partition in the event's `extra`.")
_DEADLINES = ("custom deadline references", "Use the run's logical date, its queued time or a fixed time.")
_REFUSED = {
    "BaseDeadlineReference": _DEADLINES,
    "deadline_reference": _DEADLINES,
    "MinimumCount": _PARTITIONS,
    "WaitForAll": _PARTITIONS,
}


def __getattr__(name: str) -> Any:
    if name in _REFUSED:
        return _refusal(name, *_REFUSED[name])
    if "Partition" in name or name.endswith(("Mapper", "Window")):
        return _refusal(name, *_PARTITIONS)
    return lazy.load(__name__, name, _HOMES)


def _refusal(name: str, feature: str, instead: str) -> type:
    """Providers import these names without using them, so only their use is refused."""

    def refuse(*_: Any, **__: Any) -> None:
        raise Unsupported(f"{feature} ({name})", instead)

    return type(name, (), {"__new__": refuse})
