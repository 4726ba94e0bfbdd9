"""Cluster policies: the `dag_policy` and `task_policy` of a project's `airflow_local_settings`."""

from __future__ import annotations

import os
from typing import Any

from airflow.exceptions import AirflowClusterPolicySkipDag
from leeward import host


def local_settings() -> dict[str, Any]:
    """What the project's `airflow_local_settings.py` defines, if it has one."""
    folders = (
        os.path.join(host.settings["root"], "config"),
        host.settings["plugins_folder"],
        host.settings["dags_folder"],
    )
    path = next(filter(os.path.isfile, (os.path.join(each, "airflow_local_settings.py") for each in folders)), None)
    if path is None:
        return {}
    import runpy

    return runpy.run_path(path, run_name="airflow_local_settings")


def apply_policies(dags: list[Any]) -> list[Any]:
    """Gives the DAGs that no policy hides. A policy's other exceptions fail the file."""
    policies = local_settings() if dags else {}
    kept = []
    for dag in dags:
        try:
            if "dag_policy" in policies:
                policies["dag_policy"](dag)
            for task in dag.tasks if "task_policy" in policies else ():
                policies["task_policy"](task)
        except AirflowClusterPolicySkipDag:
            continue
        kept.append(dag)
    return kept
