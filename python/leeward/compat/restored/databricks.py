"""The Databricks provider's links to its pages in Airflow's web server. Here they lead nowhere."""

from __future__ import annotations

from typing import Any

from airflow.sdk.bases.operatorlink import BaseOperatorLink


class WorkflowJobRunLink(BaseOperatorLink):
    name = "Databricks"

    def get_link(self, operator: Any, *, ti_key: Any) -> str:
        return ""


WorkflowJobRepairAllFailedLink = WorkflowJobRepairSingleTaskLink = WorkflowJobRunLink


def store_databricks_job_run_link(*args: Any, **kwargs: Any) -> None:
    pass
