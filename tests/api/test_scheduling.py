"""Schedules, backfills, pools, assets and approvals, as the API shows and steers them."""

import pytest

from harness.api import Api
from harness.waiting import until, until_equal


@pytest.fixture
def daily(home):
    """Three days to catch up on."""
    source = """
        from datetime import datetime
        from airflow.sdk import DAG
        from airflow.providers.standard.operators.bash import BashOperator

        with DAG(
            "daily_UNIQUE", schedule="@daily", catchup=True,
            start_date=datetime(2024, 1, 1), end_date=datetime(2024, 1, 3),
        ):
            BashOperator(task_id="greet", bash_command="echo {{ ds }}")
    """
    home.deploy({"dags/daily_UNIQUE.py": source})
    return home.id("daily")


def test_what_a_paused_dag_would_do(api, daily):
    executions = api.get(f"dags/{daily}/nextExecutions", count=2)["executions"]
    assert [each["logical_date"] for each in executions] == ["2024-01-01T00:00:00Z", "2024-01-02T00:00:00Z"]
    assert api.get(f"dags/{daily}")["next_dagrun_logical_date"] == "2024-01-01T00:00:00Z"
    assert api.get(f"dags/{daily}/unpausePreview")["runs"] == 3
    assert "paused" in str(api.get(f"dags/{daily}/why"))
    rendered = api.get(f"dags/{daily}/tasks/greet/render", logical_date="2024-01-02")
    assert rendered["bash_command"] == "echo 2024-01-02"

    once = api.trigger(daily, unpause=False, despite_pause=True, logical_date="2024-01-02T12:00:00Z").wait()
    assert once.instance("greet")["rendered_fields"]["bash_command"] == "echo 2024-01-02"
    assert (api.get(f"dags/{daily}")["is_paused"], len(api.runs(daily))) == (True, 1)


def test_backfills(api, daily):
    body = {"dag_id": daily, "from_date": "2024-01-01T00:00:00Z", "to_date": "2024-01-02T00:00:00Z"}
    assert api.post("backfills/dry_run", body)["total_entries"] == 2
    assert api.request("POST", "backfills", json=body | {"from_date": "2024-02-01T00:00:00Z"}).is_client_error
    assert api.get("backfills", dag_id=daily)["backfills"] == []

    path = f"backfills/{api.post('backfills', body)['id']}"
    api.unpause(daily)
    until(lambda: api.get(path)["completed_at"])
    assert len(api.runs(daily, run_type="backfill", state="success")) == 2
    assert api.request("PUT", f"{path}/pause").status_code == 409


def test_a_full_pool_explains_itself(home, api):
    pool = home.id("pool")
    assert api.post("pools", {"name": pool, "slots": 0, "rate": {"starts": 5, "seconds": 1}})["rate"]["starts"] == 5
    source = """
        from airflow.sdk import DAG, task
        with DAG("pooled_UNIQUE"):
            task(pool="pool_UNIQUE", task_id="work")(lambda: 1)()
    """
    home.deploy({"dags/pooled_UNIQUE.py": source})
    run = api.trigger(home.id("pooled")).wait_for_task("work", "scheduled")
    until_equal(lambda: api.get(f"pools/{pool}")["scheduled_slots"], 1)
    assert pool in str(api.get(f"{run.path}/taskInstances/work/dependencies"))
    assert pool in str(api.get(f"dags/{run.dag_id}/why", run_id=run.run_id, task_id="work"))
    assert api.patch(f"pools/{pool}", {"slots": -1})["rate"] == {"starts": 5, "seconds": 1}
    run.wait()
    assert api.patch(f"pools/{pool}", {"rate": None})["rate"] is None
    assert api.request("DELETE", "pools/default_pool").status_code == 400


def test_asset_events_queue_and_start_runs(home, api):
    source = """
        from airflow.sdk import DAG, Asset, task
        orders, rates = Asset("orders_UNIQUE"), Asset("rates_UNIQUE")
        with DAG("producer_UNIQUE"):
            task(task_id="write", outlets=[orders])(lambda: 1)()
        with DAG("consumer_UNIQUE", schedule=orders & rates):
            task(task_id="read")(lambda: 1)()
    """
    home.deploy({"dags/assets_UNIQUE.py": source})
    producer, consumer = home.id("producer"), home.id("consumer")
    api.unpause(producer)
    api.unpause(consumer)
    orders, rates = api.get("assets", name_pattern=home.unique, order_by="name")["assets"]
    assert [each["task_id"] for each in orders["producing_tasks"]] == ["write"]
    assert [each["dag_id"] for each in api.get(f"assets/{rates['id']}")["scheduled_dags"]] == [consumer]

    def queued():
        return [each["asset_id"] for each in api.get(f"dags/{consumer}/assets/queuedEvents")["queued_events"]]

    api.post("assets/events", {"asset_id": rates["id"]})
    until_equal(queued, [rates["id"]])
    api.delete(f"assets/{rates['id']}/queuedEvents")
    assert queued() == []

    api.post("assets/events", {"asset_id": rates["id"], "extra": {"source": "bank"}})
    assert api.post(f"assets/{orders['id']}/materialize")["dag_id"] == producer
    (started,) = until(lambda: api.runs(consumer))
    events = api.get(f"{api.run(consumer, started['dag_run_id']).path}/upstreamAssetEvents")["asset_events"]
    assert {each["source_dag_id"]: each["extra"] for each in events} == {None: {"source": "bank"}, producer: {}}
    assert api.get("assets/events", asset_id=rates["id"])["total_entries"] == 2


def test_an_approval_is_answered_once(home, api):
    source = """
        from airflow.sdk import DAG
        from airflow.providers.standard.operators.hitl import HITLOperator
        with DAG("asks_UNIQUE"):
            HITLOperator(task_id="ask", subject="Ship it?", options=["yes", "no"])
    """
    home.deploy({"dags/asks_UNIQUE.py": source})
    run = api.trigger(home.id("asks"))
    (waiting,) = until(lambda: api.get("dags/~/dagRuns/~/hitlDetails", dag_id_pattern=run.dag_id)["hitl_details"])
    assert (waiting["subject"], waiting["response_received"]) == ("Ship it?", False)

    path = f"{run.path}/taskInstances/ask/-1/hitlDetails"
    assert api.request("PATCH", path, json={"chosen_options": ["maybe"]}).status_code == 400
    assert api.patch(path, {"chosen_options": ["yes"]})["responded_by"]["name"]
    assert run.wait().xcom("ask")["chosen_options"] == ["yes"]
    assert api.request("PATCH", path, json={"chosen_options": ["no"]}).status_code == 409


def test_a_signal_needs_its_token_and_nothing_else(home, api):
    source = """
        waits_UNIQUE:
          tasks:
            tell: {operator: bash, bash_command: "echo {{ callback_token('listen') }}"}
            listen: {operator: callback, dependencies: [tell]}
    """
    home.deploy({"dags/waits_UNIQUE.yaml": source})
    run = api.trigger(home.id("waits")).wait_for_task("listen", "deferred")
    anonymous, path = Api(api.url), f"signals/{run.xcom('tell')}"
    assert anonymous.request("POST", path[:-1], json=[1]).status_code == 404
    anonymous.post(path, [1, "two"])
    assert run.wait().xcom("listen") == [1, "two"]
    assert anonymous.request("POST", path, json=[3]).status_code == 409
