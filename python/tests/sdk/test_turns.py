"""What single turns report: mapping, callbacks, limits and waits."""

import time

import pytest

from leeward import control, turn
from leeward.turn import xcoms

SDK = """
    from airflow.sdk import *
    from airflow.sdk.exceptions import *
    seen = []
"""


def test_each_index_reads_only_its_own_item(engine):
    engine.load(f"""{SDK}
    @task
    def give(value): return value
    @task
    def show(a, b): return repr((a, b))
    with DAG("maps"):
        show.expand(a=give({{"k": 1, "l": 2}}), b=give(literal((["k", 1], "{{{{ ds }}}}"))))
    """)
    engine.run("give"), engine.run("give__1")
    assert [engine.result("show", map_index=index) for index in range(4)] == [
        "(('k', 1), ['k', 1])",
        "(('k', 1), '{{ ds }}')",
        "(('l', 2), ['k', 1])",
        "(('l', 2), '{{ ds }}')",
    ]
    assert "xcoms" not in dict(engine.calls)


def test_inputs_in_the_launch_need_no_query(engine):
    engine.load(f"""{SDK}
    @task
    def add(n): return n + 1
    with DAG("chain"):
        add(add(0))
    """)
    launch = engine.launch("add__1")
    launch["inputs"] = [
        {"task_id": "add", "map_index": -1, "xcoms": [{"key": "return_value", "value": {"inline": 41}}]}
    ]
    assert turn.run(engine.dag, launch)["xcoms"] == [["return_value", 42]]
    assert "xcoms" not in dict(engine.calls)


def test_limits_on_xcoms_are_named(engine, monkeypatch):
    monkeypatch.setattr(xcoms, "XCOM_BYTES", 1000)
    engine.load(f"""{SDK}
    with DAG("limits"):
        task(lambda: "é" * 600, task_id="large")()
        task(lambda n: n, task_id="use").expand(n=task(lambda: range(100_001), task_id="long")())
        task(lambda: seen.append(seen) or seen, task_id="circular")()
    """)
    assert "the limit is 64 MiB" in engine.failure("large")
    assert "100,001 items, and the limit is 100,000" in engine.failure("long")
    assert "contains itself" in engine.failure("circular")


CALLBACKS = f"""{SDK}
    def note(name):
        return lambda context: seen.append((name, str(context["ti"].state), str(context.get("exception"))))
    events = ("success", "failure", "retry", "skipped")
    hooks = {{f"on_{{name}}_callback": [lambda _: 1 / 0, note(name)] for name in events}}
    @task(**hooks)
    def work(params):
        if params["error"]:
            raise globals()[params["error"]]("why")
    def run_failed(context): seen.append((context["reason"], context["dag_run"].state))
    with DAG("callbacks", on_failure_callback=run_failed):
        work()
"""


@pytest.mark.parametrize(
    ("error", "max_tries", "called"),
    [
        (None, 1, ("success", "success", "None")),
        ("AirflowException", 1, ("retry", "up_for_retry", "why")),
        ("AirflowException", 0, ("failure", "failed", "why")),
        ("AirflowFailException", 1, ("failure", "failed", "why")),
        ("AirflowSkipException", 1, ("skipped", "skipped", "None")),
    ],
)
def test_the_outcomes_callbacks_run_even_after_one_fails(engine, error, max_tries, called):
    engine.load(CALLBACKS)
    report = engine.run("work", run={"conf": {"error": error}}, max_tries=max_tries)
    assert (engine.module.seen, report["callbacks_ran"]) == ([called], True)


def test_callbacks_in_turns_of_their_own(engine):
    engine.load(CALLBACKS)
    engine.run("work", {"callback": {"task": {"state": "failed", "reason": "The worker died"}}})
    engine.run(None, {"callback": {"dag": {"succeeded": False, "reason": "timed_out"}}})
    assert engine.module.seen == [("failure", "failed", "The worker died"), ("timed_out", "failed")]


def test_a_notifier_is_rendered_for_each_task(engine):
    engine.load(f"""{SDK}
    class Note(BaseNotifier):
        template_fields = ("text",)
        text = "{{{{ ti.task_id }}}} is {{{{ ti.state }}}}"
        def notify(self, context): seen.append(self.text)
    with DAG("notes", default_args={{"on_success_callback": Note()}}):
        task(lambda: 1, task_id="a")(), task(lambda: 1, task_id="b")()
    """)
    engine.run("a"), engine.run("b")
    assert engine.module.seen == ["a is success", "b is success"]


