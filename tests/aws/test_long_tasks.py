"""Tasks that outgrow Lambda, on a stack of their own whose workers have little time."""

import os
import secrets
import socket
from contextlib import contextmanager

import pytest

from harness.aws import AwsHome
from harness.emulator import tool
from harness.project import Project
from harness.stack import Stack
from harness.waiting import until

pytestmark = pytest.mark.aws

PARAMETERS = {"WorkerTimeout": 30, "LongTaskQueue": "long", "SecretsPrefix": "airflow"}

DAGS = """
    import os, time
    from datetime import timedelta
    from pathlib import Path

    from airflow.sdk import DAG, Connection, Variable, task
    from remote import RemoteJob

    with DAG("endless_UNIQUE"):
        @task
        def endless():
            print("begun")
            time.sleep(600)

        endless()

    with DAG("remote_UNIQUE"):
        RemoteJob(task_id="job")

    with DAG("long_UNIQUE"):
        @task
        def before():
            Path("/tmp/handed").write_text("from Lambda")

        @task(execution_timeout=timedelta(hours=2))
        def long(run_id=None):
            Variable.set(f"{run_id}_begun_UNIQUE", "yes")
            while not Variable.get(f"{run_id}_UNIQUE", None):
                time.sleep(0.2)
            Path("/tmp/handed").write_text(f"{Path('/tmp/handed').read_text()} by {os.environ['MACHINE']}")

        @task
        def after():
            return Path("/tmp/handed").read_text()

        before() >> long() >> after()

    with DAG("container_UNIQUE"):
        task(lambda: os.environ["MACHINE"], task_id="where", executor_config={"queue": "fargate"})()

    with DAG("secrets_UNIQUE"):
        @task
        def look():
            connection = Connection.get("db_UNIQUE")
            return [Variable.get("colour_UNIQUE"), connection.login, connection.host]

        look()
"""

# As the Amazon provider's operators are written.
REMOTE = """
    import asyncio, os

    from airflow.configuration import conf
    from airflow.sdk import BaseOperator, Variable
    from airflow.triggers.base import BaseTrigger, TriggerEvent

    class Done(BaseTrigger):
        def serialize(self):
            return "remote.Done", {}

        async def run(self):
            while True:
                Variable.set("pollers_UNIQUE", f"{Variable.get('pollers_UNIQUE', '')} {os.getpid()}")
                if Variable.get("done_UNIQUE", None):
                    yield TriggerEvent("finished")
                    return
                await asyncio.sleep(10)

    class RemoteJob(BaseOperator):
        def __init__(self, deferrable=conf.getboolean("operators", "default_deferrable", fallback=False), **kwargs):
            super().__init__(**kwargs)
            self.deferrable = deferrable

        def execute(self, context):
            Variable.set("submitted_UNIQUE", Variable.get("submitted_UNIQUE", "") + "x")
            assert self.deferrable
            self.defer(trigger=Done(), method_name="complete")

        def complete(self, context, event):
            return event
"""


@pytest.fixture(scope="module")
def home(localstack, tmp_path_factory):
    stack = Stack(localstack, f"short-{secrets.token_hex(4)}").deploy(**PARAMETERS)
    home = AwsHome(Project(tmp_path_factory.mktemp("project")), stack)
    home.deploy({"dags/dags.py": DAGS, "plugins/remote.py": REMOTE})
    # A worker needs Lambda's version of Python, which is also LocalStack's.
    home.project.env["PATH"] = f"{(tool('localstack') / 'python').resolve().parent}:{os.environ['PATH']}"
    yield home
    stack.delete()


def variable(home, name):
    return home.api.request("GET", f"variables/{home.id(name)}").json().get("value")


@contextmanager
def worker(home, queue, **env):
    with home.project.start("worker", "--queue", queue, env=home.command_env | env) as process:
        try:
            yield process
        finally:
            process.kill()


def test_the_time_limit_stops_a_task_cleanly_and_a_remote_job_and_an_update_lose_nothing(home):
    """These share a test so that they share the wait."""
    endless, remote = home.api.trigger(home.id("endless")), home.api.trigger(home.id("remote"))
    log = endless.wait("failed").log("endless")
    assert "begun" in log and "reached its time limit" in log and "`queue`" in log

    home.stack.deploy(**PARAMETERS, WorkerMemory=1024)
    # Each invocation polls in a process of its own.
    until(lambda: len(set((variable(home, "pollers") or "").split())) > 3, timeout=200)
    assert remote.get()["state"] == "running"
    home.api.post("variables", {"key": home.id("done"), "value": "yes"})
    assert remote.wait(timeout=200).xcom("job") == "finished"
    assert (variable(home, "submitted"), remote.instance("job")["try_number"]) == ("x", 1)


def test_a_long_task_goes_to_a_machine_which_ends_it_before_stopping(home):
    with worker(home, "long", MACHINE="shed") as process:
        sqs = home.stack.emulator.client("sqs")
        until(lambda: sqs.list_queues(QueueNamePrefix=f"{home.stack.name}-tasks-long").get("QueueUrls"))
        run = home.api.trigger(home.id("long"), dag_run_id="first")
        until(lambda: variable(home, "first_begun"))
        assert f">{socket.gethostname()}<" in home.api.request("GET", "/workers").text

        process.terminate()
        until(lambda: "Stopping" in process.stderr.readline())
        home.api.post("variables", {"key": home.id("first"), "value": "go"})
        assert process.wait(60) == 0
    assert run.wait().xcom("after") == "from Lambda by shed"
    assert f">{socket.gethostname()}<" not in home.api.request("GET", "/workers").text


def test_the_entry_point_of_a_fargate_task_runs_one_launch(home, tmp_path):
    """The test stands in for the pipe, and a folder for the container's /tmp."""
    sqs = home.stack.emulator.client("sqs")
    queue = sqs.create_queue(QueueName=f"{home.stack.name}-tasks-fargate")["QueueUrl"]
    run = home.api.trigger(home.id("container"))
    [message] = until(lambda: sqs.receive_message(QueueUrl=queue, WaitTimeSeconds=1).get("Messages"))
    env = {"LEEWARD_LAUNCH": message["Body"], "MACHINE": "container", "TMPDIR": tmp_path}
    for _delivery in range(2):
        home.run("worker", "--own-tmp", "--queue", "fargate", env=env)
    assert run.wait().xcom("where") == "container"
    assert run.instance("where")["try_number"] == 1


def test_connections_and_variables_come_from_secrets_manager(home):
    manager = home.stack.emulator.client("secretsmanager")
    manager.create_secret(Name=f"airflow/variables/{home.id('colour')}", SecretString="green")
    as_rds_has_it = '{"engine": "postgres", "username": "ann", "host": "db", "dbInstanceIdentifier": "one"}'
    manager.create_secret(Name=f"airflow/connections/{home.id('db')}", SecretString=as_rds_has_it)
    assert home.api.trigger(home.id("secrets")).wait().xcom("look") == ["green", "ann", "db"]
