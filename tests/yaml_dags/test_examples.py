"""The YAML examples, as they are."""

import io
import json
import shutil
import zipfile

import httpx
import pytest

from harness.project import REPOSITORY

EXAMPLES = REPOSITORY / "examples"


def deploy_example(home, example, dag_id, more=None):
    text = (EXAMPLES / example / f"dags/{dag_id}.yaml").read_text()
    home.deploy({f"dags/{dag_id}.yaml": text.replace(f"\n{dag_id}:", f"\n{dag_id}_UNIQUE:"), **(more or {})})
    return home.id(dag_id)


@pytest.fixture
def function(home, localstack):
    """The example's function, deployed."""
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as files:
        files.write(EXAMPLES / "lambda-fan-out/function/handler.py", "handler.py")
    client, name = localstack.client("lambda"), home.id("word-counts")
    client.create_function(
        FunctionName=name,
        Runtime="python3.12",
        Handler="handler.handle",
        Role="arn:aws:iam::000000000000:role/example",
        Code={"ZipFile": archive.getvalue()},
        Timeout=60,
    )
    client.get_waiter("function_active_v2").wait(FunctionName=name, WaiterConfig={"Delay": 0.2, "MaxAttempts": 300})
    home.project.env |= localstack.env
    yield name
    client.delete_function(FunctionName=name)


@pytest.mark.aws
@pytest.mark.parametrize("home", ["local", "aws"], indirect=True)
def test_a_fan_out_over_a_lambda_function_joins(home, function):
    calls = """
        calls_UNIQUE:
          default_args: {function_name: "{{ dag_run.conf.function }}"}
          tasks:
            broken: {operator: lambda, payload: {step: count}}
            missing: {operator: lambda, function_name: absent-UNIQUE}
            unawaited: {operator: lambda, invocation_type: Event, payload: {step: count, line: a}}
            as_airflow:
              operator: airflow.providers.amazon.aws.operators.lambda_function.LambdaInvokeFunctionOperator
              payload: '{"step": "split", "text": "a"}'
    """
    dag_id = deploy_example(home, "lambda-fan-out", "word_counts", {"dags/calls.yaml": calls})
    text = 'say "hi"\n{{ missing }} is\\not rendered'
    run = home.api.trigger(dag_id, conf={"function": function, "text": text}).wait()
    assert run.xcom("split") == text.splitlines()
    assert run.xcom("total") == {"lines": 2, "words": 7}
    assert "step: count" in run.log("count", map_index=1)

    run = home.api.trigger(home.id("calls"), conf={"function": function}).wait("failed")
    assert run.states() == {"broken": "failed", "missing": "failed", "unawaited": "success", "as_airflow": "success"}
    assert "failed with KeyError: 'line'" in run.log("broken")
    assert "ResourceNotFoundException" in run.log("missing")
    assert run.xcom("as_airflow") == '["a"]'


def test_the_disk_report_branches(home):
    dag_id = deploy_example(home, "no-python", "disk_report", {"include/notes.txt": "notes"})
    states = home.api.trigger(dag_id, conf={"limit_kb": 0}).wait().states()
    assert (states["measure", 1], states["warn"], states["all_well"]) == ("success", "success", "skipped")


def test_the_disk_report_runs_with_no_python_on_the_path(project, tmp_path):
    shutil.copytree(EXAMPLES / "no-python", project.root, dirs_exist_ok=True)
    programs, cache = tmp_path / "bin", tmp_path / "cache"
    programs.mkdir()
    for name in ("bash", "du", "cut"):
        (programs / name).symlink_to(shutil.which(name))
    ended = project.json("dags", "test", "disk_report", env={"PATH": programs, "LEEWARD_CACHE": cache})
    states = {task["task_id"]: task["state"] for task in ended["tasks"]}
    assert states == {"measure": "success", "too_large": "success", "warn": "skipped", "all_well": "success"}
    assert not list(cache.rglob("python*"))

    project.write({"dags/a.yaml": "a: {tasks: {b: {operator: empty, on_failure_callback: alerts.page}}}"})
    checked = project.run("check", status=1, env={"PATH": programs, "LEEWARD_CACHE": cache})
    assert "the callback of task 'b' runs in Python" in checked.stdout


def test_a_release_waits_for_its_callback(home, web):
    web.replies["/builds"] = [(202, {})]
    web.replies["/releases/7"] = [(404, ""), (200, {"state": "rolling"}), (200, {"state": "live"})]
    home.api.post("connections", {"connection_id": home.id("builds"), "conn_type": "http", "host": web.url})
    text = (EXAMPLES / "no-python/dags/release.yaml").read_text()
    home.deploy({"dags/r.yaml": text.replace("\nrelease:", "\nrelease_UNIQUE:").replace(": builds", ": builds_UNIQUE")})
    run = home.api.trigger(home.id("release"), conf={"version": '2 "beta"'}).wait_for_task("built", "deferred")
    request = json.loads(web.requests[0].body)
    assert request["version"] == '2 "beta"'
    token = request["notify"].rpartition("/api/v2/signals/")[2]
    assert token not in json.dumps(run.instance("request")) + run.log("request")
    httpx.post(f"{home.api.url}/api/v2/signals/{token}", json={"id": 7}).raise_for_status()
    assert run.wait().xcom("built") == {"id": 7}
    assert [each.path for each in web.requests[1:]] == ["/releases/7"] * 3
