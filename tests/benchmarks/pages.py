"""Times the UI's heaviest pages, and weighs them.

"First" is the first request after a restart, when nothing is in memory. "Again" is the median of the next nine.
"""

import re
import statistics
import tempfile
import time
from pathlib import Path

from harness.project import Project
from harness.server import Server

DAGS = """
    import random
    import sys

    from airflow.providers.standard.operators.empty import EmptyOperator
    from airflow.sdk import DAG, chain, task

    def tasks(count):
        return [EmptyOperator(task_id=f"task_{number}") for number in range(count)]

    def layered(count, width=25):
        made, chance = tasks(count), random.Random(1)
        for number in range(width, count):
            layer = number // width * width
            chance.sample(made[max(layer - 2 * width, 0) : layer], 2) >> made[number]

    with DAG("grid", schedule=None):
        layered(500)
    with DAG("layered", schedule=None):
        layered(1000)
    with DAG("chain", schedule=None):
        chain(*tasks(1000))
    with DAG("fan", schedule=None):
        first, *middle, last = tasks(1000)
        first >> middle >> last
    with DAG("apart", schedule=None):
        tasks(1000)
    with DAG("log", schedule=None):

        @task
        def talk():
            for _ in range(100):
                sys.stdout.write(("x" * 127 + "\\n") * 8192)

        talk()
"""

PAGES = {
    "Grid, 500 tasks by 50 runs": "/dags/grid?runs=50",
    "Graph, 1,000 tasks in 40 layers": "/dags/layered/graph",
    "The same, with a run's states": "/dags/layered/runs/run_0",
    "Graph, a chain of 1,000": "/dags/chain/graph",
    "Graph, a fan of 1,000": "/dags/fan/graph",
    "Graph, 1,000 apart": "/dags/apart/graph",
    "A log of 100 MiB": "/dags/log/runs/run_0/tasks/talk",
    "Searching all of it": "/dags/log/runs/run_0/tasks/talk?search=absent",
    "Home": "/",
    "DAGs": "/dags",
}


def fetch(api, path):
    began = time.perf_counter()
    response = api.request("GET", path).raise_for_status()
    return (time.perf_counter() - began) * 1000, response


def main():
    with tempfile.TemporaryDirectory() as folder:
        server = Server(Project(Path(folder) / "project").write({"dags/pages.py": DAGS}))
        with server:
            for dag_id, count in {"grid": 50, "layered": 1, "log": 1}.items():
                for number in range(count):
                    server.api.trigger(dag_id, dag_run_id=f"run_{number}").wait(timeout=600)
        print("| Page | First, ms | Again, ms | HTML, KB |\n|---|--:|--:|--:|")
        for name, path in PAGES.items():
            with server:
                (first, page), *others = [fetch(server.api, path) for _ in range(10)]
                again = statistics.median(took for took, _ in others)
                print(f"| {name} | {first:.0f} | {again:.0f} | {len(page.content) / 1000:.0f} |")
                files = set(re.findall(r'/static/[^"]+', page.text))
                shared = sum(len(fetch(server.api, file)[1].content) for file in files)
        print(f"\nThe stylesheet, the script and the logo add {shared / 1000:.0f} KB, once.")
