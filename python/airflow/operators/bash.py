"""Airflow 2's path."""

from airflow.providers.standard.operators.bash import BashOperator as BashOperator
