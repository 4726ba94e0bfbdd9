"""The DAG files of the race, which Airflow and Leeward both run."""

HEAD = """\
from airflow.sdk import DAG, task

@task
def add_one(x):
    return (sum(x) if isinstance(x, list) else int(x)) + 1

x, last = "{{ dag_run.conf.x }}", add_one.override(task_id="last")
"""
BODIES = {
    "chain": "for _ in range(SIZE - 1):\n        x = add_one(x)\n    last(x)",
    "fanout": "first = add_one(x)\n    last([add_one(first) for _ in range(SIZE)])",
}
# These are raised for both, so that neither is held back by a default.
LIMITS = {
    "AIRFLOW__CORE__MAX_ACTIVE_TASKS_PER_DAG": "128",
    "AIRFLOW__CORE__MAX_ACTIVE_RUNS_PER_DAG": "128",
    "AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION": "False",
}


def race_files(sizes, default_args=None):
    """One file for each DAG, since Airflow executes a task's file again for every task."""
    dags = [("chain", 1), ("chain", 3), ("chain", sizes["chain"]), ("fanout", sizes["fanout"])]
    return {
        f"dags/{kind}{size}.py": f"{HEAD}SIZE = {size}\n"
        f"with DAG('{kind}{size}', schedule=None, default_args={default_args or {}}):\n    {BODIES[kind]}\n"
        for kind, size in dags
    }
