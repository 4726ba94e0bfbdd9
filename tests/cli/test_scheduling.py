"""Schedules, backfills, timeouts and alerts."""

from datetime import datetime
from itertools import pairwise

from harness.sample_dags import dag_file, open_gate
from harness.waiting import until, until_equal


def states_by_day(home, dag_id):
    return {int(run["logical_date"][8:10]): run["state"] for run in home.api.runs(dag_id) if run["logical_date"]}


def test_a_paused_dag_runs_once_and_an_unpause_catches_up(home):
    source = """
        with DAG("daily_UNIQUE", schedule="@daily", start_date=START, end_date=START + timedelta(days=3), catchup=True):
            EmptyOperator(task_id="nothing")
    """
    home.deploy({"dags/a.py": dag_file(source)})
    daily = home.id("daily")
    assert "paused" in home.run("why", daily).stdout
    home.run("dags", "trigger", daily, "--despite-pause", "--wait")
    assert home.json("dags", "unpause", daily, "--dry-run") == [{"dag_id": daily, "runs_to_start": 4}]
    assert (len(home.api.runs(daily)), home.json("dags", "details", daily)["is_paused"]) == (1, True)
    assert home.json("dags", "next-execution", daily)[0]["run_id"] == "scheduled__2024-01-01T00:00:00+00:00"

    home.run("dags", "unpause", daily)
    until_equal(lambda: states_by_day(home, daily), dict.fromkeys([1, 2, 3, 4], "success"))
    assert home.json("dags", "next-execution", daily) == []


def test_a_custom_timetable(home):
    timetable = """
        from airflow.plugins_manager import AirflowPlugin
        from airflow.timetables.base import DagRunInfo, DataInterval, Timetable

        class OddDays(Timetable):
            def infer_manual_data_interval(self, *, run_after):
                return DataInterval.exact(run_after)

            def next_dagrun_info(self, *, last_automated_data_interval, restriction):
                last = last_automated_data_interval
                time = last.start.add(days=2) if last else restriction.earliest
                return DagRunInfo.exact(time) if time <= restriction.latest else None

        class Plugin(AirflowPlugin):
            name = "odd_days"
            timetables = [OddDays]
    """
    source = """
        from odd_days import OddDays

        with DAG("odd_UNIQUE", schedule=OddDays(), start_date=START, end_date=START + timedelta(days=5), catchup=True):
            EmptyOperator(task_id="nothing")
    """
    home.deploy({"plugins/odd_days.py": timetable, "dags/a.py": dag_file(source)})
    odd = home.id("odd")
    assert [each["logical_date"][8:10] for each in home.json("dags", "next-execution", odd, "-n", 5)] == [
        "01",
        "03",
        "05",
    ]
    home.run("dags", "unpause", odd)
    until_equal(lambda: states_by_day(home, odd), dict.fromkeys([1, 3, 5], "success"))


BACKFILLED = dag_file("""
    with DAG("past_UNIQUE", schedule="0 0 * 1 *", start_date=START, end_date=START + timedelta(days=20), catchup=False):

        @task
        def work(logical_date, dag_run):
            if dag_run.conf.get("hold"):
                wait_for_gate()
            assert logical_date.day != dag_run.conf.get("fail")

        work()
""")


def backfill(dag_id, first, last):
    return [
        "backfill",
        "create",
        "--dag-id",
        dag_id,
        "--from-date",
        f"2024-01-0{first}",
        "--to-date",
        f"2024-01-0{last}",
    ]