def test_on_kill_runs_on_a_timeout_and_on_a_stop(engine):
    engine.load(f"""{SDK}
    import signal, time
    class Slow(BaseOperator):
        def execute(self, context):
            if not self.execution_timeout:
                signal.raise_signal(signal.SIGTERM)
            time.sleep(60)
        def on_kill(self): seen.append(self.task_id)
    with DAG("kills"):
        Slow(task_id="timed", execution_timeout=timedelta(milliseconds=10))
        Slow(task_id="stopped")
    """)
    assert "execution_timeout" in engine.failure("timed")
    assert "callbacks_ran" not in engine.run("stopped")
    assert engine.module.seen == ["timed", "stopped"]


def test_a_retry_policy_can_end_retries_or_set_the_delay(engine):
    engine.load(f"""{SDK}
    later = RetryRule("builtins.ArithmeticError", retry_delay=timedelta(seconds=7))
    rules = [RetryRule(KeyError, RetryAction.FAIL), later]
    with DAG("policy", default_args={{"retry_policy": ExceptionRetryPolicy(rules)}}):
        task(lambda: {{}}["a"], task_id="final")(), task(lambda: 1 / 0, task_id="later")()
    """)
    assert engine.run("final")["outcome"]["failed"]["retry"] is False
    assert engine.run("later")["outcome"]["failed"]["delay"] == 7


def test_asset_events_carry_their_detail(engine):
    engine.load(f"""{SDK}
    orders, alias = Asset("orders"), AssetAlias("files")
    @task(outlets=[orders, alias])
    def write(triggering_asset_events):
        yield Metadata(orders, {{"rows": triggering_asset_events[Asset("raw")][0].extra["rows"]}})
        yield Metadata(Asset("s3://bucket/a"), {{"size": 1}}, alias=alias)
    with DAG("assets"):
        write()
    """)
    report = engine.run("write", run={"asset_events": [{"asset": "raw", "extra": {"rows": 5}}]})
    emitted = [(each["asset"]["name"], each["extra"], each.get("alias")) for each in report["emissions"]]
    assert emitted == [("orders", {"rows": 5}, None), ("s3://bucket/a", {"size": 1}, "files")]


def test_a_poking_sensor_goes_on_in_another_turn_and_keeps_its_timeout(engine):
    engine.load(f"""{SDK}
    with DAG("sensors"):
        task.sensor(lambda: False, task_id="wait", poke_interval=60, timeout=3600)()
    """)
    report = engine.run("wait", deadline=time.time() + 30)
    assert "time" in report["outcome"]["waiting"]["until"]
    report = engine.resume("wait", report, started_at=control.stamp_at(time.time() - 3601))
    assert "gave up" in report["outcome"]["failed"]["reason"]


def deferring(body):
    return f"""{SDK}
    import asyncio
    from airflow.triggers.base import BaseTrigger, TriggerEvent
    class Watch(BaseTrigger):
        def serialize(self): return f"{{__name__}}.Watch", {{}}
        async def run(self):
            {body}
            yield TriggerEvent((1, 2))
    class Deferring(BaseOperator):
        def execute(self, context):
            self.defer(trigger=Watch(), method_name="done", kwargs={{"note": {{3}}}}, timeout=3600)
        def done(self, context, event, note): return repr((event, note))
    with DAG("triggers"):
        Deferring(task_id="wait")
    """


def poll_to_the_end(engine):
    """Gives the last report, and the pause that was asked for after each poll."""
    report, pauses = engine.resume("wait", engine.run("wait")), []
    while "trigger" in report["outcome"]["waiting"]["until"] and len(pauses) < 50:
        pauses.append(control.moment(report["outcome"]["waiting"]["until"]["trigger"]).timestamp() - time.time())
        report = engine.resume("wait", report)
    return engine.resume("wait", report), pauses


@pytest.mark.parametrize(
    ("body", "polls"),
    [
        ("await asyncio.sleep(600)", 1),
        ("for _ in range(3): await asyncio.sleep(600)", 3),
        ("while seen.append(1) or len(seen) < 3: await asyncio.sleep(600)", 1),
    ],
)
def test_the_engine_does_a_triggers_sleeping(engine, body, polls):
    engine.load(deferring(body))
    report, pauses = poll_to_the_end(engine)
    assert report["xcoms"] == [["return_value", "((1, 2), {3})"]]
    assert len(pauses) == polls
    assert all(500 < pause <= 600 for pause in pauses)


