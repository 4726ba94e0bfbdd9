"""Calls as scripts for Airflow 2 make them."""

DATE = "2024-03-01T00:00:00Z"


def test_a_run_under_the_old_names(api, etl):
    dag = api.patch(f"/api/v1/dags/{etl}", {"is_paused": False}, update_mask="is_paused")
    assert (dag["is_paused"], dag["is_active"], dag["schedule_interval"]) == (False, True, None)
    assert api.get("/api/v1/dags", only_active=True, dag_id_pattern=etl)["total_entries"] == 1

    runs = f"/api/v1/dags/{etl}/dagRuns"
    started = api.post(runs, {"dag_run_id": "old", "execution_date": DATE})
    assert (started["execution_date"], started["logical_date"], started["external_trigger"]) == (DATE, DATE, True)
    assert api.post(runs, {})["execution_date"]
    run = api.run(etl, "old").wait()
    assert api.get(runs, execution_date_lte=DATE, order_by="-execution_date")["total_entries"] == 1

    load = f"{runs}/old/taskInstances/load"
    assert api.get(load)["execution_date"] == DATE
    assert api.get(f"{load}/xcomEntries/return_value")["value"] == "2"
    assert "extracting" in api.request("GET", f"{runs}/old/taskInstances/extract/logs/1").text
    assert api.patch(f"{load}/setNote", {"note": "checked"})["note"] == "checked"
    api.patch(load, {"new_state": "failed"})
    assert run.instance("load")["state"] == "success", "a change of state is a dry run unless it says otherwise"
    api.patch(load, {"new_state": "failed", "dry_run": False})
    assert run.instance("load")["state"] == "failed"


def test_pools_and_errors(home, api):
    name = home.id("pool")
    assert api.request("POST", "/api/v1/pools", json={"name": name, "slots": 1}).status_code == 200
    assert api.patch(f"/api/v1/pools/{name}", {"name": name, "slots": 4})["slots"] == 4
    refused = api.request("POST", "/api/v1/pools", json={"name": name})
    assert (refused.status_code, refused.json()["title"]) == (400, "Bad Request")
    assert "slots" in refused.json()["detail"]
    assert api.request("DELETE", f"/api/v1/pools/{name}").status_code == 204
    assert api.request("GET", f"/api/v1/pools/{name}").json()["status"] == 404
