"""A DAG of 200 tasks."""

from datetime import datetime

from airflow.providers.standard.operators.bash import BashOperator
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, TaskGroup

AREAS = ["sales", "billing", "support", "marketing", "inventory", "shipping", "payments", "catalog", "people"]
TABLES = ["accounts", "events", "items", "notes", "owners", "totals", "visits"]

with DAG("warehouse_models", schedule="@hourly", start_date=datetime(2024, 1, 1), tags=["warehouse"]):
    start, finish = EmptyOperator(task_id="start"), EmptyOperator(task_id="finish")
    marts = []
    for area in AREAS:
        with TaskGroup(area):
            mart = EmptyOperator(task_id="mart")
            for table in TABLES:
                if (area, table) == ("billing", "events"):
                    test = BashOperator(task_id="test_events", bash_command="(( {{ logical_date.hour }} % 5 ))")
                else:
                    test = EmptyOperator(task_id=f"test_{table}")
                start >> EmptyOperator(task_id=f"stage_{table}") >> EmptyOperator(task_id=f"model_{table}") >> test
                test >> mart
        marts.append(mart)
    marts >> finish
