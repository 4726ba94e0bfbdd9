"""The command on a project with no server."""

import json
import os
import pty
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from harness.project import LEEWARD
from harness.sample_dags import ETL, dag_file
from harness.server import Server

DAILY = dag_file("""
    with DAG("daily", schedule="30 6 * * *", start_date=START, catchup=True):
        BashOperator(task_id="say", bash_command="echo {{ ds }} {{ ts }} {{ var.value.get('word', 'none') }}")
""")


@pytest.fixture
def etl(project):
    return project.write({"dags/etl.py": ETL.replace("_UNIQUE", ""), "dags/daily.py": DAILY})


def test_a_stack_that_is_named_but_not_used_is_pointed_out(project):
    assert "LEEWARD_URL" in project.run("variables", "set", "a", "1", env={"LEEWARD_STACK": "prod"}).stderr
    assert project.run("variables", "get", "a").stderr == ""


def test_the_four_output_forms(etl):
    listing = ["dags", "list", "--columns", "dag_id,is_paused"]
    expected = [{"dag_id": "daily", "is_paused": True}, {"dag_id": "etl", "is_paused": True}]
    assert etl.json(*listing) == expected
    assert yaml.safe_load(etl.run(*listing, "-o", "yaml").stdout) == expected
    assert etl.run(*listing, "-o", "plain").stdout == "dag_id  is_paused\ndaily   true\netl     true\n"
    assert "| daily  | true      |" in etl.run(*listing).stdout
    assert "choose from dag_id" in etl.run("dags", "list", "--columns", "nope", status=2).stderr


def test_a_project_elsewhere(etl, tmp_path):
    listed = subprocess.check_output([LEEWARD, "-C", etl.root, "dags", "list", "-o", "json"], cwd=tmp_path)
    assert [dag["fileloc"].rpartition("dags/")[2] for dag in json.loads(listed)] == ["daily.py", "etl.py"]
    assert "missing" in etl.run("-C", tmp_path / "missing", "dags", "list", status=2).stderr


def test_the_structure_of_a_dag(etl):
    assert etl.run("tasks", "list", "etl").stdout == "extract\nload\ntransform\n"
    graph = etl.run("dags", "show", "etl").stdout
    assert graph.startswith('digraph "etl" {')
    assert [line.strip() for line in graph.splitlines() if "->" in line] == [
        '"extract" -> "transform"',
        '"transform" -> "load"',
    ]
    etl.run("dags", "show", "etl", "--save", "etl.dot")
    assert (etl.root / "etl.dot").read_text() == graph
    assert etl.json("dags", "details", "daily")["catchup"] is True


def test_next_executions_and_rendering(etl):
    executions = etl.json("dags", "next-execution", "daily", "-n", 2, "--as-of", "2024-06-01")
    assert [each["run_id"] for each in executions] == [f"scheduled__2024-01-0{day}T06:30:00+00:00" for day in (1, 2)]
    assert list(executions[0]) == ["logical_date", "data_interval_start", "data_interval_end", "run_after", "run_id"]
    assert etl.json("dags", "next-execution", "etl") == []

    etl.run("variables", "set", "word", "stored")
    rendered = etl.json("tasks", "render", "daily", "say", "2024-03-01")
    assert rendered["bash_command"] == "echo 2024-03-01 2024-03-01T00:00:00+00:00 stored"
    in_paris = {"AIRFLOW__CORE__DEFAULT_TIMEZONE": "Europe/Paris"}
    assert "2024-02-29T23:00:00+00:00" in etl.run("tasks", "render", "daily", "say", "2024-03-01", env=in_paris).stdout
    assert (
        "clock change" in etl.run("tasks", "render", "daily", "say", "2024-03-31T02:30", env=in_paris, status=2).stderr
    )


def test_files_are_loaded_again_only_when_something_changed(project):
    source = """
        import names
        open(os.environ["IMPORTS"], "a").write("x")
        dag = DAG(names.NAME + Variable.get("suffix", default=""))
    """
    project.env["IMPORTS"] = imports = project.root.parent / "imports"
    project.write({"dags/a.py": dag_file(source), "names.py": "NAME = 'first'"})

    def dag_ids(**options):
        return [dag["dag_id"] for dag in project.json("dags", "list", **options)]

    assert dag_ids() == ["first"]
    loads = imports.read_text()
    assert dag_ids() == ["first"]
    assert imports.read_text() == loads

    project.write({"names.py": "NAME = 'other'"})
    assert dag_ids() == ["other"]
    project.run("variables", "set", "suffix", "_stored")
    assert dag_ids() == ["other_stored"]
    assert dag_ids(env={"AIRFLOW_VAR_SUFFIX": "_given"}) == ["other_given"]
    project.write({"dags/a.py": None})
    assert dag_ids() == []


def test_broken_files_are_reported_and_spare_the_rest(etl):
    assert etl.json("check") == {"dags": 2, "problems": []}
    assert etl.json("dags", "list-import-errors") == []
    etl.write({"dags/broken.py": "from airflow import DAG\n\nimport no_such_module\n"})

    [error] = etl.json("dags", "list-import-errors", status=1)
    assert error["filepath"].endswith("broken.py")
    assert "no_such_module" in error["error"]
    assert "1 file failed to load" in etl.run("dags", "list").stderr
    report = etl.json("check", status=1)
    [problem] = report["problems"]
    assert (report["dags"], problem["file"], problem["line"], problem["severity"]) == (2, "dags/broken.py", 3, "error")


