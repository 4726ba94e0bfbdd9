"""Pools, rates, priorities and limits on concurrency."""

from datetime import datetime

from harness.sample_dags import dag_file, open_gate
from harness.waiting import until, until_equal


def most_at_once(instances):
    ends = [
        (datetime.fromisoformat(each["start_date"]), datetime.fromisoformat(each["end_date"])) for each in instances
    ]
    return max(sum(start <= moment < end for start, end in ends) for moment, _ in ends)


def test_a_full_pool_goes_by_priority_and_holds_up_nothing_else(home):
    source = """
        with DAG("pooled_UNIQUE", default_args={"pool": "narrow_UNIQUE", "bash_command": "true"}):
            for name, weight in {"low": 1, "high": 9, "middle": 5}.items():
                BashOperator(task_id=name, priority_weight=weight, weight_rule="absolute", pool_slots=2)
            BashOperator(task_id="free", pool="default_pool")

        with DAG("holder_UNIQUE"):
            gate.override(pool="narrow_UNIQUE", pool_slots=2)()
    """
    home.deploy({"dags/a.py": dag_file(source)})
    pooled, narrow = home.id("pooled"), home.id("narrow")
    home.run("pools", "set", narrow, 3)
    home.api.trigger(home.id("holder")).wait_for_task("gate", "running")
    run = home.api.trigger(pooled).wait_for_task("free", "success")
    until(lambda: home.json("pools", "get", narrow)[0]["scheduled_slots"] == 6)
    assert narrow in home.run("why", pooled, "latest", "high").stdout

    open_gate(home)
    limited = [each for each in run.wait().instances() if each["task_id"] != "free"]
    limited.sort(key=lambda each: datetime.fromisoformat(each["start_date"]))
    assert [each["task_id"] for each in limited] == ["high", "middle", "low"]
    assert most_at_once(limited) == 1
    until_equal(lambda: home.json("pools", "get", narrow)[0]["occupied_slots"], 0)


def test_a_task_that_needs_two_pools_and_an_unknown_pool(home):
    source = """
        pools = {"first_UNIQUE": 1, "second_UNIQUE": 1}
        with DAG("two_UNIQUE"):
            BashOperator(task_id="both", bash_command="true", executor_config={"pools": pools})
    """
    home.deploy({"dags/a.py": dag_file(source)})
    two = home.id("two")
    home.run("pools", "set", home.id("first"), 1)
    run = home.api.trigger(two)
    until(lambda: home.id("second") in home.run("why", two, "latest", "both").stdout)
    home.run("pools", "set", home.id("second"), 1)
    run.wait()


def test_a_rate_spaces_starts(home):
    source = """
        with DAG("paced_UNIQUE"):
            BashOperator.partial(task_id="call", pool="rated_UNIQUE").expand(bash_command=["true"] * 3)
    """
    home.deploy({"dags/a.py": dag_file(source)})
    home.run("pools", "set", home.id("rated"), -1, "--rate", "2/h")
    run = home.api.trigger(home.id("paced"))
    until_equal(lambda: sorted(map(str, run.states().values())), ["scheduled", "success", "success"])
    assert "rate" in home.run("why", home.id("paced"), "latest", "call", "--map-index", 2).stdout
    assert home.json("pools", "set", home.id("rated"), 9)[0]["rate"]["starts"] == 2
    home.run("pools", "set", home.id("rated"), -1, "--no-rate")
    run.wait()


def test_limits_on_runs_and_on_instances_of_a_task(home):
    source = """
        naps = ["sleep 0.2"] * 3
        with DAG("limited_UNIQUE", max_active_runs=2):
            gate() >> [
                BashOperator.partial(task_id="across", max_active_tis_per_dag=1).expand(bash_command=naps),
                BashOperator.partial(task_id="within", max_active_tis_per_dagrun=1).expand(bash_command=naps),
            ]
    """
    home.deploy({"dags/a.py": dag_file(source)})
    limited = home.id("limited")
    runs = [home.api.trigger(limited) for _ in range(3)]
    runs[1].wait("running")
    until(lambda: "max_active_runs" in home.run("why", limited, runs[2].run_id).stdout)

    open_gate(home)
    instances = [run.wait().instances() for run in runs]
    assert most_at_once([run.get() for run in runs]) == 2
    assert most_at_once([each for some in instances for each in some if each["task_id"] == "across"]) == 1
    assert [most_at_once([each for each in some if each["task_id"] == "within"]) for some in instances] == [1] * 3


def test_the_default_pool_can_be_limited(local_home):
    """Not on AWS, where the tests share one `default_pool`."""
    source = 'with DAG("wide"):\n    BashOperator.partial(task_id="nap").expand(bash_command=["sleep 0.1"] * 6)'
    local_home.deploy({"dags/a.py": dag_file(source)})
    local_home.run("pools", "set", "default_pool", 2)
    assert most_at_once(local_home.api.trigger("wide").wait().instances()) <= 2
    local_home.run("pools", "delete", "default_pool", status=2)
