"""Times the API's reads over a long history.

Each time is the median of nine requests, and CPU is the server's share of one.
"""

import statistics
import tempfile
import time
import timeit
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

import psutil

from harness.project import Project
from harness.server import Server

SOURCE = """
    from airflow.providers.standard.operators.empty import EmptyOperator
    from airflow.sdk import DAG

    for number in range({dags}):
        with DAG(f"dag_{{number}}", tags=[f"team_{{number % 10}}"]):
            EmptyOperator(task_id="first") >> EmptyOperator(task_id="second")
"""
READS = [
    "dags",
    "dags?tags=team_3",
    "dags/dag_0",
    "dags/dag_0/dagRuns",
    "dags/dag_0/dagRuns?order_by=-start_date",
    "dags/dag_0/dagRuns/run_0",
    "dags/dag_0/dagRuns/run_0/taskInstances",
    "dags/~/dagRuns?order_by=-run_after",
    "dags/~/dagRuns?order_by=-run_after&cursor=",
    "dags/~/dagRuns?state=failed",
    "dags/~/dagRuns?state=success",
    "dags/~/dagRuns?state=running",
    "dags/~/dagRuns?run_after_gte=2024-01-03&run_after_lt=2024-01-04",
    "dagStats?dag_ids=dag_0",
    "eventLogs?order_by=-when",
    "dags/~/dagRuns?order_by=-start_date",
]
COMMANDS = ["dags list", "dags list-runs dag_0", "dags state dag_0 run_0", "why dag_0"]
REPEATS = 9


def fill(api, number, runs):
    """One run a day, of which every twentieth has failed."""
    path, marks = f"dags/dag_{number}/dagRuns", []
    for day in range(runs):
        date = f"{datetime(2024, 1, 1) + timedelta(days=day, seconds=number):%Y-%m-%dT%H:%M:%SZ}"
        api.post(path, {"dag_run_id": f"run_{day}", "logical_date": date, "run_after": date})
        marks.append({"dag_run_id": f"run_{day}", "state": "success" if (number + day) % 20 else "failed"})
    assert not api.patch(path, {"actions": [{"action": "update", "entities": marks}]})["update"]["errors"]


def seconds(api, path):
    began = time.perf_counter()
    api.request("GET", path).raise_for_status()
    return time.perf_counter() - began


def main(dags, runs=100):
    with tempfile.TemporaryDirectory() as folder:
        project = Project(Path(folder, "project")).write({"dags/many.py": SOURCE.format(dags=dags)})
        with Server(project) as server:
            with ThreadPoolExecutor(8) as pool:
                list(pool.map(lambda number: fill(server.api, number, runs), range(dags)))
            process = psutil.Process(server.process.pid)
            lines = [f"| {dags} DAGs, {dags * runs} runs | ms | CPU ms |", "|---|---|---|"]
            for path in READS:
                before = sum(process.cpu_times()[:2])
                wall = statistics.median(seconds(server.api, path) for _ in range(REPEATS))
                cpu = (sum(process.cpu_times()[:2]) - before) / REPEATS
                lines.append(f"| `{path}` | {wall * 1000:.1f} | {cpu * 1000:.0f} |")
            for command in COMMANDS:
                took = statistics.median(
                    timeit.repeat(partial(project.run, *command.split()), number=1, repeat=REPEATS)
                )
                lines.append(f"| `leeward {command}` | {took * 1000:.1f} | |")
            server.kill()
    print("\n".join(lines))
