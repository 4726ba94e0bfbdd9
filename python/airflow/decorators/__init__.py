"""Airflow 2's path."""

from airflow.sdk import dag as dag
from airflow.sdk import setup as setup
from airflow.sdk import task as task
from airflow.sdk import task_group as task_group
from airflow.sdk import teardown as teardown
from airflow.sdk.bases.decorator import TaskDecorator as TaskDecorator