def test_check_gives_each_mistake_of_a_yaml_file_with_its_place(project):
    project.write({"dags/a.yaml": "a:\n  tasks:\n    b: {operator: bash, bash_comand: ls}\n    c: {operator: emty}\n"})
    lines = project.run("check", status=1).stdout.splitlines()
    assert [line.partition(": error: task")[0] for line in lines[:2]] == ["dags/a.yaml:3:25", "dags/a.yaml:4:19"]


def test_commands_at_the_same_time_wait_for_each_other(project):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda number: project.run("variables", "set", f"key{number}", number), range(16)))
    assert len(project.json("variables", "list")) == 16


def test_a_triggered_run_stays_queued_until_a_server_starts(etl):
    etl.run("dags", "unpause", "etl")
    assert "no server" in etl.run("dags", "trigger", "etl", "--wait", status=2).stderr
    assert "stays queued" in etl.run("dags", "trigger", "etl", "-r", "early").stderr
    assert [(run["run_id"], run["state"]) for run in etl.json("dags", "list-runs", "etl")] == [("early", "queued")]
    assert {each["state"] for each in etl.json("tasks", "states-for-dag-run", "etl", "early")} == {None}

    with Server(etl):
        etl.run("runs", "wait", "etl", "early")
    assert "extracting" in etl.run("tasks", "logs", "etl", "extract").stdout

    assert "nothing was cleared" in etl.run("dags", "clear", "etl", "-e", "2001-01-01").stderr
    etl.run("tasks", "clear", "etl", "-t", "load", "--yes")
    with Server(etl):
        etl.run("runs", "wait", "etl", "early")
    assert [each["try_number"] for each in etl.json("tasks", "tries", "etl", "load", "early")] == [1, 2]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("dags trigger nope", "leeward dags list"),
        ("dags trigger etl --conf {", "not JSON"),
        ("dags trigger etl --conf [1]", "not an object"),
        ('dags trigger etl --conf {"factor":"x"}', "factor"),
        ("dags trigger etl -l 2024-02-30", "not a date"),
        ("dags state etl nope", "no run 'nope'"),
        ("dags list-runs etl -s 2024-02-01 -e 2024-01-01", "reversed"),
        ("backfill create --dag-id daily --from-date 2024-02-01 --to-date 2024-01-01", "reversed"),
        ("tasks clear etl -t nothing --yes", "no task matches"),
        ("tasks render etl nope 2024-01-01", "nope"),
        ("pools get nope", "leeward pools list"),
        ("pools set p 1 --rate fast", "not a rate"),
        ("webserver --port 8080", "leeward standalone"),
        ("scheduler", "leeward standalone"),
    ],
)
def test_a_wrong_call_says_why_and_changes_nothing(etl, arguments, message):
    done = etl.run(*arguments.split(), status=2)
    assert message in done.stderr
    assert done.stdout == ""
    assert etl.json("dags", "list-runs") == []


def test_destroying_history_needs_consent(etl):
    etl.run("dags", "trigger", "etl", "-r", "kept")
    for answer in ("", "n\n"):
        assert "--yes" in etl.run("dags", "delete", "etl", input=answer, status=1).stderr
    assert len(etl.json("dags", "list-runs", "etl")) == 1
    etl.run("dags", "delete", "etl", input="y\n")
    assert etl.json("dags", "list-runs", "etl") == []


def test_at_a_terminal_more_is_confirmed(etl):
    keyboard, terminal = pty.openpty()
    with etl.start("dags", "unpause", "daily", stdin=terminal) as process:
        os.write(keyboard, b"n\n")
        assert "Unpausing daily starts" in process.communicate()[1]
    os.close(keyboard), os.close(terminal)
    assert etl.json("dags", "details", "daily")["is_paused"] is True


def test_pausing_by_pattern(etl):
    unpaused = etl.json("dags", "unpause", "^(etl|daily)$", "--treat-dag-id-as-regex", "--yes")
    assert [(dag["dag_id"], dag["is_paused"]) for dag in unpaused] == [("daily", False), ("etl", False)]
    assert etl.json("dags", "pause", "ail", "--treat-dag-id-as-regex", "-y") == [{"dag_id": "daily", "is_paused": True}]


def test_users_text_cannot_steer_the_terminal(project):
    assert "\\u{1b}[2J" in project.run("pools", "set", "p", 1, "\x1b[2J").stdout


def test_a_dag_file_runs_as_a_script(project):
    project.write({"dags/script.py": dag_file("import sys\nprint(DAG('x').dag_id, sys.argv[1:])\nsys.exit(7)")})
    assert project.run("python", "dags/script.py", "-o", "x", status=7).stdout == "x ['-o', 'x']\n"


def test_information(etl):
    assert etl.run("version").stdout.strip() == etl.json("info")["version"]
    assert "list-import-errors" in etl.run("completion", "bash").stdout
