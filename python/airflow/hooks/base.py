"""Airflow 2's path."""

from airflow.sdk.bases.hook import BaseHook as BaseHook
