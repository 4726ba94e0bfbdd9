"""Runs that wait for other runs, for assets and for people."""

from harness.sample_dags import dag_file, open_gate
from harness.waiting import until, until_equal


def run_states(home, dag_id):
    return [run["state"] for run in home.api.runs(dag_id, order_by="run_after")]


def test_depends_on_past_and_wait_for_downstream(home):
    source = """
        with DAG("past_UNIQUE", schedule="@daily", start_date=START, end_date=START + timedelta(days=1), catchup=True):
            BashOperator(task_id="own", bash_command="test {{ ds }} != 2024-01-01", depends_on_past=True)
            EmptyOperator(task_id="patient", wait_for_downstream=True) >> gate()
    """
    home.deploy({"dags/a.py": dag_file(source)})
    past = home.id("past")
    home.run("dags", "unpause", past)
    until(lambda: len(home.api.runs(past)) == 2)
    first, second = (home.api.run(past, f"scheduled__2024-01-0{day}T00:00:00+00:00") for day in (1, 2))
    first.wait_for_task("own", "failed").wait_for_task("gate", "running")
    assert {instance["start_date"] for instance in second.instances()} == {None}
    assert "depends_on_past" in home.run("why", past, "2024-01-02", "own").stdout

    open_gate(home)
    second.wait_for_task("gate", "success")
    home.run("tasks", "mark", past, "own", "2024-01-01", "success", "--yes")
    home.run("runs", "wait", past, "2024-01-02")


def test_a_run_gives_way_to_the_earlier_run_that_it_waits_for(home):
    source = """
        with DAG("past_UNIQUE", max_active_runs=1, is_paused_upon_creation=False):
            gate() >> BashOperator(task_id="own", bash_command="true", depends_on_past=True)
    """
    home.deploy({"dags/a.py": dag_file(source)})
    later = home.api.trigger(home.id("past"), logical_date="2024-01-02T00:00:00Z")
    later.wait_for_task("gate", "running")
    earlier = home.api.trigger(home.id("past"), logical_date="2024-01-01T00:00:00Z")
    open_gate(home)
    home.run("runs", "wait", home.id("past"), "2024-01-02")
    first, second = ({it["task_id"]: it for it in run.instances()} for run in (earlier, later))
    assert second["gate"]["end_date"] < first["gate"]["start_date"]
    assert first["own"]["end_date"] < second["own"]["start_date"]
    assert second["gate"]["try_number"] == 1


def test_latest_only(home):
    source = """
        from airflow.providers.standard.operators.latest_only import LatestOnlyOperator

        end = START + timedelta(days=1)
        with DAG("latest_UNIQUE", schedule="@daily", start_date=START, end_date=end, catchup=True):
            LatestOnlyOperator(task_id="check") >> EmptyOperator(task_id="publish")
    """
    home.deploy({"dags/a.py": dag_file(source)})
    latest = home.id("latest")
    home.run("dags", "unpause", latest)
    until_equal(lambda: run_states(home, latest), ["success"] * 2)
    assert home.run("tasks", "state", latest, "publish", "2024-01-01").stdout == "skipped\n"


def test_triggering_and_sensing_another_dag(home):
    source = """
        from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
        from airflow.providers.standard.sensors.external_task import ExternalTaskSensor

        with DAG("child_UNIQUE", is_paused_upon_creation=False):
            gate()

        with DAG("parent_UNIQUE"):
            TriggerDagRunOperator(
                task_id="start", trigger_dag_id="child_UNIQUE", logical_date="{{ ts }}", wait_for_completion=True
            )
            ExternalTaskSensor(
                task_id="sense", external_dag_id="child_UNIQUE", external_task_id="gate", poke_interval=3600
            )
    """
    home.deploy({"dags/a.py": dag_file(source)})
    parent = home.id("parent")
    run = home.api.trigger(parent, logical_date="2024-03-01T00:00:00Z")
    run.wait_for_task("start", "deferred").wait_for_task("sense", "deferred")
    assert home.id("child") in home.run("why", parent, "latest", "sense").stdout
    open_gate(home)
    home.run("runs", "wait", parent, "latest")


def test_assets_start_the_dags_that_wait_for_them(home):
    source = """
        from airflow.sdk import AssetAlias
        from airflow.timetables.assets import AssetOrTimeSchedule
        from airflow.timetables.trigger import CronTriggerTimetable

        made, posted, alias = Asset("made_UNIQUE"), Asset("posted_UNIQUE"), AssetAlias("alias_UNIQUE")

        with DAG("producer_UNIQUE", is_paused_upon_creation=False):

            @task(outlets=[made, alias])
            def produce(outlet_events):
                outlet_events[alias].add(Asset("attached_UNIQUE"))

            produce()

        timed = AssetOrTimeSchedule(timetable=CronTriggerTimetable("@yearly", timezone="UTC"), assets=[posted])
        schedules = {"both": made & posted, "either": made | posted, "aliased": [alias], "timed": timed}
        for name, schedule in schedules.items():
            with DAG(f"{name}_UNIQUE", schedule=schedule, start_date=START, is_paused_upon_creation=False):
                EmptyOperator(task_id="consume")
    """
    home.deploy({"dags/a.py": dag_file(source)})

    def triggered():
        def count(name):
            return len(home.api.runs(home.id(name), run_type="asset_triggered"))

        return [count(name) for name in ("both", "either", "aliased", "timed")]

    assert home.id("made") in [asset["name"] for asset in home.json("assets", "list")]
    assert home.id("alias") in [alias["name"] for alias in home.json("assets", "list", "--alias")]
    [producer] = home.json("assets", "details", "--name", home.id("made"))["producing_tasks"]
    assert producer["task_id"] == "produce"

    home.run("assets", "materialize", "--name", home.id("made"))
    until_equal(triggered, [0, 1, 1, 0])
    assert home.id("posted") in home.run("why", home.id("both")).stdout
    home.run("assets", "emit", "--name", home.id("posted"), "--extra", '{"rows": 3}')
    until_equal(triggered, [1, 2, 1, 1])
    assert [event["extra"] for event in home.json("assets", "events", "--name", home.id("posted"))] == [{"rows": 3}]


def test_a_runaway_loop_is_stopped_and_reported(home):
    source = """
        again = Asset("again_UNIQUE")
        with DAG("loop_UNIQUE", schedule=[again], is_paused_upon_creation=False):
            EmptyOperator(task_id="repeat", outlets=[again])
    """
    home.deploy({"dags/a.py": dag_file(source)})
    home.run("assets", "emit", "--name", home.id("again"))
    until(lambda: "runaway_stopped" in [entry["event"] for entry in home.json("audit", home.id("loop"))], timeout=240)
    until(lambda: not {"queued", "running"} & set(run_states(home, home.id("loop"))))


def test_an_approval(home):
    source = """
        from airflow.providers.standard.operators.hitl import ApprovalOperator

        with DAG("release_UNIQUE"):
            ApprovalOperator(task_id="ask", subject="Ship it?") >> EmptyOperator(task_id="ship")
    """
    home.deploy({"dags/a.py": dag_file(source)})
    release = home.id("release")
    run = home.api.trigger(release)
    [question] = until(lambda: home.json("approvals", "list", release))
    assert (question["task_id"], question["run_id"], question["subject"]) == ("ask", run.run_id, "Ship it?")
    assert "Reject" in home.run("approvals", "answer", release, "ask", "latest", "Maybe", status=2).stderr
    home.run("approvals", "answer", release, "ask", "latest", "Approve")
    assert run.wait().states()["ship"] == "success"
    assert home.json("approvals", "list", release) == []
