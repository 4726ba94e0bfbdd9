"""Leeward alone, on many kinds of work, each at a small and a large size."""

import json
import os
import subprocess
import time
from datetime import datetime, timedelta, timezone
from statistics import median

from benchmarks.box import Box
from benchmarks.standalone import LEEWARD, Standalone, build_environment, configure

CASES = {}
HEAD = """\
from datetime import datetime
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, chain, task
"""
ADD_ONE = "@task\ndef add_one(x):\n    return x + 1\n"


def case(*sizes):
    """A case takes a box and a size, and gives its figures by name."""

    def register(measure):
        CASES[measure.__name__] = measure, sizes
        return measure

    return register


def run(names, size):
    build_environment()
    for name in names:
        measure, sizes = CASES[name]
        for each in [size] if size else sizes:
            with Box() as box:
                figures = measure(box, each)
            print(
                f"| {name} | {each:,} | {'; '.join(f'{label} {value:.3g}' for label, value in figures.items())} |",
                flush=True,
            )


def dag(body, before="", dag_id="case", settings="schedule=None"):
    indented = "".join(f"    {line}\n" for line in body.splitlines())
    return {f"dags/{dag_id}.py": f"{HEAD}{before}\nwith DAG({dag_id!r}, {settings}):\n{indented}"}


def chain_of(size):
    return f"x = 0\nfor number in range({size}):\n    x = add_one.override(task_id=f't{{number}}')(x)"


def yaml_dag(dag_id, tasks, **settings):
    return {f"dags/{dag_id}.yaml": json.dumps({dag_id: {**settings, "tasks": tasks}})}


def milliseconds(call, times=5):
    """The median, so the first call, which finds nothing cached, does not count."""
    took = []
    for _ in range(times):
        began = time.perf_counter()
        call()
        took.append(1e3 * (time.perf_counter() - began))
    return median(took)


def loaded(box, files):
    server = Standalone(box, files)
    assert server.api("dags?limit=1")["total_entries"] == len(files)
    return {"ready s": server.ready}


@case(100, 1000)
def python_files(box, size):
    return loaded(box, dict(item for n in range(size) for item in dag(chain_of(5), ADD_ONE, f"dag{n}").items()))


@case(100, 1000)
def yaml_files(box, size):
    tasks = {f"t{n}": {"operator": "bash", "bash_command": "echo {{ ds }}"} for n in range(5)}
    return loaded(box, dict(item for n in range(size) for item in yaml_dag(f"dag{n}", tasks).items()))


