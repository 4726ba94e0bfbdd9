from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from airflow.providers.standard.utils.arguments import renamed
from airflow.providers.standard.utils.waiting import now, run_date
from airflow.providers.standard.utils.weekday import WeekDay
from airflow.sdk.bases.branch import BaseBranchOperator

if TYPE_CHECKING:
    from airflow.sdk import Context


class BranchDayOfWeekOperator(BaseBranchOperator):
    """Branches on whether today, or the logical date, is one of the given days."""

    def __init__(
        self,
        *,
        follow_task_ids_if_true: str | Iterable[str],
        follow_task_ids_if_false: str | Iterable[str],
        week_day: str | WeekDay | Iterable[str | WeekDay],
        use_task_logical_date: bool = False,
        **kwargs: Any,
    ) -> None:
        self.use_task_logical_date = renamed(kwargs, "use_task_execution_day", use_task_logical_date)
        super().__init__(**kwargs)
        self.follow_task_ids_if_true = follow_task_ids_if_true
        self.follow_task_ids_if_false = follow_task_ids_if_false
        self.week_day = week_day
        self._days = WeekDay.validate_week_day(week_day)

    def choose_branch(self, context: Context) -> str | Iterable[str]:
        day = run_date(context) if self.use_task_logical_date else now().astimezone(self.dag.timezone)
        return self.follow_task_ids_if_true if day.isoweekday() in self._days else self.follow_task_ids_if_false
