"""Cluster policies: the `dag_policy` and `task_policy` of a project's `airflow_local_settings`."""

from __future__ import annotations

import os
from typing import Any

from airflow.exceptions import AirflowClusterPolicySkipDag
from leeward import host


def apply_policies(dags: list[Any]) -> list[Any]:
    """Gives the DAGs that no policy hides. A policy's other exceptions fail the file."""
    folders = (
        os.path.join(host.settings["root"], "config"),
        host.settings["plugins_folder"],
        host.settings["dags_folder"],
    )
    path = next(filter(os.path.isfile, (os.path.join(each, "airflow_local_settings.py") for each in folders)), None)
    if path is None or not dags:
        return dags
    import runpy

    policies = runpy.run_path(path, run_name="airflow_local_settings")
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
