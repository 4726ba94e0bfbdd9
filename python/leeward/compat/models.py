"""The names of `airflow.models` that work, since they are not just tables."""

from __future__ import annotations

from collections.abc import Sequence

from airflow.dag_processing.dagbag import DagBag as DagBag
from airflow.sdk.bases.operator import BaseOperator as BaseOperator
from airflow.sdk.bases.operatorlink import BaseOperatorLink as BaseOperatorLink
from airflow.sdk.bases.skipmixin import SkipMixin as SkipMixin
from airflow.sdk.bases.xcom import BaseXCom as BaseXCom
from airflow.sdk.definitions._internal.contextmanager import DagContext as DagContext
from airflow.sdk.definitions.context import Context as Context
from airflow.sdk.definitions.mappedoperator import MappedOperator as MappedOperator
from airflow.sdk.execution_time.task_runner import TaskInstance as TaskInstance
from airflow.sdk.execution_time.task_runner import TaskInstanceKey as TaskInstanceKey
from airflow.sdk.execution_time.xcom import XCom as XCom
from leeward.turn.dag_run import DagRun as DagRun

Operator = BaseOperator
RuntimeTaskInstanceProtocol = TaskInstance
DagRunProtocol = DagRun
LazyXComAccess = LazyXComSelectSequence = Sequence
XCOM_RETURN_KEY = BaseXCom.XCOM_RETURN_KEY
# The size below which providers put a file's content in an XCom.
MAX_XCOM_SIZE = 49_344
ID_LEN = 250
