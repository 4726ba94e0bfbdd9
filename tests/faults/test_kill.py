"""`kill -9` of the server at random moments, under load."""

import contextlib
import itertools
import random
import threading
import time
from collections import Counter

import httpx
import psutil
import pytest

from harness.processes import until_ended
from harness.sample_dags import dag_file
from harness.server import Server
from harness.waiting import until_equal

LOAD = dag_file("""
    def record(run_id, ti):
        with open("starts", "a") as starts:
            starts.write(f"{run_id} {ti.task_id} {ti.map_index} {ti.try_number}\\n")

    with DAG("load", is_paused_upon_creation=False, default_args={"retries": 1000, "retry_delay": timedelta(0)}):

        @task
        def numbers(run_id, ti):
            record(run_id, ti)
            return [1, 2, 3]

        @task(pool="narrow")
        def double(number, run_id, ti):
            record(run_id, ti)
            time.sleep(0.02)
            return number * 2

        @task
        def total(doubled, run_id, ti):
            record(run_id, ti)
            return sum(doubled)

        command = "echo {{ run_id }} shell -1 {{ ti.try_number }} >> $AIRFLOW_HOME/starts"
        command += "; sleep 600 >&- 2>&- & sleep 0.05"
        total(double.expand(number=numbers())) >> BashOperator(task_id="shell", bash_command=command)
""")


class Client(threading.Thread):
    """Keeps a few runs in flight until the server dies, and remembers all that it was told."""

    numbers = itertools.count()

    def __init__(self, api, acknowledged, finished):
        super().__init__()
        self.api, self.acknowledged, self.finished = api, acknowledged, finished

    def run(self):
        with contextlib.suppress(httpx.TransportError):
            while True:
                active = self.api.runs("load", state=["queued", "running"])
                if len(active) < 8:
                    run = self.api.trigger("load", unpause=False, dag_run_id=f"run{next(self.numbers)}")
                    self.acknowledged.add(run.run_id)
                    continue
                run = self.api.run("load", random.choice(active)["dag_run_id"])
                for each in run.instances():
                    if each["state"] == "success":
                        self.finished.setdefault((run.run_id, each["task_id"], each["map_index"]), each["try_number"])
                time.sleep(0.01)


def processes_of(project):
    """Found by their environment, since the server's death leaves them no parent."""
    mark = project.env["KILL_TEST"]
    return [each for each in psutil.process_iter(["environ"]) if (each.info["environ"] or {}).get("KILL_TEST") == mark]


@pytest.mark.timeout(3600)
@pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")
def test_nothing_is_lost_repeated_or_left_running(project, pytestconfig):
    project.write({"dags/load.py": LOAD}).run("pools", "set", "narrow", 4)
    project.env["KILL_TEST"] = str(project.root)
    server, acknowledged, finished = Server(project), set(), {}

    for round_number in range(pytestconfig.getoption("kills")):
        client = None
        if round_number % 5 == 3:
            # While it starts, and recovers from the last round.
            server.launch()
        else:
            client = Client(server.start().api, acknowledged, finished)
            client.start()
        time.sleep(random.uniform(0, 1.5))
        server.kill()
        if client:
            client.join()
        until_ended(processes_of(project))

    with server:
        until_equal(lambda: server.api.runs("load", state=["queued", "running"]), [])
        runs = [server.api.run("load", run["dag_run_id"]).wait() for run in server.api.runs("load")]
        assert acknowledged and acknowledged <= {run.run_id for run in runs}
        assert {run.xcom("total") for run in runs} == {12}
        last = {
            (run.run_id, each["task_id"], each["map_index"]): each["try_number"]
            for run in runs
            for each in run.instances()
        }
        until_equal(lambda: server.api.get("pools/narrow")["occupied_slots"], 0)

    assert {task: last[task] for task in finished} == finished, "a finished task ran again"
    starts = Counter((project.root / "starts").read_text().splitlines())
    assert set(starts.values()) == {1}, "a try started twice"
    assert all(" ".join(map(str, (*task, number))) in starts for task, number in last.items())
    project.run("db", "check")
    print(f"{len(acknowledged)} runs acknowledged, {len(starts)} tries, {sum(last.values()) - len(last)} cut short")
