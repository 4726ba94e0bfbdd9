"""DAGs whose results were recorded from a real Airflow scheduler, and the right results where Airflow is wrong."""

import json
from pathlib import Path

import pytest

from harness.waiting import until

CONFORMANCE = Path(__file__).parent / "conformance"
LOGICAL_DATE = "2024-03-01T00:00:00+00:00"


def start(home, paths):
    """Deploys the files together, and gives each one's recording and its run by name."""
    home.deploy({f"dags/{path.name}": path.read_text().replace(path.stem, f"{path.stem}_UNIQUE") for path in paths})
    started = {}
    for path in paths:
        dag_id = home.id(path.stem)
        recorded = json.loads(path.with_suffix(".json").read_text().replace(path.stem, dag_id))
        body = {"logical_date": LOGICAL_DATE, "conf": recorded["conf"], "despite_pause": True}
        started[path.stem] = recorded, home.api.trigger(dag_id, unpause=False, **body)
    return started


def result_of(run):
    """The run's state, and each instance's state, try number and return value."""
    state = until(lambda: run.get()["state"], lambda state: state in ("success", "failed"), 200)
    tasks = {}
    for each in run.instances():
        entry = f"{run.path}/taskInstances/{each['task_id']}/xcomEntries/return_value"
        reply = run.api.request("GET", entry, params={"map_index": each["map_index"]})
        value = None if reply.status_code == 404 else reply.json()["value"]
        tasks[each["task_id"], each["map_index"]] = (each["state"], each["try_number"], value)
    return state, tasks


def as_recorded(recorded):
    tasks = {
        (task["task_id"], task["map_index"]): (task["state"], task["try_number"], task["return_value"])
        for task in recorded["tasks"]
    }
    return recorded["state"], tasks


@pytest.mark.parametrize("family", ["core", "flow"])
def test_scenarios_end_as_they_do_on_airflow(home, family):
    started = start(home, sorted(CONFORMANCE.glob(f"scenarios/{family}_*.py")))
    assert len(started) > 20
    found = {name: result_of(run) for name, (_, run) in started.items()}
    wanted = {name: as_recorded(recorded) for name, (recorded, _) in started.items()}
    wrong = [name for name in started if found[name] != wanted[name]]
    assert {name: found[name] for name in wrong} == {name: wanted[name] for name in wrong}


def succeeded(value=None):
    return ("success", 1, value)


SKIPPED = ("skipped", 0, None)
# The right state of each run, and the instances that differ from what Airflow did.
CORRECTIONS = {
    "flow_fail_fast": ("failed", {}),
    "flow_map_group_branch": (
        "success",
        {
            ("per_file.large", 0): SKIPPED,
            ("per_file.small", 1): SKIPPED,
            ("per_file.join", 0): succeeded({"small": 1, "large": None}),
            ("per_file.join", 1): succeeded({"small": None, "large": 50}),
        },
    ),
    "core_xcom_scalars": (
        "success",
        {
            ("push_big_int", -1): succeeded(),
            ("push_nan", -1): succeeded(),
            ("read_big_int", -1): succeeded("[1180591620717411303424]"),
            ("read_nan", -1): succeeded("[nan, inf]"),
        },
    ),
    "core_xcom_rich_types": (
        "failed",
        {
            ("read_dataclass", -1): succeeded("Batch(name='orders', rows=3)"),
            ("read", -1): succeeded(
                {
                    "tuple": ["tuple", "(1, ('a', 2))"],
                    "set": ["set", "{3}"],
                    "frozenset": ["frozenset", "frozenset({4})"],
                    "datetime": ["datetime", "2024-03-01 12:30:00+00:00"],
                    "date": ["date", "2024-02-29"],
                    "timedelta": ["timedelta", "1:30:00"],
                    "decimal": ["Decimal", "19.990"],
                    "int_keys": ["dict", "{'1': 'a'}"],
                }
            ),
        },
    ),
    "core_xcom_pull_forms": (
        "success",
        {
            ("report", -1): succeeded(
                {
                    "argument": None,
                    "key": "draft",
                    "key_only": None,
                    "list": ["two", 1],
                    "list_of_one": ["two"],
                    "list_with_missing": [1, None, None],
                    "unknown_task": None,
                    "default": "fallback",
                }
            )
        },
    ),
    "flow_pre_post_execute": ("failed", {("read_audit", -1): succeeded("wrote 20240301")}),
    "core_v2_days_ago": ("success", {("start", -1): succeeded(), ("work", -1): succeeded("done")}),
}


def test_airflows_faults_are_not_copied(home):
    started = start(home, sorted(CONFORMANCE.glob("airflow_faults/*.py")))
    assert started.keys() == CORRECTIONS.keys()
    for name, (recorded, run) in started.items():
        state, corrected = CORRECTIONS[name]
        assert result_of(run) == (state, as_recorded(recorded)[1] | corrected), name
