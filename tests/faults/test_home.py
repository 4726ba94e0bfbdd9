"""A second server, a full disk, a damaged database, and backups."""

import resource
import sqlite3
from contextlib import closing

import pytest

from harness.project import Project
from harness.sample_dags import ETL, dag_file, open_gate
from harness.server import Server
from harness.waiting import until


def test_a_second_server_is_refused(local_home):
    local_home.deploy({"dags/etl.py": ETL})
    for command in (["standalone", "--port=0"], ["db", "reset", "--yes"]):
        assert f"process {local_home.server.process.pid}" in local_home.project.run(*command, status=1).stderr
    local_home.api.trigger(local_home.id("etl")).wait()


def test_a_full_disk_refuses_clearly_and_loses_nothing(local_home):
    """A limit on the size of files stands in for the disk, as mounting a small one would need root."""
    local_home.deploy(
        {"dags/a.py": dag_file('with DAG("held", default_args={"retries": 3, "retry_delay": 0}):\n    gate()')}
    )
    server, api = local_home.server, local_home.api
    run = api.trigger("held").wait_for_task("gate", "running")
    size = (local_home.project.root / ".leeward/leeward.db-wal").stat().st_size
    _, unlimited = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (size + 200_000, unlimited))

    stored = []
    while (done := local_home.run("variables", "set", f"key{len(stored)}", "x" * 30_000, status=None)).returncode == 0:
        stored.append(f"key{len(stored)}")
    assert stored
    assert done.returncode == 1
    assert "disk is full" in done.stderr
    assert run.get()["state"] == "running"

    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
    open_gate(local_home)
    run.wait()
    server.kill()
    assert set(stored) <= {row["key"] for row in local_home.project.json("variables", "list")}
    local_home.project.run("db", "check")


DAMAGES = {
    "emptied": lambda data: b"",
    "cut short": lambda data: data[: len(data) // 2],
    "header overwritten": lambda data: b"x" * 100 + data[100:],
    "pages overwritten": lambda data: data[:4096] + b"\xff" * (len(data) - 4096),
    "one byte changed": lambda data: data.replace(b"what it is for", b"what it is fur"),
}


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_database_is_named_and_a_backup_restores_it(project, tmp_path, damage):
    project.run("pools", "set", "kept", 3, "what it is for")
    project.run("db", "backup", tmp_path / "backup")
    database = project.root / ".leeward/leeward.db"
    database.write_bytes(DAMAGES[damage](database.read_bytes()))

    for command in (["pools", "list"], ["db", "check"], ["standalone", "--port=0"]):
        errors = project.run(*command, status=1, timeout=60).stderr
        assert "leeward.db is damaged" in errors
        assert "leeward db restore" in errors
    project.run("db", "restore", tmp_path / "backup", "--yes")
    assert project.json("pools", "get", "kept")[0]["description"] == "what it is for"


def test_a_newer_format_is_refused_untouched(project):
    project.run("db", "migrate")
    database = project.root / ".leeward/leeward.db"
    with closing(sqlite3.connect(database)) as connection:
        connection.execute("PRAGMA user_version = 999")
    before = database.read_bytes()
    for command in (["db", "migrate"], ["dags", "list"], ["standalone", "--port=0"]):
        assert "upgrade Leeward" in project.run(*command, status=1).stderr
    assert database.read_bytes() == before


def test_a_lost_key_is_not_quietly_replaced(project):
    project.run("variables", "set", "a", "b")
    (project.root / ".leeward/secret.key").unlink()
    assert "secret.key is missing" in project.run("variables", "get", "a", status=1).stderr
    project.run("db", "reset", "--yes")
    assert project.json("variables", "list") == []


def test_a_backup_made_while_running_restores_elsewhere(local_home, tmp_path):
    source = """
        with DAG("big", default_args={"retries": 1, "retry_delay": timedelta(0)}):
            made = task(lambda: "x" * 1_000_000, task_id="make")()
            made >> gate() >> task(lambda text: len(text), task_id="measure")(made)
    """
    local_home.deploy({"dags/a.py": dag_file(source)})
    local_home.run("variables", "set", "secret", "kept")
    run = local_home.api.trigger("big").wait_for_task("gate", "running")
    local_home.project.run("db", "backup", tmp_path / "backup")
    assert "already exists" in local_home.project.run("db", "backup", tmp_path / "backup", status=1).stderr

    # It has no DAG files: a run in flight finds its code in the backup.
    elsewhere = Project(tmp_path / "elsewhere")
    assert "not a backup" in elsewhere.run("db", "restore", tmp_path, "--yes", status=1).stderr
    elsewhere.run("db", "restore", tmp_path / "backup", "--yes")
    assert elsewhere.json("variables", "get", "secret") == "kept"
    elsewhere.run("variables", "set", local_home.id("gate"), "open")
    with Server(elsewhere) as server:
        restored = server.api.run("big", run.run_id)
        until(lambda: restored.get()["end_date"])
        assert restored.wait().xcom("measure") == 1_000_000
