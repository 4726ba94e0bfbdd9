"""The import paths of Airflow 1.10 and 2."""

import importlib
import importlib.util

import pytest

import airflow
from leeward.compat import paths


def test_every_path_imports_or_names_its_provider():
    for name in paths.SOURCES:
        try:
            module = importlib.import_module(name)
        except ModuleNotFoundError as error:
            assert "Add apache-airflow-providers-" in str(error), name
        else:
            assert module.__name__ == name


def test_asking_for_a_missing_provider_is_no_error():
    assert importlib.util.find_spec("airflow.providers.openlineage") is None
    with pytest.raises(ModuleNotFoundError, match="Add apache-airflow-providers-microsoft-azure to"):
        importlib.import_module("airflow.contrib.hooks.wasb_hook")


def test_old_names_are_the_same_classes():
    from airflow.operators.dummy_operator import DummyOperator
    from airflow.operators.python_operator import PythonVirtualenvOperator
    from airflow.operators.sensors import ExternalTaskSensor

    from airflow.operators import PythonOperator
    from airflow.providers.standard.operators import empty, python, virtualenv
    from airflow.providers.standard.sensors import external_task

    assert (DummyOperator, PythonOperator) == (empty.EmptyOperator, python.PythonOperator)
    assert PythonVirtualenvOperator is virtualenv.PythonVirtualenvOperator
    assert ExternalTaskSensor is external_task.ExternalTaskSensor
    assert airflow.utils.dates.days_ago(0).hour == 0
    with pytest.raises(ImportError):
        from airflow.operators.dummy_operator import Misspelt  # noqa: F401


@pytest.mark.parametrize(
    ("line", "version"),
    [
        ("from airflow.operators.bash_operator import BashOperator", "v2"),
        ("from airflow.operators import BashOperator", "v2"),
        ("from airflow.operators.dummy import DummyOperator", "v2"),
        ("from airflow.contrib.sensors.file_sensor import FileSensor", "v2"),
        ("from airflow.utils.decorators import apply_defaults", "v2"),
        ("from airflow.utils.dates import days_ago", "v2"),
        ("from airflow.datasets import Dataset", "v2"),
        ("from airflow.models import SlaMiss", "v2"),
        ("from airflow.task.trigger_rule import TriggerRule", "v3"),
        ("from airflow.operators.bash import BashOperator", None),
        ("from airflow.operators.python import PythonVirtualenvOperator", None),
        ("from airflow.models import DagRun, Variable", None),
        ("from airflow.sensors.external_task import ExternalTaskSensor", None),
    ],
)
def test_a_name_that_one_version_has_decides_the_version(engine, monkeypatch, line, version):
    for setting in "23":
        monkeypatch.setenv("LEEWARD_AIRFLOW", setting)
        compiled = engine.compile(f"{line}\nfrom airflow import DAG\ndag = DAG('d', schedule=None)")
        assert compiled["airflow"] == (version or f"v{setting}")


@pytest.mark.parametrize(("module", "advice"), [("airflow.providers.odbc", "Add apache-"), ("absent", "Add its")])
def test_a_missing_module_gets_one_piece_of_advice(module, advice):
    from leeward.process.dag_file import describe

    with pytest.raises(ModuleNotFoundError) as raised:
        importlib.import_module(module)
    first_line = describe("case.py", raised.value)["message"].splitlines()[0]
    assert advice in first_line
    assert first_line.count("Add ") == 1


@pytest.mark.parametrize(
    ("module", "names"),
    [
        ("airflow.models", "DAG Variable TaskInstance DagRun XCom SkipMixin Pool"),
        ("airflow.operators.dummy_operator", "DummyOperator"),
        ("airflow.operators.python", "PythonOperator PythonVirtualenvOperator get_current_context"),
        ("airflow.operators.python_operator", "PythonOperator PythonVirtualenvOperator"),
        ("airflow.operators.dagrun_operator", "TriggerDagRunOperator"),
        ("airflow.utils.decorators", "apply_defaults"),
    ],
)
def test_a_star_import_gives_the_old_names_and_hides_none_of_the_users(module, names):
    scope = {"datetime": None}
    exec(f"from {module} import *", scope)
    assert set(names.split()) <= scope.keys()
    assert scope["datetime"] is None
