"""
# Daily orders

Loads yesterday's orders into the warehouse, and rebuilds the revenue tables.

- A load can be **cleared safely**: it replaces its partition.
- Set `full_refresh` after a change of schema.

| Table | Owner |
|---|---|
| `orders` | Data platform |
| `revenue` | Finance |
"""

import random
import time
from datetime import datetime, timedelta

from airflow.providers.standard.operators.bash import BashOperator
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, Asset, Label, Param, TaskGroup, task

orders = Asset(name="orders", uri="s3://warehouse/orders")
revenue = Asset(name="revenue", uri="s3://warehouse/revenue")
params = {
    "region": Param("all", enum=["all", "europe", "americas"], title="Region"),
    "batch_size": Param(500, type="integer", minimum=1, title="Batch size", description="Rows in each insert."),
    "full_refresh": Param(False, type="boolean", title="Full refresh"),
    "tables": Param(["orders"], type="array", examples=["orders", "refunds"], title="Tables", section="Advanced"),
}


def work(name, seconds):
    return BashOperator(task_id=name, bash_command=f"echo {name} for {{{{ ds }}}}; sleep {seconds}.$((RANDOM % 4))")


with DAG(
    "daily_orders",
    description="Loads orders and rebuilds the revenue tables",
    schedule="0 6 * * *",
    start_date=datetime(2024, 1, 1),
    tags=["finance", "warehouse"],
    doc_md=__doc__,
    params=params,
    default_args={"owner": "data", "retry_delay": timedelta(seconds=1)},
):
    with TaskGroup("extract") as extract:
        sources = [work("orders", 2), work("customers", 1), work("refunds", 0)]

    @task
    def find_regions():
        return ["europe", "americas", "asia"]

    @task(retries=1, outlets=[orders], map_index_template="{{ task.op_kwargs.region }}")
    def load(region, logical_date):
        """Replaces one region's partition."""
        for batch in range(1, 9):
            print(f"Loaded batch {batch} of 8 for {region}: {random.randint(400, 500)} rows")
        time.sleep(14 if logical_date.day % 13 == 0 else 1)
        if region == "asia" and logical_date.day % 9 == 0:
            raise ConnectionError("warehouse-3 refused the connection")
        return {"region": region, "rows": 3912}

    @task.branch
    def check_totals(logical_date):
        return "quarantine" if logical_date.day % 7 == 0 else "publish"

    regions, check = find_regions(), check_totals()
    extract >> regions
    load.expand(region=regions) >> check
    check >> Label("match") >> EmptyOperator(task_id="publish", outlets=[revenue])
    check >> Label("differ") >> work("quarantine", 0)

with DAG("revenue_dashboard", schedule=[revenue], tags=["finance"], description="Refreshes the dashboard's extracts"):
    EmptyOperator(task_id="refresh", outlets=[Asset("dashboard")])

with DAG("churn_model", schedule=orders & revenue, tags=["ml"]):
    EmptyOperator(task_id="train")
