"""Filters, orders and paging."""

import json

import pytest

from harness.waiting import until_equal

DATES = [f"2024-{month:02}-15T00:00:00Z" for month in (3, 1, 5, 2, 4)]


@pytest.fixture
def history(api, etl):
    """Five runs named after their months, made out of order. Those of February and April have failed."""
    for date in DATES:
        body = {"dag_run_id": date[5:7], "logical_date": date, "run_after": date, "conf": {"month": date[:7]}}
        api.post(f"dags/{etl}/dagRuns", body)
    for run_id in "02", "04":
        api.patch(f"dags/{etl}/dagRuns/{run_id}", {"state": "failed"})
    until_equal(lambda: len(api.runs(etl, state="failed")), 2)


def ids(page):
    return " ".join(run["dag_run_id"] for run in page["dag_runs"])


def test_runs_are_filtered_ordered_and_counted(api, etl, history):
    cases = [
        ({}, "01 02 03 04 05", 5),
        ({"order_by": "-run_after", "limit": 2, "offset": 1}, "04 03", 5),
        ({"order_by": "-logical_date", "limit": 2}, "05 04", 5),
        ({"order_by": ["state", "-run_id"]}, "04 02 05 03 01", 5),
        ({"state": "failed", "limit": 1}, "02", 2),
        ({"state": ["failed", "queued"], "order_by": "-id", "offset": 3}, "02 01", 5),
        ({"run_after_gt": DATES[3], "run_after_lte": DATES[4]}, "03 04", 2),
        ({"logical_date_gte": DATES[3], "logical_date_lt": DATES[4], "state": "queued"}, "03", 1),
        ({"run_after_gte": DATES[4], "run_after_lte": DATES[3]}, "", 0),
        ({"run_id_pattern": "_1|5"}, "01 05", 2),
        ({"conf_contains": "2024-03"}, "03", 1),
        ({"run_type": "scheduled"}, "", 0),
        ({"limit": 0}, "", 5),
    ]
    for query, expected, total in cases:
        for page in api.get(f"dags/{etl}/dagRuns", **query), api.get("dags/~/dagRuns", dag_id_pattern=etl, **query):
            assert (ids(page), page["total_entries"]) == (expected, total), query
    batch = {"dag_ids": [etl], "states": ["failed"], "order_by": "-run_after"}
    assert ids(api.post("dags/~/dagRuns/list", batch)) == "04 02"
    (stats,) = api.get("dagStats", dag_ids=etl)["dags"]
    assert {each["state"]: each["count"] for each in stats["stats"] if each["count"]} == {"queued": 3, "failed": 2}


def test_runs_of_all_dags_by_state_and_time(local_home, pipeline):
    api = local_home.api
    (source,) = pipeline.values()
    local_home.deploy({f"dags/{name}.py": source.replace("etl_UNIQUE", name) for name in ("a", "b")})
    for date, dag_id in zip(DATES, "ababa", strict=True):
        api.post(f"dags/{dag_id}/dagRuns", {"dag_run_id": date[5:7], "run_after": date})
    api.patch("dags/b/dagRuns/01", {"state": "failed"})
    until_equal(lambda: ids(api.get("dags/~/dagRuns", state="failed")), "01")
    page = api.get("dags/~/dagRuns", order_by="-run_after", offset=1, limit=3)
    assert (ids(page), page["total_entries"]) == ("04 03 02", 5)
    assert ids(api.get("dags/~/dagRuns", state="queued", run_after_lt=DATES[4])) == "02 03"


def test_a_cursor_is_not_shifted_by_deletions(api, etl, history):
    def page(cursor):
        return api.get(f"dags/{etl}/dagRuns", cursor=cursor, limit=2, order_by="-run_after")

    first = page("")
    assert (ids(first), first["previous_cursor"]) == ("05 04", None)
    api.delete(f"dags/{etl}/dagRuns/04")
    second = page(first["next_cursor"])
    last = page(second["next_cursor"])
    assert (ids(second), ids(last), last["next_cursor"]) == ("03 02", "01", None)
    assert ids(page(last["previous_cursor"])) == "03 02"


