"""The counts that a stack's bill and an edge's delay follow from. `scripts/bench bill` prices them."""

from collections import Counter

import pytest

from harness.meter import Meter, by_invocation, longest_path
from harness.proxy import Reply, proxied
from harness.waiting import until

pytestmark = pytest.mark.aws

DAGS = """
    import importlib.util, os

    from airflow.sdk import DAG, task

    @task
    def add_one(x):
        return x + 1

    @task
    def compiled():
        # No task imports these, so no worker has compiled them in passing.
        specs = map(importlib.util.find_spec, ["leeward.testing", "pendulum.locales.fo.locale"])
        return [os.path.exists(spec.cached) for spec in specs]

    with DAG("chain_UNIQUE"):
        x = 0
        for _ in range(8):
            x = add_one(x)
        x >> compiled()

    with DAG("fan_UNIQUE"):
        add_one.expand(x=task(lambda: list(range(12)), task_id="numbers")())
"""


def units(exchanges):
    return sum((each.units for each in exchanges), Counter())


def edges(exchanges):
    """The calls that a worker began from one commit's reply to the next one's."""
    commits = [each.ended for each in exchanges if each.partition.startswith("journal/run/")]
    return [[each for each in exchanges if start < each.began < end] for start, end in zip(commits, commits[1:])]


def test_what_a_chain_and_a_fan_out_ask_of_aws(aws_home):
    """A slow turn also says that it has begun, so on a busy machine only the cheapest shows the rule."""
    home, meter, held = aws_home, Meter(aws_home.stack, hold=0.1), []
    home.deploy({"dags/bill.py": DAGS})

    def hook(call, forward):
        if call.operation == "Invoke" and b'"add_one"' in call.body and home.id("fan").encode() in call.body:
            held.append(call)
            return Reply(status=202, headers={}, body=b"")
        return meter(call, forward)

    def worked():
        return by_invocation(each for each in meter.exchanges if each.call.function == "worker")

    with proxied(home.stack, hook):
        run = home.api.trigger(home.id("chain")).wait()
        assert run.xcom("compiled") == [True, True]
        found = [edge for exchanges in worked() for edge in edges(exchanges) if len(edge) > 1]
        edge = min(found, key=lambda edge: (len(edge), longest_path(edge, lambda _: 1)))
        assert longest_path(edge, lambda _: 1) == 1
        assert units(edge) == {"write_units": 2}

        # The worker that ends `numbers` keeps one task, and launches the rest.
        run = home.api.trigger(home.id("fan"))
        launches = until(lambda: held[:11], lambda launches: len(launches) == 11)
        [launcher] = {call.headers["x-amzn-trace-id"] for call in launches}
        meter.exchanges.clear()
        for call in launches:
            home.stack.emulator.client("lambda").invoke(FunctionName=f"{home.stack.name}-worker", Payload=call.body)
        run.wait()
        # The meter may have only the end of the first worker's calls, and only the start of the last one's.
        launched = [calls for calls in worked() if calls[0].invocation != launcher and calls[-1].call.service == "sqs"]
        assert units(min(launched, key=len)) == {"write_units": 2, "sqs_fifo_requests": 1}
