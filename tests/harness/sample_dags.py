"""DAG files that tests share."""

import textwrap

PRELUDE = '''
import os
import time
from datetime import datetime, timedelta, timezone

from airflow.providers.standard.operators.bash import BashOperator
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, Asset, Param, Variable, task

START = datetime(2024, 1, 1, tzinfo=timezone.utc)


def wait_for_gate(name="gate"):
    """Holds the task until the test calls `open_gate`."""
    print("at the gate", flush=True)
    while not Variable.get(f"{name}_UNIQUE", default=None):
        time.sleep(0.1)


@task
def gate(name="gate"):
    wait_for_gate(name)

'''


def dag_file(body):
    """`body`, after the usual imports and a `gate` task."""
    return PRELUDE + textwrap.dedent(body)


def open_gate(home, name="gate"):
    home.api.post("variables", {"key": home.id(name), "value": "open"})


ETL = dag_file("""
    with DAG("etl_UNIQUE", schedule=None, params={"factor": Param(2, type="integer"), "fail": False}):

        @task
        def extract():
            print("extracting")
            return [time.time_ns(), 21]

        @task
        def transform(extracted, params):
            assert not params["fail"], "asked to fail"
            return extracted[1] * params["factor"]

        transform(extract()) >> BashOperator(task_id="load", bash_command="echo loading {{ params.factor }}")
""")
