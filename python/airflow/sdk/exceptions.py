"""Airflow 3's path to the exceptions."""

from airflow.exceptions import *  # noqa: F403
