from __future__ import annotations

from collections.abc import Iterable
from datetime import datetime, time, timedelta
from typing import TYPE_CHECKING, Any

from airflow.exceptions import AirflowException
from airflow.providers.standard.utils.arguments import renamed
from airflow.providers.standard.utils.waiting import now, run_date
from airflow.sdk import timezone
from airflow.sdk.bases.branch import BaseBranchOperator

if TYPE_CHECKING:
    from airflow.sdk import Context


class BranchDateTimeOperator(BaseBranchOperator):
    """Branches on whether the clock, or the logical date, is between two bounds."""

    def __init__(
        self,
        *,
        follow_task_ids_if_true: str | Iterable[str],
        follow_task_ids_if_false: str | Iterable[str],
        target_lower: datetime | time | None,
        target_upper: datetime | time | None,
        use_task_logical_date: bool = False,
        **kwargs: Any,
    ) -> None:
        self.use_task_logical_date = renamed(kwargs, "use_task_execution_date", use_task_logical_date)
        super().__init__(**kwargs)
        if target_lower is None and target_upper is None:
            raise AirflowException(f"Task {self.task_id!r} needs target_lower, target_upper or both.")
        self.follow_task_ids_if_true = follow_task_ids_if_true
        self.follow_task_ids_if_false = follow_task_ids_if_false
        self.target_lower = target_lower
        self.target_upper = target_upper

    def choose_branch(self, context: Context) -> str | Iterable[str]:
        moment = run_date(context) if self.use_task_logical_date else now()
        lower, upper = (self._on_day_of(moment, bound) for bound in (self.target_lower, self.target_upper))
        has_time_of_day = isinstance(self.target_lower, time) or isinstance(self.target_upper, time)
        if has_time_of_day and lower and upper and upper < lower:
            upper += timedelta(days=1)
        inside = (lower or moment) <= moment <= (upper or moment)
        return self.follow_task_ids_if_true if inside else self.follow_task_ids_if_false

    def _on_day_of(self, moment: datetime, bound: datetime | time | None) -> datetime | None:
        dated = datetime.combine(moment.date(), bound) if isinstance(bound, time) else bound
        return timezone.coerce_datetime(dated, self.dag.timezone)
