"""Every minute, reads the wind at three harbours and says where it is safe to sail.

The readings are made up from the run's time, so nothing here needs a network.
"""

import random
from datetime import datetime, timedelta
from typing import Any

from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG, Param, task

with DAG(
    "harbour_winds",
    schedule="* * * * *",
    start_date=datetime(2025, 1, 1),
    catchup=False,
    is_paused_upon_creation=False,
    default_args={"retries": 2, "retry_delay": timedelta(seconds=5)},
    params={"limit": Param(20, type="integer", minimum=0, description="The strongest safe wind, in knots")},
    tags=["example"],
    doc_md=__doc__,
):

    @task
    def list_harbours() -> list[str]:
        return ["Brest", "Cork", "Vigo"]

    @task
    def read_wind(harbour: str, run_id: str = "") -> dict[str, Any]:
        knots = random.Random(harbour + run_id).randint(0, 35)
        print(f"{harbour}: {knots} knots")
        return {"harbour": harbour, "knots": knots}

    @task
    def choose(readings: list[dict[str, Any]], **context: Any) -> str:
        calm = [reading["harbour"] for reading in readings if reading["knots"] <= context["params"]["limit"]]
        return ", ".join(calm) or "nowhere"

    safe = choose(read_wind.expand(harbour=list_harbours()))

    BashOperator(task_id="announce", bash_command='echo "Safe to sail from: $SAFE"', env={"SAFE": safe})
