"""Triggering, reading and repairing runs."""

import time

from harness.sample_dags import ETL, dag_file, open_gate
from harness.waiting import until, until_equal


def tries(home, dag_id, run):
    return {each["task_id"]: each["try_number"] for each in home.json("tasks", "states-for-dag-run", dag_id, run)}


def test_a_run_from_trigger_to_deletion(home):
    home.deploy({"dags/etl.py": ETL})
    etl, run_id = home.id("etl"), "by hand+é:1"
    home.run("dags", "unpause", etl)
    [run] = home.json("dags", "trigger", etl, "-r", run_id, "-l", "2024-03-01", "-c", '{"factor": 3}', "--wait")
    assert (run["run_id"], run["state"], run["triggered_by"]) == (run_id, "success", "cli")
    assert "already has a run" in home.run("dags", "trigger", etl, "-r", run_id, status=2).stderr

    for name in (run_id, "2024-03-01", "latest"):
        assert home.run("dags", "state", etl, name).stdout == "success\n"
    assert home.run("tasks", "state", etl, "load", run_id).stdout == "success\n"
    assert home.json("tasks", "xcom", etl, "transform", run_id) == 63
    assert "loading 3" in home.run("tasks", "logs", etl, "load").stdout
    assert "loading 3" in home.json("tasks", "logs", etl, "load", run_id)["content"]
    assert home.json("tasks", "render", etl, "load", run_id)["bash_command"] == "echo loading 3"

    home.run("runs", "note", etl, run_id, "looked at")
    home.run("tasks", "note", etl, "load", run_id, "fine")
    assert home.json("runs", "details", etl, run_id)["note"] == "looked at"
    assert home.api.run(etl, run_id).instance("load")["note"] == "fine"

    home.run("runs", "delete", etl, run_id, "--yes")
    assert home.json("dags", "list-runs", etl) == []
    entries = home.json("audit", etl)
    assert {entry["owner"] for entry in entries} == {"admin"}
    assert "delete" in entries[0]["event"]

    home.deploy({"dags/etl.py": None})
    home.run("dags", "delete", etl, "--yes")
    home.run("dags", "details", etl, status=2)


def test_clearing_by_relatives_state_and_dates(home):
    home.deploy({"dags/etl.py": ETL})
    etl = home.id("etl")
    runs = [
        home.api.trigger(etl, logical_date=f"2024-03-0{day}T00:00:00Z", conf={"fail": day == 3}) for day in (1, 2, 3)
    ]
    for run, state in zip(runs, ["success", "success", "failed"], strict=True):
        run.wait(state)
    assert [run["run_id"] for run in home.json("dags", "list-runs", etl, "--state", "failed")] == [runs[2].run_id]
    assert len(home.json("dags", "list-runs", "-d", etl, "-s", "2024-03-02")) == 2

    asked = home.run("tasks", "clear", etl, "-t", "^transform$", "-d", "-e", "2024-03-01", status=1)
    assert "2 tasks" in asked.stderr
    home.run("tasks", "clear", etl, "-t", "^transform$", "-d", "-e", "2024-03-01", "--yes")
    home.run("tasks", "clear", etl, "-t", "^transform$", "-u", "--run-id", "2024-03-02", "--yes")
    home.run("dags", "clear", etl, "-s", "2024-03-01", "--only-failed", "--yes")
    for run, status in zip(runs, [0, 0, 1], strict=True):
        home.run("runs", "wait", etl, run.run_id, status=status)
    assert [tries(home, etl, run.run_id) for run in runs] == [
        {"extract": 1, "transform": 2, "load": 2},
        {"extract": 2, "transform": 2, "load": 1},
        {"extract": 1, "transform": 2, "load": 0},
    ]
    assert [each["state"] for each in home.json("tasks", "tries", etl, "transform", "2024-03-03")] == ["failed"] * 2
    assert "asked to fail" in home.run("tasks", "logs", etl, "transform", "2024-03-03", "-t", 1).stdout
    assert "has not run" in home.run("tasks", "logs", etl, "load", "2024-03-03", status=1).stderr


