"""Runs made-up turns before the fork.

The interpreter rewrites code and fills its caches during the first few calls. In a forked process each
such write copies a page, and copying pages is most of what a short task costs.
"""

from __future__ import annotations

import io
import os
import sys
from contextlib import redirect_stderr
from functools import cache
from typing import Any

from leeward import host
from leeward.turn.execution import run

_ROUNDS = 10


@cache
def rehearse() -> None:
    from airflow.sdk.definitions.dag import DAG
    from airflow.sdk.definitions.decorators import task

    dag = DAG("rehearsal", schedule=None)
    # A real logger would put the made-up result in a real log.
    step = task(lambda value: value, task_id="step", dag=dag, show_return_value_in_logs="logging" not in sys.modules)
    second = step(step(0)).operator
    launch: dict[str, Any] = {
        "run": {"dag_id": dag.dag_id, "run_id": "rehearsal", "logical_date": "2000-01-01T00:00:00Z"},
        "work": "execute",
        "task": {"task_id": second.task_id, "map_index": -1, "try_number": 1, "max_tries": 0, "waits": 0},
        "inputs": [{"task_id": "step", "map_index": -1, "xcoms": [{"key": "return_value", "value": {"inline": 1}}]}],
    }
    call, names = host.call, set(os.environ)
    host.call = lambda method, **arguments: None
    try:
        with redirect_stderr(io.StringIO()):
            for _ in range(_ROUNDS):
                run(dag, launch)
    finally:
        host.call = call
        for name in os.environ.keys() - names:
            del os.environ[name]
