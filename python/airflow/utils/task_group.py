"""Airflow 2's path."""

from airflow.sdk.definitions.taskgroup import MappedTaskGroup as MappedTaskGroup
from airflow.sdk.definitions.taskgroup import TaskGroup as TaskGroup
