from __future__ import annotations

from typing import TYPE_CHECKING

from airflow.sdk.bases.operator import BaseOperator

if TYPE_CHECKING:
    from airflow.sdk import Context


class SmoothOperator(BaseOperator):
    """Writes one line to its log, which makes it a test that tasks run."""

    def execute(self, context: Context) -> None:
        self.log.info("All is running smoothly.")
