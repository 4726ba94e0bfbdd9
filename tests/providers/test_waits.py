"""The standard operators that wait in the engine, on both homes."""

from harness.waiting import until

DATE = "2024-03-01T00:00:00Z"


def test_time_sensors_hold_no_process_whatever_their_mode(home):
    home.deploy(
        {
            "dags/clock.py": """
                from datetime import timedelta
                from airflow.providers.standard.sensors.date_time import DateTimeSensor
                from airflow.providers.standard.sensors.time_delta import TimeDeltaSensor, WaitSensor
                from airflow.sdk import DAG

                class Wrapped(TimeDeltaSensor):
                    def execute(self, context):
                        super().execute(context)
                        return "ran to its end"

                with DAG("clock_UNIQUE"):
                    DateTimeSensor(task_id="far", target_time="2999-01-01")
                    DateTimeSensor(task_id="gives_up", target_time="2999-01-01", timeout=1, soft_fail=True)
                    TimeDeltaSensor(task_id="soon", delta=timedelta(seconds=2), mode="reschedule")
                    WaitSensor(task_id="wait", time_to_wait=timedelta(seconds=1))
                    Wrapped(task_id="wrapped", delta=timedelta(seconds=2), poke_interval=0.2)
            """
        }
    )
    run = home.api.trigger(home.id("clock"))
    expected = {"far": "deferred", "gives_up": "skipped", "soon": "success", "wait": "success", "wrapped": "success"}
    until(run.states, lambda states: states == expected)
    assert run.xcom("wrapped") == "ran to its end"
    home.api.patch(run.path, {"state": "failed"})


def test_triggering_a_dag_and_waiting_for_it(home):
    home.deploy(
        {
            "dags/triggers.py": """
                from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
                from airflow.sdk import DAG, task

                with DAG("child_UNIQUE"):

                    @task
                    def divide(dag_run=None):
                        return 6 // dag_run.conf["by"]

                    divide()

                def trigger(task_id, run_id, by, **arguments):
                    arguments = {"trigger_dag_id": "child_UNIQUE", "wait_for_completion": True, **arguments}
                    return TriggerDagRunOperator(task_id=task_id, trigger_run_id=run_id, conf={"by": by}, **arguments)

                with DAG("parent_UNIQUE"):
                    trigger("good", "good", 2) >> [
                        trigger("again", "good", 2),
                        trigger("again_skips", "good", 2, skip_when_already_exists=True),
                    ]
                    trigger("bad", "bad", 0)
                    trigger("unknown", None, 1, trigger_dag_id="absent_UNIQUE")

                with DAG("resets_UNIQUE"):
                    trigger("reset", "good", 2, reset_dag_run=True)
            """
        }
    )
    run = home.api.trigger(home.id("parent"))
    run.wait_for_task("good", "deferred")
    home.api.unpause(home.id("child"))
    assert run.wait("failed").states() == {
        "good": "success",
        "again": "failed",
        "again_skips": "skipped",
        "bad": "failed",
        "unknown": "failed",
    }
    assert run.xcom("good", "trigger_run_id") == "good"
    assert "There is no DAG" in run.log("unknown")
    child = home.api.run(home.id("child"), "good")
    assert child.xcom("divide") == 3
    home.api.trigger(home.id("resets")).wait()
    assert (child.instance("divide")["state"], child.instance("divide")["try_number"]) == ("success", 2)


