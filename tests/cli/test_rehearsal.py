"""`dags test` and `tasks test`."""

import json
import signal

from harness.processes import descendants, until_ended
from harness.sample_dags import ETL, dag_file
from harness.server import Server


def test_a_run_gives_results_and_logs_and_keeps_no_history(project):
    project.write({"dags/etl.py": ETL})
    done = project.run("dags", "test", "etl_UNIQUE", "2024-03-01", "--conf", '{"factor": 3}', "-o", "json")
    run = json.loads(done.stdout)
    assert (list(run), run["state"]) == (["dag_id", "run_id", "state", "tasks"], "success")
    assert run["tasks"][1:] == [
        {"task_id": "transform", "map_index": -1, "state": "success", "try_number": 1, "return_value": 63},
        {"task_id": "load", "map_index": -1, "state": "success", "try_number": 1, "return_value": "loading 3"},
    ]
    assert "extracting" in done.stderr
    assert project.json("dags", "list-runs") == []


def test_a_failed_run_exits_with_1_after_its_callbacks(project):
    source = """
        def alert(context):
            time.sleep(0.3)
            print("the alert went out")

        with DAG("failing", on_failure_callback=alert):
            BashOperator(task_id="first", bash_command="exit 3") >> EmptyOperator(task_id="second")
    """
    project.write({"dags/a.py": dag_file(source)})
    done = project.run("dags", "test", "failing", "-o", "json", status=1)
    assert [task["state"] for task in json.loads(done.stdout)["tasks"]] == ["failed", "upstream_failed"]
    assert "the alert went out" in done.stderr

    assert project.json("dags", "test", "failing", "--mark-success-pattern", "fir.*")["state"] == "success"


def test_a_missing_dag_is_explained(project):
    project.write({"dags/etl.py": ETL})
    assert "no DAG 'nope'" in project.run("dags", "test", "nope", status=2).stderr
    project.write({"dags/broken.py": "from airflow import DAG\nraise ValueError('boom')"})
    assert "boom" in project.run("dags", "test", "nope", status=1).stderr


def test_stored_secrets_are_seen_while_a_server_runs(project):
    source = """
        from airflow.sdk import BaseHook

        with DAG("reader"):

            @task(pool="elsewhere")
            def read():
                Variable.set("written", "by a test")
                return [Variable.get("colour"), BaseHook.get_connection("db").host, Variable.get("written")]

            read()
    """
    project.write({"dags/a.py": dag_file(source)})
    with Server(project):
        project.run("variables", "set", "colour", "teal")
        project.run("connections", "add", "db", "--conn-uri", "postgres://db.example")
        assert project.json("dags", "test", "reader")["tasks"][0]["return_value"] == ["teal", "db.example", "by a test"]
        assert project.json("variables", "list") == [{"key": "colour"}, {"key": "written"}]
    project.run("variables", "delete", "written")
    project.run("dags", "test", "reader")
    assert project.json("variables", "get", "written") == "by a test"


def test_one_task_runs_alone_and_once(project):
    source = """
        with DAG("pair", params={"word": "default"}, default_args={"retries": 3}):
            failing = BashOperator(task_id="failing", bash_command="exit 1")
            failing >> BashOperator(task_id="say", bash_command="echo {{ ds }} {{ params.word }} $EXTRA")
    """
    project.write({"dags/a.py": dag_file(source)})
    options = ["--task-params", '{"word": "given"}', "--env-vars", '{"EXTRA": "too"}']
    [task] = project.json("tasks", "test", "pair", "say", "2024-03-01", *options)["tasks"]
    assert (task["task_id"], task["return_value"]) == ("say", "2024-03-01 given too")
    [task] = project.json("tasks", "test", "pair", "failing", status=1)["tasks"]
    assert (task["state"], task["try_number"]) == ("failed", 1)
    assert "no task 'nope'" in project.run("tasks", "test", "pair", "nope", status=2).stderr


def test_an_interrupt_leaves_no_process(project):
    project.write({"dags/a.py": dag_file('with DAG("held"):\n    gate()')})
    with project.start("dags", "test", "held") as process:
        assert any("at the gate" in line for line in process.stderr)
        children = descendants(process)
        process.send_signal(signal.SIGINT)
        process.communicate()
    assert process.returncode == 1
    until_ended(children)
