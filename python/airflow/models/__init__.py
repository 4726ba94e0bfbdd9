"""Airflow 2's path. The names of its database tables are supplied by `leeward.compat`."""

from airflow.sdk import DAG as DAG
from airflow.sdk import BaseOperator as BaseOperator
from airflow.sdk import BaseOperatorLink as BaseOperatorLink
from airflow.sdk import Connection as Connection
from airflow.sdk import Param as Param
from airflow.sdk import Variable as Variable
