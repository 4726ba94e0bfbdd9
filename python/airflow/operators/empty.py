"""Airflow 2's path."""

from airflow.providers.standard.operators.empty import EmptyOperator as EmptyOperator
