"""Airflow: API server, scheduler (LocalExecutor) and DAG processor on Postgres, tuned, driven through REST."""

import secrets
import subprocess
import uuid
from datetime import datetime

from benchmarks.box import HOME, HOST, LOCKS, request
from benchmarks.client import Client
from benchmarks.dag_files import LIMITS, race_files

PORT = 18080
# Smaller, or it would take a quarter of an hour.
SIZES = {"chain": 30, "fanout": 100, "runs": 30}
SETTINGS = {
    # Tuning. The default of 32 processes is too many for two cores, and the scheduler's sleep of 1 s is slow.
    "CORE__PARALLELISM": 8,
    "SCHEDULER__SCHEDULER_IDLE_SLEEP_TIME": 0.1,
    "DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": 3600,
    "LOGGING__LOGGING_LEVEL": "WARNING",
    "LOGGING__UVICORN_LOGGING_LEVEL": "WARNING",
    "CORE__EXECUTOR": "LocalExecutor",
    "CORE__LOAD_EXAMPLES": False,
    "CORE__SIMPLE_AUTH_MANAGER_ALL_ADMINS": True,
    "CORE__HOSTNAME_CALLABLE": "socket.gethostname",
    "CORE__EXECUTION_API_SERVER_URL": f"http://{HOST}:{PORT}/execution/",
    "API__HOST": HOST,
    "API__PORT": PORT,
    "API__BASE_URL": f"http://{HOST}:{PORT}",
}


def install():
    environment = HOME / "airflow"
    subprocess.run(["uv", "venv", "-q", "--allow-existing", "--no-project", "-p", "3.11", environment], check=True)
    sync = ["uv", "pip", "sync", "-q", "--compile-bytecode", "-p", environment, LOCKS / "airflow.txt"]
    subprocess.run(sync, check=True)


def api(path, body=None):
    return request(PORT, f"/api/v2/{path}", body)


def loaded_dags():
    if errors := api("importErrors")["import_errors"]:
        raise RuntimeError(errors[0]["stack_trace"])
    return api("dags")["total_entries"]


def start(box):
    files = race_files(SIZES)
    box.write(files)
    database = {"DATABASE__SQL_ALCHEMY_CONN": f"postgresql+psycopg2://{box.postgres()}"}
    settings = SETTINGS | database | {"API_AUTH__JWT_SECRET": secrets.token_hex(32)}
    box.env |= LIMITS | {f"AIRFLOW__{key}": str(value) for key, value in settings.items()}
    box.env |= {"AIRFLOW_HOME": str(box.folder)}
    airflow = HOME / "airflow/bin/airflow"
    box.prepare("migrate", airflow, "db", "migrate")
    box.start("api-server", airflow, "api-server")
    box.start("dag-processor", airflow, "dag-processor")
    box.start("scheduler", airflow, "scheduler", "--skip-serve-logs")
    box.wait(lambda: api("monitor/health")["scheduler"]["status"] == "healthy", every=0.25)
    box.wait(lambda: loaded_dags() == len(files), every=0.25)
    client = Client(PORT)

    def submit(kind, size, inputs):
        runs, batch = f"dags/{kind}{size}/dagRuns", uuid.uuid4().hex
        client.concurrently(
            lambda x: client.call(
                f"/api/v2/{runs}", {"dag_run_id": f"{batch}-{x}", "logical_date": None, "conf": {"x": x}}
            ),
            inputs,
        )
        # Slow polling leaves the CPU to Airflow. The finish is Airflow's own end date.
        box.wait(lambda: api(f"{runs}?state=queued&state=running&limit=1")["total_entries"] == 0, every=0.7)
        values = [api(f"{runs}/{batch}-{x}/taskInstances/last/xcomEntries/return_value")["value"] for x in inputs]
        return values, max(datetime.fromisoformat(api(f"{runs}/{batch}-{x}")["end_date"]).timestamp() for x in inputs)

    return submit