def test_dags_are_filtered(home, api, etl):
    home.deploy(
        {
            "dags/other_UNIQUE.py": """
                from airflow.sdk import DAG
                dag = DAG("other_UNIQUE", schedule="0 0 1 1 *", tags=["sales_UNIQUE", "yearly"])
            """,
            "dags/broken_UNIQUE.py": "from airflow import DAG\nraise ValueError('no such table')",
        }
    )
    other, sales = home.id("other"), home.id("sales")
    api.trigger(etl).wait()

    def found(**query):
        return [dag["dag_id"] for dag in api.get("dags", dag_id_pattern=home.unique, **query)["dags"]]

    assert found(order_by="-dag_id") == [other, etl]
    assert found(tags=[sales, "yearly"]) == [etl, other]
    assert found(tags=[sales, "yearly"], tags_match_mode="all") == [other]
    assert found(paused=False) == [etl]
    until_equal(lambda: found(last_dag_run_state="success"), [etl])
    assert api.get("dagTags", tag_name_pattern=home.unique)["tags"] == [sales]
    assert api.get(f"dags/{other}")["timetable_summary"] == "0 0 1 1 *"
    assert api.patch("dags", {"is_paused": True}, dag_id_pattern=home.unique)["total_entries"] == 2
    assert found(paused=True) == [etl, other]

    (error,) = api.get("importErrors", filename_pattern=home.unique)["import_errors"]
    assert "no such table" in api.get(f"importErrors/{error['import_error_id']}")["stack_trace"]
    home.deploy({"dags/other_UNIQUE.py": None, "dags/broken_UNIQUE.py": None})
    assert (found(), found(exclude_stale=False)) == ([etl], [etl, other])


def test_task_instances_and_xcoms_across_runs(api, etl):
    good = api.trigger(etl, dag_run_id="good").wait()
    api.trigger(etl, dag_run_id="bad", conf={"fail": True, "size": 1}).wait("failed")

    def found(**query):
        instances = api.get(f"dags/{etl}/dagRuns/~/taskInstances", **query)["task_instances"]
        return [(each["dag_run_id"], each["task_id"], each["map_index"]) for each in instances]

    assert found(state="failed") == [("bad", "load", -1)]
    assert found(task_group_id="transform", order_by="-map_index", limit=1) == [("good", "transform.double", 1)]
    batch = api.post("dags/~/dagRuns/~/taskInstances/list", {"dag_ids": [etl], "dag_run_ids": ["bad"]})
    assert batch["total_entries"] == 3
    assert api.get(f"dags/{etl}/dagRuns/~/taskInstances/~/xcomEntries", xcom_key="return_value")["total_entries"] == 6
    assert good.instance("transform.double", 1)["rendered_map_index"] == "1"
    assert api.get(f"{good.path}/taskInstances/load/tries/1")["state"] == "success"
    assert api.get(f"dags/{etl}/dagVersions")["dag_versions"] == good.get()["dag_versions"]

    waited = api.request("GET", f"{good.path}/wait", params={"interval": 1, "result": ["load", "transform.double"]})
    results = {"load": 2, "transform.double": [0, 2]}
    assert json.loads(waited.text.splitlines()[-1]) == {"state": "success", "results": results}


def test_wait_answers_when_the_run_ends_whatever_its_interval(api, etl):
    run = api.trigger(etl)
    lines = api.request("GET", f"{run.path}/wait", params={"interval": 3600}).text.splitlines()
    assert json.loads(lines[-1]) == {"state": "success"}


def test_lists_and_logs_larger_than_a_lambda_reply_are_paged(home, api, etl):
    # Quotes are the worst case, since each wrapping in JSON doubles them.
    for number in range(28):
        api.post(f"dags/{etl}/dagRuns", {"dag_run_id": f"r{number:02}", "conf": {"padding": '"' * 120_000}})
    assert [run["dag_run_id"] for run in api.runs(etl)] == [f"r{number:02}" for number in range(28)]

    home.deploy(
        {
            "dags/loud_UNIQUE.py": """
                from airflow.sdk import DAG, task
                with DAG("loud_UNIQUE"):
                    @task
                    def shout():
                        for number in range(700):
                            print(f"line {number} " + 'é"' * 3333)
                    shout()
            """
        }
    )
    run, lines, query = api.trigger(home.id("loud")).wait(), [], {}
    while query.get("token", "first"):
        page = api.get(f"{run.path}/taskInstances/shout/logs/1", **query)
        lines += [line["event"] for line in page["content"] if "line " in line["event"]]
        query = {"token": page["continuation_token"]}
    assert len(lines) == 700
    assert all(line.endswith(f"line {number} " + 'é"' * 3333) for number, line in enumerate(lines))