@case(100, 2000)
def bash_chain(box, size):
    """`true` is started directly, and `true;` needs the shell. Starting each alone gives the machine's floor."""
    files = {}
    for dag_id, command in {"direct": "true", "shell": "true;"}.items():
        task = {"operator": "bash", "bash_command": command}
        files |= yaml_dag(dag_id, {f"t{n}": task | {"dependencies": [f"t{n - 1}"] if n else []} for n in range(size)})
    server = Standalone(box, files)

    def alone(*command):
        began = time.perf_counter()
        for _ in range(100):
            os.waitpid(os.posix_spawn(command[0], command, box.env), 0)
        return (time.perf_counter() - began) / 100

    measures = {
        "ms a task": lambda: server.time_run("direct") / size,
        "the program alone": lambda: alone("/bin/true"),
        "through the shell": lambda: server.time_run("shell") / size,
        "the shell alone": lambda: alone("/bin/bash", "-c", "true"),
    }
    # By turns, so that a change in the machine's speed meets all four.
    rounds = [{label: measure() for label, measure in measures.items()} for _ in range(max(3, 1500 // size))]
    ratio = median(each["ms a task"] / each["the program alone"] for each in rounds)
    return {label: 1e3 * median(each[label] for each in rounds) for label in measures} | {"task / program": ratio}


@case(100, 20_000)
def python_chain(box, size):
    server = Standalone(box, dag(chain_of(size), ADD_ONE))
    seconds = server.time_run("case", f"t{size - 1}", size)
    return {"ready s": server.ready, "ms a task": 1e3 * seconds / size, "server MB": server.peak_megabytes()}


@case(1000, 100_000)
def map_and_reduce(box, size):
    ends = f"@task\ndef numbers():\n    return list(range({size}))\n@task\ndef total(all):\n    return sum(all)\n"
    server = Standalone(box, dag("total(add_one.expand(x=numbers()))", ADD_ONE + ends))
    seconds = server.time_run("case", "total", size * (size + 1) // 2)
    return {"ms a task": 1e3 * seconds / size, "server MB": server.peak_megabytes()}


@case(10, 200)
def pandas_chain(box, size):
    build_environment("pandas\n")
    server = Standalone(box, dag(chain_of(size), "import pandas\n" + ADD_ONE) | {"requirements.txt": "pandas\n"})
    first, second = (server.time_run("case", f"t{size - 1}", size) for _ in range(2))
    return {"first run s": first, "then ms a task": 1e3 * second / size}


@case(5, 50)
def xcom_megabytes(box, size):
    ends = f"@task\ndef rows():\n    return ['x' * 97] * {size * 10_000}\n@task\ndef count(all):\n    return len(all)\n"
    server = Standalone(box, dag("count(rows())", ends))
    return {"run s": server.time_run("case", "count", size * 10_000), "server MB": server.peak_megabytes()}


@case(10, 100)
def log_megabytes(box, size):
    chatter = f"@task\ndef chatter():\n    for _ in range({size * 10_000}):\n        print('x' * 99)\n"
    server = Standalone(box, dag("chatter()", chatter))
    began, run = time.perf_counter(), server.trigger("case")
    server.wait(run)
    figures = {"run s": time.perf_counter() - began}
    page = f"/{run.replace('dagRuns', 'runs')}/tasks/chatter"
    return figures | {"page ms": milliseconds(lambda: server.fetch(page)), "server MB": server.peak_megabytes()}


@case(1000, 10_000)
def backfill(box, size):
    server = Standalone(
        box, dag("EmptyOperator(task_id='t')", settings="schedule='@hourly', end_date=datetime(2020, 1, 1)")
    )
    start, began = datetime(2015, 1, 1, tzinfo=timezone.utc), time.perf_counter()
    dates = {"from_date": start.isoformat(), "to_date": (start + timedelta(hours=size - 1)).isoformat()}
    number = server.api("backfills", {"dag_id": "case", "max_active_runs": 16, **dates})["id"]
    box.wait(lambda: server.api(f"backfills/{number}")["completed_at"], every=0.05)
    seconds = time.perf_counter() - began
    box.wait(lambda: server.count_runs("success") == size, timeout=5)
    return {"runs a second": size / seconds, "server MB": server.peak_megabytes()}


@case(1000, 10_000)
def clear(box, size):
    server = Standalone(box, dag(f"chain(*(EmptyOperator(task_id=f't{{n}}') for n in range({size})))"))
    run = server.trigger("case")
    server.wait(run)
    began = time.perf_counter()
    server.api(f"{run}/clear", {"dry_run": False})
    answered = time.perf_counter()
    server.wait(run)
    return {"answer ms": 1e3 * (answered - began), "run again ms": 1e3 * (time.perf_counter() - answered)}


@case(200, 5000)
def busy_pool(box, size):
    server = Standalone(box, dag(f"add_one.override(pool='busy').expand(x=list(range({size // 10})))", ADD_ONE))
    server.api("pools", {"name": "busy", "slots": 4})
    began = time.perf_counter()
    for run in [server.trigger("case") for _ in range(10)]:
        server.wait(run)
    return {"ms a task": 1e3 * (time.perf_counter() - began) / size}


@case(3, 100)
def dags_test(box, size):
    box.write(dag(chain_of(size), ADD_ONE))
    configure(box)
    how = {"cwd": box.folder, "env": box.env, "check": True, "capture_output": True}
    return {"ms": milliseconds(lambda: subprocess.run([LEEWARD, "dags", "test", "case"], **how))}


@case(1000, 10_000)
def scheduled_dags(box, size):
    """A hundred fall due together, once the rest have loaded."""
    due = (datetime.now(timezone.utc) + timedelta(seconds=10 + size / 500)).replace(microsecond=0)
    schedules = [f"{due.minute} {due.hour} * * * {due.second}"] * 100 + ["0 0 29 2 *"] * (size - 100)
    files, start = {}, {"start_date": datetime.now(timezone.utc).isoformat()}
    for number, schedule in enumerate(schedules):
        files |= yaml_dag(f"dag{number}", {"t": {"operator": "empty"}}, schedule=schedule, **start)
    server = Standalone(box, files)
    time.sleep((due - datetime.now(timezone.utc)).total_seconds() + 2)
    box.wait(lambda: server.count_runs("success") == 100, timeout=30)
    runs = server.api("dags/~/dagRuns?limit=100")["dag_runs"]
    lags = sorted((datetime.fromisoformat(run["start_date"]) - due).total_seconds() for run in runs)
    return {"ready s": server.ready, "99th percentile lag ms": 1e3 * lags[98], "server MB": server.peak_megabytes()}


@case(100_000, 1_000_000)
def soak(box, size):
    """Runs of 1,000 tasks, one after another, in reused processes."""
    mapped = "add_one.override(executor_config={'reuse_process': True}).expand(x=list(range(1000)))"
    server, samples = Standalone(box, dag(mapped, ADD_ONE)), []
    for _ in range(size // 1000):
        server.time_run("case")
        samples.append(server.usage())
    (early_memory, early_files), (memory, files) = samples[len(samples) // 4], samples[-1]
    return {"MB at a quarter": early_memory, "at the end": memory, "descriptors": early_files, "and then": files}
