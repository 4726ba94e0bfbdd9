"""A run that stays unfinished, with a task in each kind of wait."""

from datetime import timedelta

from airflow.providers.standard.operators.bash import BashOperator
from airflow.providers.standard.operators.hitl import ApprovalOperator
from airflow.providers.standard.sensors.time_delta import TimeDeltaSensor
from airflow.sdk import DAG

with DAG("release_prices", schedule=None, tags=["pricing"], description="Publishes a new price list"):
    build = BashOperator(task_id="build", bash_command="echo built")
    waits = [
        ApprovalOperator(task_id="review", subject="Publish the new prices?", body="**412** prices change."),
        TimeDeltaSensor(task_id="embargo", delta=timedelta(hours=9), deferrable=True),
        BashOperator(task_id="warm_caches", bash_command="echo warming; sleep 3000"),
        BashOperator(task_id="notify_stores", bash_command="exit 1", retries=3, retry_delay=timedelta(hours=2)),
        BashOperator(task_id="print_labels", bash_command="true", pool="printers"),
    ]
    build >> waits >> BashOperator(task_id="publish", bash_command="true")
