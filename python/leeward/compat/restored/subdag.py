from __future__ import annotations

from typing import Any

from airflow.sdk.bases.operator import BaseOperator
from leeward.unsupported import Unsupported


class SubDagOperator(BaseOperator):
    def __init__(self, **kwargs: Any) -> None:
        raise Unsupported("SubDagOperator", "Put its tasks in a TaskGroup.")
