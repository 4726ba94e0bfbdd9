"""The standard operators, turn by turn."""

import pytest

DAG = "from airflow import DAG\nwith DAG('d', schedule=None) as dag:\n"


def load(engine, imports, *tasks):
    empty = "from airflow.operators.empty import EmptyOperator"
    return engine.load(f"from datetime import time\n{empty}\n{imports}\n{DAG}" + "".join(f"    {t}\n" for t in tasks))


@pytest.mark.parametrize(
    ("arguments", "follows"),
    [
        ("BranchDayOfWeekOperator(week_day='Friday', use_task_execution_day=True", "yes"),
        ("BranchDayOfWeekOperator(week_day={'monday', WeekDay.SUNDAY}, use_task_logical_date=True", "no"),
        ("BranchDateTimeOperator(target_lower=time(0), target_upper=time(1), use_task_logical_date=True", "yes"),
        ("BranchDateTimeOperator(target_lower=time(22), target_upper=time(1), use_task_logical_date=True", "no"),
        ("BranchDateTimeOperator(target_lower=datetime(2020, 1, 1), target_upper=None", "yes"),
        ("BranchDateTimeOperator(target_lower=None, target_upper=datetime(2020, 1, 1)", "no"),
    ],
)
def test_branching_on_the_calendar(engine, arguments, follows):
    load(
        engine,
        "from airflow.operators.datetime import *\nfrom airflow.operators.weekday import *",
        f"branch = {arguments}, task_id='t', follow_task_ids_if_true='yes', follow_task_ids_if_false='no')",
        "branch >> [EmptyOperator(task_id='yes'), EmptyOperator(task_id='no')]",
    )
    assert engine.run("t")["steer"] == {"follow": [follows]}


def test_a_time_sensor_hands_its_wait_to_the_engine(engine):
    load(
        engine,
        "from airflow.sensors.date_time import DateTimeSensor",
        "DateTimeSensor(task_id='t', target_time='2999-01-01T01:00+01:00', retries=3)",
    )
    report = engine.run("t")
    assert report["outcome"]["waiting"]["until"] == {"time": "2999-01-01T00:00:00+00:00"}
    assert engine.resume("t", report)["outcome"] == "success"
    assert engine.resume("t", report, "timed_out")["outcome"]["failed"]["retry"] is False


def test_a_sensor_called_by_another_task_waits_in_that_task(engine):
    load(
        engine,
        "from airflow.decorators import task\nfrom airflow.sensors.time_delta import WaitSensor",
        "wait = WaitSensor(task_id='inner', time_to_wait=timedelta(milliseconds=1))",
        "task(lambda **context: wait.execute(context) or 'went on', task_id='t')()",
    )
    assert engine.result("t") == "went on"


def test_a_weekday_sensor_waits_for_midnight(engine):
    load(
        engine,
        "from airflow.sensors.weekday import *",
        "DayOfWeekSensor(task_id='t', week_day=WeekDay((now().isoweekday() + 2) % 7 + 1))",
        "DayOfWeekSensor(task_id='passes', week_day='Friday', use_task_logical_date=True)",
    )
    assert engine.run("t")["outcome"]["waiting"]["until"]["time"].endswith("T00:00:00+00:00")
    assert engine.run("passes")["outcome"] == "success"


def test_the_trigger_operator_of_airflow_1(engine):
    engine.replies |= {"dag": [{"tasks": []}, False], "trigger": {"started": "r"}}
    load(
        engine,
        "from airflow.operators.dagrun_operator import TriggerDagRunOperator\n"
        "def decide(context, order):\n    order.payload = {'day': context['ds']}\n    return order",
        "TriggerDagRunOperator(task_id='t', trigger_dag_id='other', python_callable=decide)",
        "TriggerDagRunOperator(task_id='declines', trigger_dag_id='other', python_callable=lambda *_: None)",
    )
    assert [engine.run(task)["outcome"] for task in ("t", "declines")] == ["success", "success"]
    [request] = [arguments["request"] for method, arguments in engine.calls if method == "trigger"]
    assert request["conf"] == {"day": "2024-03-01"}


def test_an_asset_sensor_counts_the_events_in_its_window(engine):
    times = ["2024-03-02T00:00:00Z", "2024-02-29T12:00:00Z", "2024-02-01T00:00:00Z"]
    engine.replies["asset_events"] = [{"id": number, "asset": "a", "at": at} for number, at in enumerate(times)]
    load(
        engine,
        "from airflow.providers.standard.sensors.asset import *\nfrom airflow.sdk import Asset",
        "window = {'after': LogicalDate(offset=-timedelta(days=1)), 'before': '{{ ts }}'}",
        "AssetEventSensor(task_id='t', asset=Asset('a'), **window)",
        "AssetEventSensor(task_id='short', asset=Asset('a'), expected_count=2, mode='reschedule', **window)",
    )
    assert [event["id"] for event in engine.result("t")] == [1]
    assert "poke" in engine.run("short")["outcome"]["waiting"]["until"]


@pytest.mark.parametrize(
    ("task", "message"),
    [
        ("PythonOperator(task_id='t', python_callable=print())", "without calling it"),
        ("PythonVirtualenvOperator(task_id='t', python_callable=lambda: 1)", "plain `def`"),
        ("ExternalTaskSensor(task_id='t', external_dag_id='x', allowed_states=['skipped'])", "no such state"),
        ("ExternalTaskSensor(task_id='t', external_dag_id='x', failed_states=['success'])", "named twice"),
        ("SubDagOperator(task_id='t', subdag=None)", "does not support SubDagOperator"),
    ],
)
def test_wrong_arguments_are_refused_as_the_file_loads(engine, task, message):
    modules = ("operators.python_operator", "sensors.external_task", "operators.subdag")
    imports = "".join(f"from airflow.{module} import *\n" for module in modules)
    with pytest.raises(Exception, match=message):
        load(engine, imports + "from airflow.operators.python import PythonVirtualenvOperator", task)
