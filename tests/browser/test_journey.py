"""The main path through the UI, on both homes. On AWS it goes through API Gateway, under the stage's path."""

import re

from playwright.sync_api import expect

DAG = """
    from airflow.sdk import DAG, Param, Variable, task

    params = {
        "region": Param("north", enum=["north", "south"], title="Region"),
        "limit": Param(10, type="integer", minimum=1, title="Limit"),
        "dry": Param(False, type="boolean", title="Dry run"),
    }
    with DAG("orders_UNIQUE", schedule=None, params=params):

        @task
        def extract(params, ti):
            print("extracting", params["region"], params["limit"], params["dry"])
            return ti.log_url

        @task
        def load(_, ti):
            if ti.try_number == 1:
                raise ValueError("the warehouse is <b>closed</b>")
            print("loaded at last")

        load(extract())
"""


def test_a_failed_task_is_found_read_cleared_and_passes(home, visit):
    home.deploy({"dags/orders.py": DAG})
    dag_id = home.id("orders")
    me = visit(home, f"/dags?search={dag_id}")
    page = me.page

    switch = page.get_by_role("switch", name=dag_id)
    switch.click()
    expect(switch).to_be_checked()

    me.follow(f"Trigger {dag_id}")
    page.get_by_label("Region").select_option("south")
    page.get_by_label("Limit").fill("12345678901234567890")
    page.get_by_label("Dry run").check()
    me.press("Trigger")
    page.locator(".node.failed").click()
    me.sees("ValueError: the warehouse is <b>closed</b>", within=".log")

    me.press("Clear")
    me.sees("Clears 1 task", within="dialog[open]")
    me.press("Clear", within="dialog[open]")
    me.sees("success", within=".heading .state")
    me.sees("loaded at last", within=".log")
    me.follow("failed Try 1")
    me.sees("closed", within=".log")
    with page.expect_download() as download:
        me.press("Download")
    (run,) = home.api.runs(dag_id)
    run = home.api.run(dag_id, run["dag_run_id"]).wait("success")
    assert download.value.path().read_text() == run.log("load", try_number=1)

    page.goto(run.xcom("extract"))
    me.sees("extracting south 12345678901234567890 True", within=".log")

    conn_id = home.id("warehouse")
    me.follow("Admin", within=".top")
    me.follow("Add a Connection")
    for label, text in {"Connection id": conn_id, "Type": "postgres", "Port": "5432", "Password": "s3cret"}.items():
        page.get_by_label(label, exact=True).fill(text)
    me.press("Save")
    page.get_by_label("Search Connections").fill(conn_id)
    me.follow(conn_id)
    assert "s3cret" not in page.content()
    page.get_by_label("Host").fill("db.internal")
    me.press("Save")
    me.sees("Add a Connection")
    (stored,) = home.api.get("export/connections", connection_id=conn_id)["connections"]
    assert (stored["host"], stored["port"], stored["password"]) == ("db.internal", 5432, "s3cret")

    page.get_by_label("Account").click()
    me.press("Sign out")
    expect(page).to_have_url(f"{me.url}/login")
    me.open("/dags")
    expect(page).to_have_url(re.compile("/login"))