def test_backfills_and_reprocessing(home):
    home.deploy({"dags/a.py": BACKFILLED})
    past = home.id("past")
    home.run("dags", "unpause", past)

    def would_run(*options):
        return [int(each["logical_date"][8:10]) for each in home.json(*backfill(past, 1, 4), "--dry-run", *options)]

    assert would_run("--run-backwards") == [4, 3, 2, 1]
    assert home.api.runs(past) == []

    in_reverse = ["--run-backwards", "--max-active-runs", 1, "--dag-run-conf", '{"fail": 2}', "--wait"]
    assert "2 succeeded and 1 failed" in home.run(*backfill(past, 1, 3), *in_reverse, status=1).stderr
    runs = sorted(home.api.runs(past), key=lambda run: run["logical_date"], reverse=True)
    for earlier, later in pairwise(runs):
        assert datetime.fromisoformat(earlier["end_date"]) <= datetime.fromisoformat(later["start_date"])
    assert home.json("dags", "list-runs", past, "--no-backfill") == []

    again = home.run(*backfill(past, 1, 3), "--wait", status=1)
    assert "2 succeeded and 1 failed" in again.stderr and len(home.api.runs(past)) == 3

    assert would_run() == [4]
    assert would_run("--reprocess-behavior", "failed") == [2, 4]
    assert would_run("--reprocess-behavior", "completed") == [1, 2, 3, 4]
    home.run(
        "dags", "backfill", past, "-s", "2024-01-02", "-e", "2024-01-04", "-c", '{"fail": 0}', "--reset-dagruns", "-y"
    )
    assert states_by_day(home, past) == dict.fromkeys([1, 2, 3, 4], "success")


def test_a_backfill_pauses_and_is_cancelled(home):
    home.deploy({"dags/a.py": BACKFILLED})
    past = home.id("past")
    home.run("dags", "unpause", past)
    [created] = home.json(*backfill(past, 1, 9), "--max-active-runs", 1, "--dag-run-conf", '{"hold": true}')
    until(lambda: states_by_day(home, past).get(1) == "running")
    assert home.json("backfill", "pause", created["id"])[0]["is_paused"] is True
    assert home.json("backfill", "unpause", created["id"])[0]["is_paused"] is False
    home.run("backfill", "cancel", created["id"], "--yes")
    open_gate(home)
    until(lambda: home.json("backfill", "list", "--dag-id", past)[0]["completed_at"])
    until_equal(lambda: [day for day, state in states_by_day(home, past).items() if state != "failed"], [1])
    until(lambda: states_by_day(home, past)[1] == "success")


def test_a_run_times_out(home):
    home.deploy({"dags/a.py": dag_file('with DAG("slow_UNIQUE", dagrun_timeout=timedelta(seconds=1)):\n    gate()')})
    slow = home.id("slow")
    home.run("dags", "trigger", slow, "--despite-pause", "--wait", status=1)
    assert "time" in home.run("why", slow, "latest").stdout


def test_alerts_fire_though_the_task_never_starts(home):
    deadline = """
        from airflow.sdk import DeadlineAlert, DeadlineReference, SyncCallback
        from alerts import record

        alert = DeadlineAlert(
            reference=DeadlineReference.DAGRUN_QUEUED_AT,
            interval=timedelta(seconds=1),
            callback=SyncCallback(record, kwargs={"name": "deadline_UNIQUE"}),
        )
        with DAG("deadline_UNIQUE", deadline=alert):
            BashOperator(task_id="stuck", bash_command="true", pool="closed_UNIQUE")
    """
    sla = """
        from datetime import datetime, timedelta

        from airflow import DAG
        from airflow.operators.bash import BashOperator
        from alerts import record

        with DAG(
            "sla_UNIQUE",
            schedule_interval="@daily",
            start_date=datetime(2024, 1, 1),
            end_date=datetime(2024, 1, 1),
            sla_miss_callback=lambda *_: record("sla_UNIQUE"),
        ):
            BashOperator(task_id="stuck", bash_command="true", pool="closed_UNIQUE", sla=timedelta(seconds=1))
    """
    alerts = """
        def record(name, **_):
            from airflow.models import Variable

            Variable.set(name, "missed")
    """
    home.deploy({"dags/deadline.py": dag_file(deadline), "dags/sla.py": sla, "plugins/alerts.py": alerts})
    home.run("pools", "set", home.id("closed"), 0)
    home.run("dags", "trigger", home.id("deadline"), "--despite-pause")
    home.run("dags", "unpause", home.id("sla"))
    for name in ("deadline", "sla"):
        until(lambda name=name: home.json("variables", "get", home.id(name), "--default", ""))
        assert home.run("tasks", "state", home.id(name), "stuck", "latest").stdout == "scheduled\n"
