import json

import pytest

from harness.api import Run


def nested(depth):
    return '{"conf": ' + '{"a": ' * (depth - 1) + "1" + "}" * depth


def test_a_bad_trigger_names_its_cause_and_stores_nothing(api, etl):
    cases = [
        ('{"conf": ', 422, "line 1"),
        ("[]", 422, "object"),
        ({"conf": [1]}, 422, "conf"),
        ({"confg": {}}, 422, "confg"),
        ({"logical_date": "tomorrow"}, 422, "logical_date"),
        ({"logical_date": "2024-01-01T00:00:00"}, 422, "zone"),
        ({"data_interval_start": "2024-01-01T00:00:00Z"}, 422, "data_interval_end"),
        ({"partition_key": "eu"}, 422, "partition_key"),
        ({"conf": {"size": -1}}, 400, "size"),
        ({"conf": {"size": "many"}}, 400, "size"),
        ({"conf": {"padding": "x" * 262_144}}, 400, "conf"),
        ({"dag_run_id": "x" * 251}, 400, "250"),
        (nested(65), 422, "64"),
        (nested(5000), 422, "64"),
        ({"note": "x" * 4 * 2**20}, 413, "4 MiB"),
    ]
    for body, status, named in cases:
        content = body if isinstance(body, str) else json.dumps(body)
        response = api.request("POST", f"dags/{etl}/dagRuns", content=content)
        assert (response.status_code, named in response.text) == (status, True), (content[:80], response.text[:300])
    assert api.runs(etl) == []


def test_conf_is_kept_digit_for_digit(api, etl):
    conf = '{"id":123456789012345678901234567890,"price":1.10,"name":"Zoë"}'
    body = f'\ufeff{{"dag_run_id": "exact",\r\n"conf": {conf}}}'
    assert api.request("POST", f"dags/{etl}/dagRuns", content=body).status_code == 200
    for version in "v1", "v2":
        assert conf in api.request("GET", f"/api/{version}/dags/{etl}/dagRuns").text
    assert api.request("POST", f"dags/{etl}/dagRuns", content=nested(64)).status_code == 200


def test_triggering_twice_with_one_id_makes_one_run(api, etl):
    statuses = [api.request("POST", f"dags/{etl}/dagRuns", json={"dag_run_id": "once"}).status_code for _ in "12"]
    assert statuses == [200, 409]
    assert len(api.runs(etl)) == 1


@pytest.mark.parametrize("run_id", ["manual__2024-01-01T00:00:00+02:00", "größe_日本:1+1"])
def test_odd_run_ids_survive_the_path_and_the_query(api, etl, run_id):
    run = api.trigger(etl, dag_run_id=run_id).wait()
    assert run.get()["dag_run_id"] == run_id
    assert api.get(f"dags/{etl}/dagRuns/{run_id}")["dag_run_id"] == run_id
    assert [each["dag_run_id"] for each in api.runs(etl, run_id_prefix_pattern=run_id)] == [run_id]
    assert run.xcom("load") == 2
    assert "extracting" in run.log("extract")


def test_ids_reach_nothing_outside_their_store(api, etl):
    run = api.trigger(etl).wait()
    for path in [
        f"{Run(api, etl, '../../users').path}/taskInstances/extract/logs/1",
        f"{run.path}/taskInstances/..%2F..%2Fserver.json/logs/1",
        f"{run.path}/taskInstances/extract/logs/1?token=../../server.json",
        f"{run.path}/taskInstances/extract/logs/99",
        "variables/..%2F..%2Fkeys",
        f"dags/{'x' * 3000}",
    ]:
        assert api.request("GET", path).status_code in (400, 404, 422), path


def test_a_bad_or_unknown_parameter_is_refused_by_name(api):
    for query in [
        {"limit": "-1"},
        {"offset": "many"},
        {"state": "sleeping"},
        {"run_after_gte": "2024-13-01"},
        {"order_by": "colour"},
        {"cursor": "nonsense"},
        {"colour": "red"},
    ]:
        response = api.request("GET", "dags/~/dagRuns", params=query)
        assert response.status_code in (400, 422), query
        assert next(iter(query)) in response.text


def test_one_bad_entity_stores_none_of_a_bulk_call(home, api):
    entities = [{"name": home.id("good"), "slots": 1}, {"name": home.id("bad"), "slots": "two"}]
    response = api.request("PATCH", "pools", json={"actions": [{"action": "create", "entities": entities}]})
    assert response.json()["detail"][0]["loc"] == ["body", "actions", 0, "entities", 1, "slots"]
    assert api.get("pools", pool_name_pattern=home.unique)["pools"] == []


def test_a_body_that_a_route_would_ignore_is_refused(api, etl):
    run = api.trigger(etl, unpause=False)
    assert "dry_run" in api.request("DELETE", run.path, json={"dry_run": True}).text
    assert run.get()["state"] == "queued"


def test_a_client_that_sends_far_too_much_hears_why(local_home):
    assert local_home.api.request("POST", "variables", content=b" " * 40 * 2**20).status_code == 413
