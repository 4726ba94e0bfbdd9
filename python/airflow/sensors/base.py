"""Airflow 2's path."""

from airflow.sdk.bases.sensor import BaseSensorOperator as BaseSensorOperator
from airflow.sdk.bases.sensor import PokeReturnValue as PokeReturnValue
from airflow.sdk.bases.sensor import poke_mode_only as poke_mode_only
