"""The base of operators that choose which tasks follow them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from airflow.sdk.bases.operator import BaseOperator
from airflow.sdk.bases.skipmixin import SkipMixin


class BranchMixIn(SkipMixin):
    def do_branch(self, context: Any, branches_to_execute: str | Iterable[str] | None) -> Any:
        if isinstance(branches_to_execute, Iterator):
            branches_to_execute = list(branches_to_execute)
        self.skip_all_except(context["ti"], branches_to_execute)
        return branches_to_execute


class BaseBranchOperator(BaseOperator, BranchMixIn):
    def choose_branch(self, context: Any) -> str | Iterable[str] | None:
        raise NotImplementedError(f"{self.task_type} has no choose_branch method")

    def execute(self, context: Any) -> Any:
        return self.do_branch(context, self.choose_branch(context))
