"""A database for providers to talk to, and a short way to run one DAG."""

import json
import os
import pwd
import subprocess
import tempfile
import textwrap
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness.servers import free_port

REQUIREMENTS = Path(__file__).with_name("requirements")


@dataclass
class Ended:
    states: dict
    values: dict
    log: str


@pytest.fixture
def run_dag(project):
    """Runs, for 2024-03-01, a DAG whose `with` block is the given text."""

    nowhere = os.environ["AWS_ENDPOINT_URL"]

    def run(body, *, status=0, dag_arguments=""):
        # Should a provider ignore its mock's address, it must not reach the real service.
        opening = (
            "import os, airflow\n"
            f"os.environ['https_proxy'] = os.environ['HTTPS_PROXY'] = '{nowhere}'\n"
            "os.environ['no_proxy'] = os.environ['NO_PROXY'] = '127.0.0.1,localhost'\n"
            f"with airflow.DAG('tested', schedule=None, {dag_arguments}):\n"
        )
        project.write({"dags/tested.py": opening + textwrap.indent(textwrap.dedent(body), "    ")})
        done = project.run("dags", "test", "tested", "2024-03-01", "-o", "json", status=status)
        tasks = json.loads(done.stdout)["tasks"] if done.stdout.strip() else []
        states, values = ({task["task_id"]: task[field] for task in tasks} for field in ("state", "return_value"))
        return Ended(states, values, done.stderr)

    return run


@pytest.fixture
def current_providers(project):
    project.write({"requirements.txt": (REQUIREMENTS / "current.txt").read_text()})


@pytest.fixture(params=["current", "airflow-2.11"])
def providers(request, project):
    """Runs the test with today's providers, and with those that a project on Airflow 2.11 pins."""
    project.write({"requirements.txt": (REQUIREMENTS / f"{request.param}.txt").read_text()})
    project.env["LEEWARD_AIRFLOW"] = "3" if request.param == "current" else None
    return request.param


@pytest.fixture(scope="session")
def postgres():
    """The URI of a real server."""
    programs, port = Path(subprocess.check_output(["pg_config", "--bindir"], text=True).strip()), free_port()
    with tempfile.TemporaryDirectory() as data:
        options = {"check": True, "cwd": data, "stdout": subprocess.DEVNULL}
        if os.geteuid() == 0:
            # Postgres refuses to run as root.
            options["user"] = pwd.getpwnam("nobody").pw_uid
            os.chown(data, options["user"], -1)
        control = [programs / "pg_ctl", "--pgdata", data, "--wait"]
        subprocess.run([programs / "initdb", data, "--username=tester", "--auth=trust", "--no-sync"], **options)
        subprocess.run([*control, "-o", f"-h 127.0.0.1 -p {port} -k '' -F", "start"], **options)
        try:
            yield f"postgres://tester:pg-s3cret@127.0.0.1:{port}/postgres"
        finally:
            subprocess.run([*control, "--mode=immediate", "stop"], **options)
