"""Airflow 2's path."""

from airflow.providers.standard.operators.python import BranchPythonOperator as BranchPythonOperator
from airflow.providers.standard.operators.python import PythonOperator as PythonOperator
from airflow.providers.standard.operators.python import ShortCircuitOperator as ShortCircuitOperator
from airflow.providers.standard.operators.python import get_current_context as get_current_context
