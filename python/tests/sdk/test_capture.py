"""What DAG files compile to."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from airflow.models import DagBag
from leeward import host
from leeward.capture import DefinitionError

SDK = """
    from airflow.sdk import *
    from airflow.providers.standard.operators.empty import EmptyOperator
    def step(name, **kwargs): return EmptyOperator(task_id=name, **kwargs)
"""
NEUTRAL = """
    from airflow import DAG
    start = datetime(2024, 1, 1)
"""


def tasks_of(definition):
    return {task["task_id"]: task for task in definition["tasks"]}


def edges_of(definition):
    return {f"{up}>{task['task_id']}" for task in definition["tasks"] for up in task.get("upstream", ())}


def test_settings_reach_the_model(engine):
    definition = engine.compile(f"""{SDK}
    import pendulum
    with DAG(
        "settings",
        schedule="0 6 * * *",
        start_date=pendulum.datetime(2024, 1, 1, tz="Europe/Paris"),
        dagrun_timeout=timedelta(hours=1),
        params={{"size": Param(3, "How many", type="integer")}},
        default_args={{"retries": "2", "retry_exponential_backoff": True}},
        deadline=DeadlineAlert(DeadlineReference.DAGRUN_QUEUED_AT, timedelta(minutes=1), SyncCallback(print)),
    ):
        step("late", start_date=datetime(2024, 6, 1), sla=timedelta(seconds=5), email="a@example.com")
        step("pooled", pool="db", pool_slots=2, executor_config={{"pools": {{"api": 1}}}}, outlets=Asset("s3://u:p@b/k/"))
    """)
    assert definition["timetable"]["schedule"]["cron_trigger"]["timezone"] == "Europe/Paris"
    assert definition["timetable"]["start_date"] == "2023-12-31T23:00:00+00:00"
    assert (definition["run_timeout"], definition["deadlines"]) == (3600, [{"reference": "queued_at", "interval": 60}])
    assert definition["params"][0]["schema"] == {"type": "integer"}
    assert definition["callbacks"]["sla_miss"]
    late, pooled = definition["tasks"]
    assert (late["start_date"], late["line"], late.get("body")) == ("2024-05-31T22:00:00+00:00", 4, None)
    assert late["retry"] == {"retries": 2, "delay": 300, "backoff": 2}
    assert pooled["pools"] == [{"pool": "db", "slots": 2}, {"pool": "api", "slots": 1}]
    assert (pooled["body"], pooled["outlets"][0]["name"], "start_date" in pooled) == ("empty", "s3://b/k", False)


def test_edges_labels_and_adoption(engine):
    definition = engine.compile(f"""{SDK}
    dag = DAG("edges")
    a = step("a", dag=dag)
    a >> Label("yes") >> [step("b"), step("c")] >> Label("both") >> step("d")
    step("f") << Label("back") << a
    chain(a, [Label("one"), Label("two")], [step("g"), step("h")])
    """)
    assert edges_of(definition) == {"a>b", "a>c", "b>d", "c>d", "a>f", "a>g", "a>h"}
    labels = {name: task["labels"] for name, task in tasks_of(definition).items() if name in "dfh"}
    assert labels == {"d": {"b": "both", "c": "both"}, "f": {"a": "back"}, "h": {"a": "two"}}


def test_nested_setup_blocks(engine):
    definition = engine.compile(f"""{SDK}
    with DAG("blocks"):
        with step("t1").as_teardown(setups=step("s1")):
            with step("t2").as_teardown(setups=step("s2")):
                step("a") >> step("b")
    """)
    assert edges_of(definition) == {"s1>t1", "s2>t2", "s1>s2", "s2>a", "a>b", "b>t2", "t2>t1"}


def test_lengths_of_maps(engine):
    tasks = tasks_of(
        engine.compile(f"""{SDK}
    @task
    def items(): ...
    @task
    def use(a, b=None): ...
    with DAG("maps"):
        one = items()
        use.expand(a=[1, 2], b=one.zip(one.map(str), fillvalue=0))
    """)
    )
    source = {"xcom": {"task": "items", "key": "return_value"}}
    assert tasks["use"]["mapped"] == {"product": [{"literal": 2}, {"longest": [source, source]}]}


def test_repeated_calls_get_their_own_ids(engine):
    dag = engine.load(f"""{SDK}
    @task
    def add(n): ...
    with DAG("many"):
        n = 0
        for _ in range(20_000):
            n = add(n)
    """)
    assert dag.get_task("add__19999").upstream_task_ids == {"add__19998"}


@pytest.mark.parametrize(
    ("setting", "source", "flavor", "withheld"),
    [
        (None, "dag = DAG('d', schedule='@daily', start_date=start)", "v3", True),
        (None, "dag = DAG('d', start_date=start)", "v3", True),
        (None, "dag = DAG('d', schedule=None, start_date=start)", "v3", False),
        (None, "dag = DAG('d', schedule='@once', start_date=start)", "v3", False),
        ("2", "dag = DAG('d', schedule='@daily', start_date=start)", "v2", False),
        ("3", "dag = DAG('d', schedule_interval='@daily', start_date=start)", "v2", False),
        ("2", "dag = DAG('d', schedule='@daily', start_date=start); from airflow.sdk import task", "v3", False),
        ("3", "import airflow.operators.dummy_operator; dag = DAG('d', start_date=start)", "v2", False),
        (None, "from airflow.utils.dates import days_ago; dag = DAG('d', start_date=start)", "v2", False),
        (
            "2",
            "try: from airflow.sdk import task\n    except ImportError: from airflow.decorators import task\n"
            "    dag = DAG('d', start_date=start)",
            "v2",
            False,
        ),
    ],
)
def test_airflow_2_or_3(engine, setting, source, flavor, withheld):
    if setting:
        os.environ["LEEWARD_AIRFLOW"] = setting
    # The second time, every module is imported already.
    for _ in range(2):
        definition = engine.compile(f"{NEUTRAL}    {source}")
        assert (definition["airflow"], bool(definition["schedule_withheld"])) == (flavor, withheld)
        assert definition["timetable"]["catchup"] == (flavor == "v2")


def test_the_projects_settings_are_defaults(engine, monkeypatch):
    config = {"core": {"default_timezone": "Asia/Tokyo"}, "scheduler": {"catchup_by_default": "True"}}
    monkeypatch.setitem(host.settings, "config", config)
    timetable = engine.compile(f"{SDK}    dag = DAG('d', start_date=datetime(2024, 1, 1))")["timetable"]
    assert (timetable["start_date"], timetable["catchup"]) == ("2023-12-31T15:00:00+00:00", True)


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("step('a'); step('a')", "already has a task or group with the id 'a'"),
        ("step('a', retires=3)", "has no argument 'retires'"),
        ("step('a', trigger_rule='all_good')", "'all_good' is not a trigger rule"),
        ("step('a') >> 'b'", "one side is a str"),
        ("step('a') >> task(lambda: 1)", "Call the decorated function"),
        ("task(lambda a: a, task_id='f')(1, 2)", "too many positional arguments"),
        ("task(lambda a: a, task_id='f').expand(a='text')", "must be a list, a dict or a task's result"),
        ("DAG('other', schedule=5)", "A schedule is a cron expression"),
        ("DAG('other', start_date=datetime.now().date())", "start_date must be a datetime"),
        ("Asset('a', watchers=[1])", "does not support asset watchers"),
        ("import airflow.sdk; airflow.sdk.CronPartitionTimetable('@daily')", "does not support asset partitions"),
    ],
)
def test_mistakes_are_named(engine, statement, message):
    with pytest.raises(Exception, match=message):
        engine.load(f"{SDK}    with DAG('d'):\n        {statement}")


def test_a_bad_setting_is_reported_on_its_tasks_line(engine):
    with pytest.raises(DefinitionError, match="DAG 'd', task 'b': retries must be at least 0") as error:
        engine.compile(f"{SDK}    with DAG('d'):\n        step('a')\n        BaseOperator(task_id='b', retries=-1)")
    assert error.value.line == 7


def test_a_dag_bag_holds_the_good_dags_and_the_errors(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    header = "from airflow.sdk import DAG, BaseOperator\n"
    (tmp_path / "good.py").write_text(f"{header}with DAG('good'): BaseOperator(task_id='a')")
    (tmp_path / "cycle.py").write_text(f"{header}with DAG('cycle'): a = BaseOperator(task_id='a'); a >> a")
    (tmp_path / "draft.py").write_text(f"{header}1 / 0")
    (tmp_path / ".airflowignore").write_text("dra*\n")
    bag = DagBag(tmp_path, include_examples=False)
    assert bag.get_dag("good").task_ids == ["a"]
    assert list(bag.import_errors) == [str(tmp_path / "cycle.py")]
    assert "has a cycle: a >> a" in bag.import_errors[str(tmp_path / "cycle.py")]


def test_a_plain_task_loads_no_heavy_library():
    script = """
