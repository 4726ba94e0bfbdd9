"""What Airflow 2 files ask of their DAG, and of other tasks' instances."""

import pytest

RUN = {"info": {"dag_id": "d", "run_id": "r", "logical_date": "2024-03-01T00:00:00Z"}, "state": "running"}


def result_of(engine, expression):
    engine.replies["runs"] = [RUN]
    engine.replies["instances"] = [
        {"task_id": "other", "map_index": -1, "try_number": 2, "max_tries": 1, "state": "failed"}
    ]
    engine.load(f"""
        from airflow.api.common.experimental.get_task_instance import get_task_instance
        from airflow.models import DAG, TaskInstance
        from airflow.operators.dummy import DummyOperator
        dag = DAG("d", schedule_interval=None)
        other = DummyOperator(task_id="other", dag=dag)
        @dag.task(task_id="look")
        def look(ti, execution_date):
            return {expression}
        look()
    """)
    return engine.result("look")


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("str(TaskInstance(other, execution_date).current_state())", "failed"),
        ("TaskInstance(task=other, run_id='r').next_try_number", 3),
        ("TaskInstance(other, run_id='r', map_index=4).state", None),
        ("str(get_task_instance('d', 'other', execution_date).state)", "failed"),
        ("isinstance(ti, TaskInstance)", True),
        ("dag.get_num_active_runs()", 1),
        ("dag.get_active_runs() == [dag.latest_execution_date] == [execution_date]", True),
    ],
)
def test_a_task_reads_runs_and_instances(engine, expression, expected):
    assert result_of(engine, expression) == expected


def test_an_instance_cannot_be_made_outside_a_task(engine):
    with pytest.raises(NotImplementedError, match="making a TaskInstance outside a task"):
        engine.load("from airflow.models import TaskInstance\nTaskInstance(None, datetime.now())")


def test_a_misspelt_argument_is_named(engine):
    with pytest.raises(TypeError, match="needs the argument 'bash_command', and has no argument 'bash_comand'"):
        engine.load("from airflow.operators.bash import BashOperator\nBashOperator(task_id='a', bash_comand='x')")


def test_a_query_of_xcoms_is_refused_by_name(engine):
    with pytest.raises(NotImplementedError, match=r"does not support XCom\.get_many"):
        engine.load("from airflow.models import XCom\nXCom.get_many(dag_ids='d')")
