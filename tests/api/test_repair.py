"""Clearing, marking, noting and deleting."""

from harness.waiting import until, until_equal


def task_ids(page):
    return sorted({each["task_id"] for each in page["task_instances"]})


def test_a_clear_is_a_dry_run_until_it_says_otherwise(api, etl):
    run = api.trigger(etl).wait()
    clear = {"dag_run_id": run.run_id, "only_failed": False, "task_ids": [["transform.double", 1]]}
    path = f"dags/{etl}/clearTaskInstances"
    assert task_ids(api.post(path, clear | {"include_upstream": True})) == ["extract", "transform.double"]
    assert api.post(f"{run.path}/clear", {})["total_entries"] == 4
    assert run.instance("extract")["try_number"] == 1

    api.post(path, clear | {"include_downstream": True, "dry_run": False, "note": "again"})
    assert [each["try_number"] for each in run.wait().instances() if each["map_index"] >= 0] == [1, 2]
    assert (run.instance("load")["try_number"], run.instance("load")["note"]) == (2, "again")

    assert api.post(f"{run.path}/clear", {"dry_run": False})["dag_run_id"] == run.run_id
    assert run.wait().instance("extract")["try_number"] == 2
    assert "extracting" in run.log("extract", try_number=1)


def test_a_clear_over_a_range_of_dates(api, etl):
    runs = [api.trigger(etl, logical_date=f"2024-01-0{day}T00:00:00Z", conf={"fail": True}) for day in (1, 2, 3)]
    for run in runs:
        run.wait("failed")
    path = f"dags/{etl}/clearTaskInstances"

    def days(**body):
        return sorted(each["logical_date"][9] for each in api.post(path, body)["task_instances"])

    assert days(start_date="2024-01-02T00:00:00Z") == ["2", "3"]
    assert days(dag_run_id=runs[1].run_id, include_past=True) == ["1", "2"]
    reversed_range = {"start_date": "2024-01-03T00:00:00Z", "end_date": "2024-01-01T00:00:00Z", "dry_run": False}
    assert api.request("POST", path, json=reversed_range).status_code == 422
    assert api.request("POST", path, json={"task_ids": ["lod"]}).status_code in (400, 404)


def test_marks_and_notes(api, etl):
    run = api.trigger(etl).wait()
    extract = f"{run.path}/taskInstances/extract"
    failing = {"new_state": "failed", "include_downstream": True}
    assert task_ids(api.patch(f"{extract}/dry_run", failing)) == ["extract", "load", "transform.double"]
    assert set(run.states().values()) == {"success"}

    assert api.patch(extract, {"note": "seen", "new_state": "failed"}, update_mask="note")["total_entries"] == 1
    assert (run.instance("extract")["state"], run.instance("extract")["note"]) == ("success", "seen")
    api.patch(f"{run.path}/taskGroupInstances/transform", {"new_state": "skipped"})
    assert run.states()["transform.double", 0] == "skipped"
    update = {"action": "update", "entities": [{"task_id": "load", "new_state": "failed"}]}
    assert api.patch(f"{run.path}/taskInstances", {"actions": [update]})["update"]["errors"] == []
    assert run.instance("load")["state"] == "failed"
    assert api.request("PATCH", extract, json={"new_state": "running"}).status_code == 422

    marked = api.patch(run.path, {"state": "failed", "note": "bad data"})
    assert (marked["state"], marked["note"]) == ("failed", "bad data")
    assert api.patch(run.path, {"note": None})["note"] is None
    deletion = {"action": "delete", "entities": [run.run_id]}
    assert api.patch(f"dags/{etl}/dagRuns", {"actions": [deletion]})["delete"]["errors"] == []
    until_equal(lambda: api.runs(etl), [])


def test_xcoms_can_be_edited(api, etl):
    run = api.trigger(etl).wait()
    entries = f"{run.path}/taskInstances/load/xcomEntries"
    api.post(entries, {"key": "a/b", "value": {"rows": 1}})
    assert api.request("POST", entries, json={"key": "a/b", "value": 2}).status_code == 409
    api.patch(f"{entries}/a/b", {"value": [1.5, None, True, "x"]})
    assert run.xcom("load", "a/b") == [1.5, None, True, "x"]
    assert api.get(f"{entries}/a/b", stringify=True)["value"] == "[1.5, None, True, 'x']"
    api.delete(f"{entries}/a/b")
    assert [each["key"] for each in api.get(entries)["xcom_entries"]] == ["return_value"]


def test_a_rerun_with_another_conf_keeps_upstream_results(api, etl):
    run = api.trigger(etl, conf={"fail": True}).wait("failed")
    assert api.request("POST", f"{run.path}/rerun", json={"task_ids": ["load"], "conf": {"size": -1}}).is_client_error
    api.post(f"{run.path}/rerun", {"task_ids": ["load"], "conf": {"fail": False}})
    assert run.wait().get()["conf"] == {"fail": False}
    assert (run.instance("extract")["try_number"], run.instance("load")["try_number"]) == (1, 2)
    assert api.get(f"{run.path}/timeline")["events"]


def test_clean_deletes_only_old_finished_runs(api, etl):
    api.trigger(etl, dag_run_id="old", run_after="2020-01-01T00:00:00Z").wait()
    until(lambda: api.runs(etl, state="success"))
    api.patch(f"dags/{etl}", {"is_paused": True})
    api.trigger(etl, unpause=False, dag_run_id="unfinished", run_after="2020-01-02T00:00:00Z")
    clean = {"dag_id": etl, "before": "2999-01-01T00:00:00Z"}
    assert api.post("clean", clean | {"before": "2019-01-01T00:00:00Z", "dry_run": False})["runs"] == 0
    assert api.post("clean", clean)["runs"] == 1
    assert len(api.runs(etl)) == 2
    api.post("clean", clean | {"dry_run": False})
    until_equal(lambda: [run["dag_run_id"] for run in api.runs(etl)], ["unfinished"])