def test_a_rerun_with_a_changed_conf_keeps_upstream_results(home):
    home.deploy({"dags/etl.py": ETL})
    etl = home.id("etl")
    run = home.api.trigger(etl, conf={"fail": True}).wait("failed")
    extracted = run.xcom("extract")
    assert "transform" in home.run("why", etl, run.run_id).stdout

    home.run("runs", "rerun", etl, run.run_id, "--from", "transform", "--conf", '{"factor": 5}', "--yes")
    home.run("runs", "wait", etl, run.run_id)
    assert (run.xcom("extract"), run.xcom("transform")) == (extracted, 105)


def test_a_run_keeps_its_code_unless_a_clear_chooses_the_latest(home):
    source = dag_file("""
        with DAG("code_UNIQUE", start_date=datetime.now(timezone.utc) - timedelta(days=1)):
            task(lambda: "old", task_id="give")()
    """)
    home.deploy({"dags/a.py": source})
    dag_id = home.id("code")
    run = home.api.trigger(dag_id).wait()
    home.deploy({"dags/neighbour.py": "VALUE = 1"})
    assert len(home.json("dags", "versions", dag_id)) == 1
    home.deploy({"dags/a.py": source.replace('"old"', '"new"')})
    assert len(home.json("dags", "versions", dag_id)) == 2

    for options, expected in (([], "old"), (["--run-on-latest-version"], "new")):
        home.run("dags", "clear", dag_id, "--run-id", run.run_id, "--yes", *options)
        home.run("runs", "wait", dag_id, run.run_id)
        assert run.xcom("give") == expected


HELD = dag_file("""
    with DAG("held_UNIQUE"):

        @task
        def beat():
            print("at the gate", flush=True)
            while True:
                Variable.set("beat_UNIQUE", time.time())
                time.sleep(0.1)

        beat() >> EmptyOperator(task_id="after")
""")


def until_the_beat_stops(home):
    def is_still():
        before = home.api.get(f"variables/{home.id('beat')}")
        time.sleep(1)
        return home.api.get(f"variables/{home.id('beat')}") == before

    until(is_still)


def test_marking_stops_a_running_task(home):
    home.deploy({"dags/a.py": HELD})
    held = home.id("held")
    run = home.api.trigger(held)
    until(lambda: home.api.request("GET", f"variables/{home.id('beat')}").is_success)
    assert "beat" in home.json("tasks", "failed-deps", held, "after", run.run_id)[0]["reason"]
    home.run("tasks", "mark", held, "beat", run.run_id, "success", input="y\n")
    assert run.wait().states() == {"beat": "success", "after": "success"}
    until_the_beat_stops(home)

    run = home.api.trigger(held).wait_for_task("beat", "running")
    home.run("runs", "mark", held, run.run_id, "failed", "--yes")
    assert run.wait("failed").states()["beat"] == "failed"
    until_the_beat_stops(home)


def test_following_a_log(home):
    home.deploy({"dags/a.py": dag_file('with DAG("held_UNIQUE"):\n    gate()')})
    run = home.api.trigger(home.id("held"))
    with home.project.start("tasks", "logs", home.id("held"), "gate", "--follow", env=home.command_env) as process:
        assert any("at the gate" in line for line in process.stdout)
        assert process.poll() is None
        open_gate(home)
        process.communicate()
    assert process.returncode == 0
    run.wait()


def test_history_stays_until_it_is_cleaned(home):
    home.deploy({"dags/etl.py": ETL})
    etl = home.id("etl")
    home.api.trigger(etl).wait()
    new = home.api.trigger(etl).wait()
    boundary = new.get()["queued_at"]
    clean = ["db", "clean", "--clean-before-timestamp", boundary, "--dag-ids", etl]
    assert home.json(*clean, "--dry-run") == {"runs": 1}
    assert len(home.api.runs(etl)) == 2
    assert home.json(*clean, "--yes") == {"runs": 1}
    until_equal(lambda: [run["dag_run_id"] for run in home.api.runs(etl)], [new.run_id])

    assert home.json("db", "retention") == {"days": None}
    assert home.json("db", "retention", 3650, "--yes") == {"days": 3650}
    assert home.json("db", "retention", "forever") == {"days": None}
