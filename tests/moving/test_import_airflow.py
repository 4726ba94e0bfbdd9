"""`leeward import-airflow`, against real Airflows from PyPI."""

import contextlib
import json
import os
import signal
import subprocess
from pathlib import Path

import httpx
import pytest

from harness.servers import free_port
from harness.waiting import until, until_equal

VERSIONS = {2: "2.11.2", 3: "3.3.2"}
PASSWORD = "airflow's test password"
# Airflow gets as far as the second day. Leeward's copy goes on to the fourth.
DAILY = """
from datetime import datetime
from airflow import DAG
from airflow.operators.empty import EmptyOperator

dates = dict(start_date=datetime(2024, 1, 1), end_date=datetime(2024, 1, {last_day}))
with DAG("daily", schedule="@daily", catchup=True, is_paused_upon_creation={paused}, **dates):
    EmptyOperator(task_id="step", depends_on_past=True)
"""


def installed(major):
    environment = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "leeward-dev", f"airflow-{major}")
    subprocess.run(["uv", "venv", "-q", "--allow-existing", "--python", "3.11", environment], check=True)
    subprocess.run(["uv", "pip", "install", "-q", "-p", environment, f"apache-airflow=={VERSIONS[major]}"], check=True)
    return environment / "bin"


@contextlib.contextmanager
def running(command, **options):
    process = subprocess.Popen(command, start_new_session=True, **options)
    try:
        yield
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@pytest.fixture(params=VERSIONS)
def airflow(request, tmp_path):
    """A client of an Airflow that has made two runs of `daily`. Its scheduler has stopped."""
    major, home = request.param, tmp_path / "airflow"
    (home / "dags").mkdir(parents=True)
    (home / "dags/daily.py").write_text(DAILY.format(last_day=2, paused=False))
    (home / "simple_auth_manager_passwords.json.generated").write_text(json.dumps({"admin": PASSWORD}))
    port = free_port()
    settings = {
        "CORE__LOAD_EXAMPLES": "False",
        "CORE__PARALLELISM": "1",
        # Airflow 2.11 cannot encrypt with the cryptography package of today.
        "CORE__FERNET_KEY": "",
        "CORE__HOSTNAME_CALLABLE": "socket.gethostname",
        "API__AUTH_BACKENDS": "airflow.api.auth.backend.basic_auth",
        "USAGE_DATA_COLLECTION__ENABLED": "False",
    }
    programs = installed(major)
    env = os.environ | {f"AIRFLOW__{key}": value for key, value in settings.items()}
    env |= {"AIRFLOW_HOME": str(home), "PATH": f"{programs}:{env['PATH']}", "SCARF_ANALYTICS": "false"}
    how = {"env": env, "cwd": home, "stdin": subprocess.DEVNULL}
    user = [
        "users",
        "create",
        "-u",
        "admin",
        "-p",
        PASSWORD,
        "-r",
        "Admin",
        "-f",
        "a",
        "-l",
        "a",
        "-e",
        "a@example.com",
    ]
    for command in (["db", "migrate"], user if major == 2 else ["dags", "reserialize"]):
        subprocess.run([programs / "airflow", *command], check=True, **how)
    serve = [programs / "airflow", "webserver" if major == 2 else "api-server", "-H", "127.0.0.1", "-p", str(port)]
    url = f"http://127.0.0.1:{port}"
    with running([*serve, "--workers", "1"], **how), httpx.Client(trust_env=False, timeout=60) as client:
        client.major, client.url, client.base_url = major, url, f"{url}/api/v{major - 1}/"

        def is_up():
            with contextlib.suppress(httpx.TransportError):
                return client.get("version").is_success

        until(is_up, timeout=240)
        if major == 2:
            client.auth = ("admin", PASSWORD)
        else:
            token = client.post(f"{url}/auth/token", json={"username": "admin", "password": PASSWORD}).json()
            client.headers["Authorization"] = f"Bearer {token['access_token']}"
        with running([programs / "airflow", "scheduler", "--skip-serve-logs"], **how):
            runs = "dags/daily/dagRuns?state=success"
            until_equal(lambda: client.get(runs).json().get("total_entries"), 2, timeout=240)
        yield client


def test_a_move_replays_nothing_and_never_runs_in_both(airflow, local_home):
    warehouse = {"connection_id": "warehouse", "conn_type": "postgres", "host": "db", "password": "never-shown"}
    for path, body in [
        ("variables", {"key": "watermark", "value": "1"}),
        ("pools", {"name": "reports", "slots": 3, "include_deferred": False}),
        ("connections", warehouse),
    ]:
        airflow.post(path, json=body).raise_for_status()
    project = local_home.project
    project.env |= {"LEEWARD_AIRFLOW": airflow.major, "AIRFLOW_PASSWORD": PASSWORD}
    local_home.deploy({"dags/daily.py": DAILY.format(last_day=4, paused=True)})
    api = local_home.api

    def move(*flags):
        return {row["name"]: row["outcome"] for row in project.json("import-airflow", airflow.url, *flags)}

    expected = {
        "reports": "imported",
        "warehouse": "imported without: password",
        "watermark": "imported",
        "daily": "2 runs imported; paused here until --cutover",
    }
    assert move("--dry-run").items() >= expected.items()
    assert (api.runs("daily"), api.get("variables")["total_entries"]) == ([], 0)
    assert move().items() >= expected.items()
    assert move()["daily"].startswith("0 runs imported")
    assert api.get("dags/daily")["is_paused"] and not airflow.get("dags/daily").json()["is_paused"]
    assert (api.get("pools/reports")["slots"], api.get("connections/warehouse")["host"]) == (3, "db")
    imported = api.runs("daily")

    airflow.patch("variables/watermark", json={"key": "watermark", "value": "2"}).raise_for_status()
    assert move("--cutover")["daily"].endswith("handed over")
    assert airflow.get("dags/daily").json()["is_paused"]
    assert api.get("variables/watermark")["value"] == "2"
    until_equal(lambda: [run["state"] for run in api.runs("daily")], ["success"] * 4)
    runs = sorted(api.runs("daily"), key=lambda run: run["logical_date"])
    assert [run["logical_date"][:10] for run in runs] == [f"2024-01-0{day}" for day in (1, 2, 3, 4)]
    assert runs[:2] == sorted(imported, key=lambda run: run["logical_date"])

    refused = project.run("import-airflow", airflow.url, env={"AIRFLOW_PASSWORD": "wrong"}, status=1)
    assert "name and password" in refused.stderr
