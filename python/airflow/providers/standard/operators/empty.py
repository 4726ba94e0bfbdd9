from __future__ import annotations

from typing import TYPE_CHECKING

from airflow.sdk.bases.operator import BaseOperator

if TYPE_CHECKING:
    from airflow.sdk import Context


class EmptyOperator(BaseOperator):
    """Marks a place in the graph. The engine passes it without starting a process."""

    ui_color = "#e8f7e4"
    inherits_from_empty_operator = True

    def execute(self, context: Context) -> None:
        pass