import sys
from datetime import datetime
from airflow.sdk import DAG, task
from leeward import capture, host, turn
host.channel = "connected"
with DAG("light", start_date=datetime(2024, 1, 1), schedule="@daily") as dag:
    task(lambda ds: ds, task_id="day")()
capture.compile_dag(dag)
turn.prepare(dag)
attempt = {"task_id": "day", "map_index": -1, "try_number": 1, "max_tries": 0, "waits": 0}
report = turn.run(dag, {"run": {"logical_date": "2024-03-01T00:00:00Z"}, "task": attempt, "work": "execute"})
print(report["xcoms"], {"pendulum", "jinja2", "jsonschema", "asyncio", "logging"} & set(sys.modules))
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.stdout == "[['return_value', '2024-03-01']] set()\n", done.stderr


def test_cluster_policies_change_or_hide_dags(engine, monkeypatch):
    monkeypatch.setitem(host.settings, "root", str(engine.folder))
    (engine.folder / "config").mkdir()
    (engine.folder / "config/airflow_local_settings.py").write_text(
        "from airflow.exceptions import AirflowClusterPolicySkipDag\n"
        "def dag_policy(dag):\n    if 'draft' in dag.tags: raise AirflowClusterPolicySkipDag\n"
        "def task_policy(task): task.retries = 4\n"
    )
    definition = engine.compile(f"{SDK}    draft = DAG('draft', tags=['draft'])\n    with DAG('kept'): step('a')")
    assert (definition["dag_id"], definition["tasks"][0]["retry"]["retries"]) == ("kept", 4)


def test_a_scheduled_dag_needs_valid_defaults(engine):
    with pytest.raises(DefinitionError, match="The param 'size' is invalid: 0 is less than the minimum of 1"):
        engine.compile(f"{SDK}    dag = DAG('d', schedule='@daily', params={{'size': Param(0, minimum=1)}})")