def test_external_task_sensors_wake_on_the_event(home):
    home.deploy(
        {
            "dags/external.py": """
                from datetime import timedelta
                from airflow.providers.standard.operators.bash import BashOperator
                from airflow.providers.standard.sensors.external_task import ExternalTaskSensor
                from airflow.sdk import DAG, TaskGroup

                with DAG("source_UNIQUE"):
                    with TaskGroup("group"):
                        BashOperator(task_id="good", bash_command="true")
                    BashOperator(task_id="bad", bash_command="false")
                    BashOperator(task_id="skips", bash_command="exit 99")

                # With an hour between pokes, only the event can end these waits in time.
                with DAG("watcher_UNIQUE", default_args={"external_dag_id": "source_UNIQUE", "poke_interval": 3600}):
                    ExternalTaskSensor(task_id="task", external_task_id="group.good")
                    ExternalTaskSensor(task_id="group", external_task_group_id="group", mode="reschedule")
                    ExternalTaskSensor(task_id="run", allowed_states=["failed"], deferrable=True)
                    ExternalTaskSensor(task_id="fails", external_task_id="bad", failed_states=["failed"])
                    ExternalTaskSensor(task_id="skips", external_task_id="skips", skipped_states=["skipped"])
                    ExternalTaskSensor(
                        task_id="by_function", external_task_id="group.good", execution_date_fn=lambda date, ds: [date]
                    )
                    ExternalTaskSensor(task_id="too_late", execution_delta=timedelta(days=1), timeout=1, soft_fail=True)
                    ExternalTaskSensor(task_id="absent", external_task_id="absent", check_existence=True)
            """
        }
    )
    expected = dict.fromkeys(["task", "group", "run", "by_function"], "success")
    expected |= {"fails": "failed", "skips": "skipped", "too_late": "skipped", "absent": "failed"}
    run = home.api.trigger(home.id("watcher"), logical_date=DATE)
    until(run.states, lambda states: list(states.values()).count("deferred") == 6 and states["too_late"] == "skipped")
    home.api.trigger(home.id("source"), logical_date=DATE)
    assert run.wait("failed").states() == expected
    assert "has no task absent" in run.log("absent")

    # Now the sensors find their answers at once.
    home.api.post(f"{run.path}/clear", {"dry_run": False})
    until(lambda: run.instance("fails")["try_number"] == 2)
    assert run.wait("failed").states() == expected


def test_people_answer_questions(home):
    home.deploy(
        {
            "dags/questions.py": """
                from datetime import timedelta
                from airflow.providers.standard.operators.empty import EmptyOperator
                from airflow.providers.standard.operators.hitl import (
                    ApprovalOperator, HITLBranchOperator, HITLEntryOperator, HITLOperator,
                )
                from airflow.sdk import DAG, Param

                with DAG("questions_UNIQUE", params={"of_the_dag": 1}, default_args={"subject": "Of {{ dag.dag_id }}"}):
                    ApprovalOperator(task_id="approved") >> EmptyOperator(task_id="after_approval")
                    ApprovalOperator(task_id="rejected") >> EmptyOperator(task_id="after_rejection")
                    HITLEntryOperator(task_id="entry", params={"count": Param(1, type="integer")})
                    branch = HITLBranchOperator(task_id="branch", options=["L", "right"], options_mapping={"L": "left"})
                    branch >> [EmptyOperator(task_id="left"), EmptyOperator(task_id="right")]
                    second = timedelta(seconds=1)
                    HITLOperator(task_id="defaults", options=["a", "b"], defaults="b", response_timeout=second)
                    HITLOperator(task_id="unanswered", options=["a"], execution_timeout=second)
            """
        }
    )
    run = home.api.trigger(home.id("questions"))
    answers = {
        "approved": ("Approve", {}),
        "rejected": ("Reject", {}),
        "entry": ("OK", {"count": 5}),
        "branch": ("L", {}),
    }
    for task_id, (option, params) in answers.items():
        run.wait_for_task(task_id, "awaiting_input")
        path = f"{run.path}/taskInstances/{task_id}/-1/hitlDetails"
        assert home.api.get(path)["subject"] == f"Of {run.dag_id}"
        home.api.patch(path, {"chosen_options": [option], "params_input": params})
    states = run.wait("failed").states()
    assert {task_id: state for task_id, state in states.items() if state != "success"} == {
        "after_rejection": "skipped",
        "right": "skipped",
        "unanswered": "failed",
    }
    assert run.xcom("entry")["params_input"] == {"count": 5}
    assert run.xcom("entry")["responded_by_user"]["name"] == "admin"
    assert run.xcom("defaults")["chosen_options"] == ["b"]


def test_latest_only_skips_overtaken_runs(home):
    home.deploy(
        {
            "dags/latest.py": """
                import pendulum
                from airflow import DAG
                from airflow.operators.dummy import DummyOperator
                from airflow.operators.latest_only import LatestOnlyOperator

                start = pendulum.today("UTC").start_of("year").subtract(years=2)
                with DAG("latest_UNIQUE", schedule_interval="@yearly", start_date=start):
                    LatestOnlyOperator(task_id="latest") >> DummyOperator(task_id="publish")
            """
        }
    )
    dag_id = home.id("latest")
    home.api.unpause(dag_id)
    runs = until(lambda: home.api.runs(dag_id), lambda runs: [run["state"] for run in runs] == ["success"] * 2)
    run_ids = sorted(run["dag_run_id"] for run in runs)
    assert [home.api.run(dag_id, run_id).states()["publish"] for run_id in run_ids] == ["skipped", "success"]