def test_a_trigger_that_fails_or_times_out_fails_its_task(engine):
    engine.load(deferring("raise OSError('no route')"))
    assert "The task's trigger failed: OSError: no route" in poll_to_the_end(engine)[0]["outcome"]["failed"]["reason"]
    assert (
        "TaskDeferralTimeout" in engine.resume("wait", engine.run("wait"), "timed_out")["outcome"]["failed"]["reason"]
    )


def test_a_custom_timetable_plans_runs(engine):
    engine.load(f"""{SDK}
    from airflow.timetables.base import DagRunInfo, Timetable
    class Alternate(Timetable):
        def next_dagrun_info(self, *, last_automated_data_interval, restriction):
            last = last_automated_data_interval
            start = last.end.add(days=1) if last else restriction.earliest
            return DagRunInfo.interval(start, start.add(days=1))
    dag = DAG("custom", schedule=Alternate(), start_date=datetime(2024, 1, 1), end_date=datetime(2024, 1, 4))
    """)
    slots = turn.answer(engine.dag, {"plan": {"last": None, "count": 5, "range": None}})["slots"]
    assert [slot["run_after"] for slot in slots] == ["2024-01-02T00:00:00+00:00", "2024-01-04T00:00:00+00:00"]


def test_a_tasks_state_lasts_from_try_to_try(engine):
    stored = {}
    engine.replies["variable"] = lambda key: stored.get(key)
    engine.replies["set_variable"] = lambda key, value, description: stored.update({key: value})
    engine.load(f"""{SDK}
    @task
    def count(task_state_store):
        task_state_store.set("tries", task_state_store.get("tries", 0) + 1)
        task_state_store.set("brief", 1, retention=timedelta(0))
        return [task_state_store.get("tries"), task_state_store.get("brief")]
    with DAG("state"):
        count()
    """)
    results = [engine.result("count", run={"key": key}) for key in ("one", "one", "other")]
    assert results == [[1, None], [2, None], [1, None]]


def test_storage_paths_pass_between_tasks(engine):
    engine.load(f"""{SDK}
    @task
    def write():
        path = ObjectStoragePath("memory://bucket/in") / "a.csv"
        path.write_text("é")
        return path
    @task
    def read(path):
        local = ObjectStoragePath("file://{engine.folder}/out")
        path.parent.move(local, recursive=True)
        return [path.exists(), *(file.read_text() for file in local.glob("*.csv"))]
    with DAG("paths"):
        read(write())
    remote = ObjectStoragePath("s3://lake@bucket/raw/") / "a.csv"
    """)
    engine.run("write")
    assert engine.result("read") == [False, "é"]
    remote = engine.module.remote
    assert (remote.conn_id, remote.bucket, remote.key) == ("lake", "bucket", "raw/a.csv")


def test_ending_a_tasks_own_child_does_not_stop_the_task(engine):
    engine.load(f"""{SDK}
    import multiprocessing, signal
    class Forking(BaseOperator):
        def execute(self, context):
            child = multiprocessing.get_context("fork").Process(target=signal.raise_signal, args=[signal.SIGTERM])
            child.start()
            child.join()
            return child.exitcode
        def on_kill(self): open({str(engine.folder / "killed")!r}, "w").close()
    with DAG("forks"):
        Forking(task_id="fork")
    """)
    assert engine.result("fork") == -15
    assert not (engine.folder / "killed").exists()


def test_an_operators_own_names_do_not_meet_ours(engine):
    definition = engine.compile(f"""{SDK}
    class Export(BaseOperator):
        def __init__(self, **kwargs):
            super().__init__(**kwargs)
            self._params, self._start_date, self.output, self.label = {{"a": 1}}, datetime(2030, 1, 1), "out", "x"
        def prepare(self): seen.append("prepared")
        def execute(self, context): return [context["params"], self.output, seen]
    with DAG("names", start_date=datetime(2024, 1, 1)):
        Export(task_id="export")
        task(lambda: (n for n in [1]), task_id="lazy")()
    """)
    assert "start_date" not in definition["tasks"][0]
    assert engine.result("export") == [{}, "out", []]
    assert "generator cannot be an XCom" in engine.failure("lazy")
