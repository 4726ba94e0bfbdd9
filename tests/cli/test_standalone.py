"""`leeward standalone`."""

import re
import shutil
import signal
import socket

from harness.api import Api
from harness.processes import descendants, until_ended
from harness.project import REPOSITORY
from harness.sample_dags import dag_file, open_gate
from harness.server import Server
from harness.waiting import until, until_equal


def returning(value, dag_id="one"):
    return dag_file(f'with DAG("{dag_id}"):\n    task(lambda: {value}, task_id="give")()')


def dag_ids(api):
    return sorted(dag["dag_id"] for dag in api.all("dags", "dags"))


def test_the_quickstart_runs_on_its_schedule(project):
    ignored = shutil.ignore_patterns(".leeward")
    shutil.copytree(REPOSITORY / "examples/quickstart", project.root, dirs_exist_ok=True, ignore=ignored)
    project.env["LEEWARD_AIRFLOW"] = None
    with Server(project) as server:
        first = until(lambda: server.api.runs("harbour_winds"))[0]
        assert first["run_type"] == "scheduled"
        assert server.api.run("harbour_winds", first["dag_run_id"]).wait().xcom("announce").startswith("Safe to sail")
        until(lambda: first["dag_run_id"] in server.log)


def test_the_first_start_prints_a_password_once(project):
    project.env["LEEWARD_ADMIN_PASSWORD"] = None
    server = Server(project)
    for _ in range(2):
        with server:
            [password] = re.findall(r"password: (\S+)", server.log)
            assert Api.signed_in(server.url, "admin", password).get("me")["role"] == "admin"
            assert Api(server.url, "a guess").request("GET", "dags").status_code == 401
    for name in ("", "secret.key", "leeward.db"):
        assert (project.root / ".leeward" / name).stat().st_mode & 0o077 == 0


def test_it_is_healthy_only_once_the_dags_are_loaded(project):
    project.write({"dags/slow.py": dag_file('time.sleep(1)\ndag = DAG("slow")')})
    with Server(project) as server:
        assert dag_ids(server.api) == ["slow"]


def test_a_busy_port_is_a_clear_error(project):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        assert "--port" in project.run("standalone", "--port", busy.getsockname()[1], status=1).stderr


def test_changes_to_files_are_noticed(project):
    project.write({"dags/one.py": returning("__import__('helper').VALUE"), "helper.py": "VALUE = 1"})
    with Server(project) as server:
        api = server.api
        first = api.trigger("one").wait()
        assert first.xcom("give") == 1

        project.write({"helper.py": "VALUE = 2", "dags/new/folder/two.py": returning(0, "two")})
        until_equal(lambda: dag_ids(api), ["one", "two"])
        until_equal(lambda: api.trigger("one").wait().xcom("give"), 2)

        project.write({"dags/one.py": "from airflow import DAG\nDAG(", "dags/new/folder/two.py": None})
        until(lambda: api.get("importErrors")["import_errors"])
        until(lambda: "two" not in dag_ids(api))
        until(lambda: "dags/one.py" in server.log)
        assert first.get()["state"] == "success"

        project.write({"dags/one.py": returning(3)})
        until_equal(lambda: api.get("importErrors")["import_errors"], [])
        assert api.trigger("one").wait().xcom("give") == 3


def test_a_command_sees_a_file_that_was_just_saved(project):
    with Server(project):
        project.write({"dags/one.py": returning(1)})
        project.run("dags", "trigger", "one", "--despite-pause", "--wait")


def test_changed_settings_reach_later_tasks(project):
    project.write({"dags/one.py": returning("os.environ['WORD']"), ".env": "WORD=before"})
    with Server(project) as server:
        assert server.api.trigger("one").wait().xcom("give") == "before"
        project.write({".env": "WORD=after"}).run("dags", "reserialize")
        assert server.api.trigger("one").wait().xcom("give") == "after"

        project.write({"leeward.toml": "no_such_setting = 1"})
        until(lambda: "no_such_setting" in server.log)
        assert server.api.trigger("one").wait().xcom("give") == "after"


def test_a_change_to_a_variable_is_noticed(project):
    project.write({"dags/a.py": dag_file('dag = DAG(Variable.get("name", default="before"))')})
    with Server(project) as server:
        project.run("variables", "set", "name", "after")
        until_equal(lambda: dag_ids(server.api), ["after"])


CHAIN = dag_file("""
    with DAG("chain_UNIQUE", default_args={"retries": 1, "retry_delay": timedelta(0)}):
        task(lambda: time.time_ns(), task_id="before")() >> gate() >> EmptyOperator(task_id="after")
""")


def test_a_stop_lets_running_tasks_finish(local_home):
    local_home.project.env["LEEWARD_SHUTDOWN_GRACE"] = 60
    source = """
        with DAG("slow"):

            @task
            def wait():
                while not os.path.exists("go"):
                    time.sleep(0.05)

            wait() >> BashOperator(task_id="next", bash_command="touch next")
    """
    local_home.deploy({"dags/a.py": dag_file(source)})
    server = local_home.server
    run_id = server.api.trigger("slow").wait_for_task("wait", "running").run_id
    server.process.send_signal(signal.SIGINT)
    until(lambda: "Waiting" in server.log)
    local_home.project.write({"go": ""})
    assert server.process.wait(60) == 0
    assert not (local_home.project.root / "next").exists()

    run = server.start().api.run("slow", run_id).wait()
    assert [instance["try_number"] for instance in run.instances()] == [1, 1]


def test_runs_in_flight_go_on_after_a_restart(local_home):
    local_home.deploy({"dags/a.py": CHAIN})
    server, dag_id = local_home.server, local_home.id("chain")
    run = server.api.trigger(dag_id).wait_for_task("gate", "running")
    before, processes = run.xcom("before"), descendants(server.process)
    server.stop()
    until_ended(processes)

    run = server.start().api.run(dag_id, run.run_id)
    open_gate(local_home)
    assert run.wait().xcom("before") == before
    assert (run.instance("before")["try_number"], run.instance("gate")["try_number"]) == (1, 2)


def test_parallelism_is_kept_and_a_huge_dag_starves_nobody(local_home):
    source = """
        with DAG("huge", max_active_tasks=500):

            @task
            def nap(number):
                time.sleep(0.5)

            nap.expand(number=list(range(500)))

        with DAG("small"):
            BashOperator(task_id="quick", bash_command="true")
    """
    local_home.project.env["AIRFLOW__CORE__PARALLELISM"] = 2
    local_home.deploy({"dags/a.py": dag_file(source)})
    huge = local_home.api.trigger("huge").wait_for_task("nap", "running", map_index=0)
    local_home.api.trigger("small").wait()
    states = list(huge.states().values())
    assert states.count("running") <= 2
    assert states.count("queued") > 100
