"""Tasks that run in another Python."""

import sys
import zipfile

import pytest


@pytest.fixture
def wheels(tmp_path):
    """A folder with a package that the project's own environment lacks."""
    with zipfile.ZipFile(tmp_path / "greeting-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr("greeting.py", "WORD = 'hello'")
        wheel.writestr("greeting-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: greeting\nVersion: 1.0\n")
        wheel.writestr("greeting-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("greeting-1.0.dist-info/RECORD", "")
    return tmp_path


def test_an_environment_is_made_once_and_holds_only_its_requirements(project, run_dag, wheels):
    project.write({"dags/needs.txt": "greeting==1.0\n", "dags/helper.py": "MARK = '!'"})
    body = f"""
        from airflow.decorators import task

        @task
        def name(text):
            return text

        @task.virtualenv(
            requirements="needs.txt",
            system_site_packages=False,
            index_urls=[],
            pip_install_options=["--find-links", "{wheels}"],
            venv_cache_path="{wheels}/environments",
        )
        def greet(names: Unimported, ds=None, logical_date=None, params=None, dag_run=None):
            import importlib.util

            import greeting
            import helper

            sees_project = importlib.util.find_spec("jinja2") is not None
            return [greeting.WORD + helper.MARK, names, ds, logical_date.day, params, dag_run.dag_id, sees_project]

        greet(name.expand(text=["a", "b"]))
    """.replace("Unimported", "'Unimported'")
    for expected in ("Making an environment", "Using the environment"):
        ended = run_dag(body, dag_arguments="params={'n': 1}")
        assert ended.values["greet"] == ["hello!", ["a", "b"], "2024-03-01", 1, {"n": 1}, "tested", False]
        assert expected in ended.log


def test_outcomes_in_another_python(run_dag):
    ended = run_dag(
        f"""
        from airflow.decorators import task
        from airflow.operators.empty import EmptyOperator
        from airflow.operators.python import PythonVirtualenvOperator

        python = {sys.executable!r}

        def whole_context(**context):
            from airflow.models import Variable

            Variable.set("kept", context["given"])
            return [context["logical_date"].add(days=1).day, virtualenv_string_args, Variable.get("kept")]

        PythonVirtualenvOperator(
            task_id="context",
            python_callable=whole_context,
            string_args=["x"],
            op_kwargs={{"given": "{{{{ ds }}}}"}},
        )

        @task.external_python(python=python, skip_on_exit_code=7)
        def skips():
            raise SystemExit(7)

        @task.external_python(python=python, env_vars={{"WHO": "nobody"}})
        def fails():
            import os

            raise LookupError(os.environ["WHO"] + " is there")

        @task.branch_external_python(python=python)
        def branch():
            return "left"

        skips(), fails()
        branch() >> [EmptyOperator(task_id="left"), EmptyOperator(task_id="right")]
        """,
        status=1,
    )
    assert ended.values["context"] == [2, ["x"], "2024-03-01"], ended.log
    assert [ended.states[name] for name in ("skips", "fails", "left", "right")] == [
        "skipped",
        "failed",
        "success",
        "skipped",
    ]
    assert "LookupError: nobody is there" in ended.log
