"""A whole life cycle, through `apache-airflow-client`."""

from datetime import datetime, timezone

import airflow_client.client as airflow
import pytest

from harness.api import Api
from harness.waiting import until_equal

DATE = datetime(2024, 3, 1, tzinfo=timezone.utc)


@pytest.fixture
def client(home):
    token = Api.signed_in(home.api.url, "admin", home.admin_password).token
    with airflow.ApiClient(airflow.Configuration(host=home.api.url, access_token=token)) as client:
        yield client


def test_a_dag_from_its_first_run_to_its_deletion(home, client, etl):
    dags, runs, instances = airflow.DAGApi(client), airflow.DagRunApi(client), airflow.TaskInstanceApi(client)
    assert airflow.MonitorApi(client).get_health().metadatabase.status == "healthy"
    signed_in = {"Authorization": f"Bearer {client.configuration.access_token}"}
    assert airflow.VersionApi(client).get_version(_headers=signed_in).version.startswith("3.")

    (dag,) = dags.get_dags(tags=[home.id("sales")]).dags
    assert (dag.dag_id, dag.is_paused) == (etl, True)
    assert dags.get_dag_details(etl).params["size"]["value"] == 2
    assert [task.task_id for task in airflow.TaskApi(client).get_tasks(etl).tasks] == [
        "extract",
        "load",
        "transform.double",
    ]
    assert "def extract" in airflow.DagSourceApi(client).get_dag_source(etl).content
    assert not dags.patch_dag(etl, airflow.DAGPatchBody(is_paused=False)).is_paused

    body = airflow.TriggerDAGRunPostBody(logical_date=DATE, conf={"size": 3, "fail": True}, note="first")
    run_id = runs.trigger_dag_run(etl, body).dag_run_id
    until_equal(lambda: runs.get_dag_run(etl, run_id).state, "failed")
    (run,) = runs.get_dag_runs(etl, state=["failed"], logical_date_gte=DATE).dag_runs
    assert (run.conf, run.note, run.triggering_user_name) == ({"size": 3, "fail": True}, "first", "admin")
    assert [each.task_id for each in instances.get_task_instances(etl, run_id, state=["failed"]).task_instances] == [
        "load"
    ]
    assert instances.get_mapped_task_instances(etl, run_id, "transform.double").total_entries == 3
    assert "extracting" in instances.get_log(etl, run_id, "extract", 1).to_json()
    xcom = airflow.XComApi(client).get_xcom_entry(etl, "extract", run_id, "return_value")
    assert xcom.to_dict()["value"] == [0, 1, 2]

    cleared = instances.post_clear_task_instances(etl, airflow.ClearTaskInstancesBody(dag_run_id=run_id, dry_run=False))
    assert [each.task_id for each in cleared.task_instances] == ["load"]
    until_equal(
        lambda: [each.state for each in instances.get_task_instance_tries(etl, run_id, "load").task_instances],
        ["failed", "failed"],
    )
    instances.patch_task_instance(etl, run_id, "load", airflow.PatchTaskInstanceBody(new_state="success"))
    until_equal(lambda: runs.get_dag_run(etl, run_id).state, "success")
    events = airflow.EventLogApi(client).get_event_logs(dag_id=etl, owner="admin").event_logs
    assert [event.event for event in events] == [
        "patch_dag",
        "trigger_dag_run",
        "post_clear_task_instances",
        "patch_task_instance",
    ]

    runs.delete_dag_run(etl, run_id)
    with pytest.raises(airflow.exceptions.NotFoundException):
        runs.get_dag_run(etl, run_id)
    home.deploy({"dags/etl_UNIQUE.py": None})
    dags.delete_dag(etl)
    with pytest.raises(airflow.exceptions.NotFoundException):
        dags.get_dag(etl)


def test_variables_connections_and_pools(home, client):
    name = home.id("thing")
    variables, connections, pools = airflow.VariableApi(client), airflow.ConnectionApi(client), airflow.PoolApi(client)

    variables.post_variable(airflow.VariableBody(key=name, value="one"))
    variables.patch_variable(name, airflow.VariableBody(key=name, value="two"))
    assert [each.value for each in variables.get_variables(variable_key_pattern=name).variables] == ["two"]

    connections.post_connection(airflow.ConnectionBody(connection_id=name, conn_type="http", password="hunter2"))
    connections.patch_connection(name, airflow.ConnectionBody(connection_id=name, conn_type="http", port=8443))
    connection = connections.get_connection(name)
    assert (connection.port, connection.password) == (8443, "***")

    pools.post_pool(airflow.PoolBody(name=name, slots=2))
    pools.patch_pool(name, airflow.PoolPatchBody(slots=5), update_mask=["slots"])
    assert pools.get_pool(name).open_slots == 5

    for delete, get in [
        (variables.delete_variable, variables.get_variable),
        (connections.delete_connection, connections.get_connection),
        (pools.delete_pool, pools.get_pool),
    ]:
        delete(name)
        with pytest.raises(airflow.exceptions.NotFoundException):
            get(name)
