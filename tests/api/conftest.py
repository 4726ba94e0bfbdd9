import json
import subprocess
import sys

import pytest
import yaml

from harness.api import Api
from harness.openapi import Specification

AIRFLOW = "apache-airflow-core==3.3.2"

PIPELINE = """
    from datetime import datetime

    from airflow.sdk import DAG, Param, TaskGroup, task

    with DAG(
        "etl_UNIQUE",
        schedule=None,
        start_date=datetime(2024, 1, 1),
        tags=["sales_UNIQUE"],
        params={"size": Param(2, type="integer", minimum=0), "fail": False},
    ):

        @task
        def extract(params):
            print("extracting")
            return list(range(params["size"]))

        @task
        def double(number):
            return number * 2

        @task
        def load(numbers, params):
            assert not params["fail"], "asked to fail"
            return sum(numbers)

        numbers = extract()
        with TaskGroup("transform"):
            doubled = double.expand(number=numbers)
        load(doubled)
"""


@pytest.fixture(scope="session")
def airflow_specification(pytestconfig):
    """Airflow's own OpenAPI document, taken from its wheel."""
    folder = pytestconfig.cache.mkdir(AIRFLOW)
    converted = folder / "openapi.json"
    if not converted.exists():
        install = ["uv", "pip", "install", "--quiet", "--no-deps", "--python", sys.executable, "--target", folder]
        subprocess.run([*install, AIRFLOW], check=True)
        text = (folder / "airflow/api_fastapi/core_api/openapi/v2-rest-api-generated.yaml").read_text()
        # The document has a `oneOf` whose second choice fits all that its first does, so no reply could pass it.
        converted.write_text(json.dumps(yaml.safe_load(text.replace("oneOf:", "anyOf:"))))
    return Specification(json.loads(converted.read_text()))


@pytest.fixture
def api(home, airflow_specification):
    """An administrator's client, which holds every reply to Airflow's document and to ours."""
    api = Api(home.api.url, home.api.token)
    ours = Specification(api.get("/openapi.json"))

    def check(response):
        response.read()
        assert response.status_code < 500, response.text
        airflow_specification.check(response)
        ours.check(response)

    api.http.event_hooks["response"].append(check)
    return api


@pytest.fixture
def pipeline():
    """The files of a DAG `etl`: `extract`, then a mapped `transform.double`, then `load`."""
    return {"dags/etl_UNIQUE.py": PIPELINE}


@pytest.fixture
def etl(home, pipeline):
    """The id of that DAG, deployed and still paused."""
    home.deploy(pipeline)
    return home.id("etl")


@pytest.fixture
def sign_in_as(home):
    """Makes a user with the given role, and gives their client."""

    def sign_in_as(role):
        home.api.post("users", {"username": home.id(role), "password": "secret words", "role": role})
        return Api.signed_in(home.api.url, home.id(role), "secret words")

    return sign_in_as


@pytest.fixture
def tool():
    """The command that runs a tool in an environment of its own, apart from the tests' packages."""
    return lambda package, name: ["uv", "tool", "run", "--quiet", "--python", sys.executable, "--from", package, name]
