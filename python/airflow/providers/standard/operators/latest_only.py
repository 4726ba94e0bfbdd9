from __future__ import annotations

from typing import TYPE_CHECKING

from airflow.providers.standard.utils.waiting import now, run_date
from airflow.sdk.bases.branch import BaseBranchOperator
from airflow.timetables.base import DataInterval, TimeRestriction

if TYPE_CHECKING:
    from airflow.sdk import Context


class LatestOnlyOperator(BaseBranchOperator):
    """Skips its direct downstream tasks in a scheduled run that a later one has overtaken."""

    ui_color = "#e9ffdb"

    def choose_branch(self, context: Context) -> list[str]:
        if context["dag_run"].run_type == "manual" or self._is_latest(context):
            return sorted(self.downstream_task_ids)
        self.log.info("This is not the latest run, so downstream tasks are skipped.")
        return []

    def _is_latest(self, context: Context) -> bool:
        date = run_date(context)
        period = DataInterval(context.get("data_interval_start") or date, context.get("data_interval_end") or date)
        following = self.dag.timetable.next_dagrun_info(
            last_automated_data_interval=period,
            restriction=TimeRestriction(earliest=None, latest=None, catchup=True),
        )
        return following is None or period.end <= now() <= following.data_interval.end
