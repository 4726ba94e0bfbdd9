"""Temporal: the dev server on a SQLite file, one Python worker, one regular activity per task."""

import asyncio
import subprocess
import sys
import time
import uuid
from datetime import timedelta
from pathlib import Path

from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from benchmarks.box import HOME, HOST

PORT = 17233
DYNAMIC = {
    "frontend.enableServerVersionCheck": "false",
    "system.enableActivityEagerExecution": "true",
    "history.transferProcessorMaxPollRPS": 10000,  # the default, 20, adds 50 ms to every hop
    "matching.numTaskqueueReadPartitions": 1,
    "matching.numTaskqueueWritePartitions": 1,
}


@activity.defn
async def add_one(x: int) -> int:
    return x + 1


def task(x):
    return workflow.execute_activity(add_one, x, start_to_close_timeout=timedelta(seconds=60))


@workflow.defn(name="chain")
class Chain:
    @workflow.run
    async def run(self, n: int, x: int) -> int:
        for _ in range(n):
            x = await task(x)
        return x


@workflow.defn(name="fanout")
class Fanout:
    @workflow.run
    async def run(self, n: int, x: int) -> int:
        x = await task(x)
        return await task(sum(await asyncio.gather(*(task(x) for _ in range(n)))))


async def serve():
    worker = Worker(
        await Client.connect(f"{HOST}:{PORT}"),
        task_queue="bench",
        workflows=[Chain, Fanout],
        activities=[add_one],
        workflow_runner=UnsandboxedWorkflowRunner(),
        max_concurrent_activities=200,
        max_concurrent_workflow_tasks=200,
    )
    running = asyncio.create_task(worker.run())
    Path("worker.ready").touch()
    await running


def install():
    if not (HOME / "temporal/bin/temporal").exists():
        create = ["micromamba", "create", "-qy", "-p", HOME / "temporal", "-c", "conda-forge", "temporalio-cli=1.7.0"]
        subprocess.run(create, check=True, stdout=sys.stderr)


def start(box):
    box.env["TEMPORAL_VERSION_CHECK_DISABLED"] = "1"
    box.start(
        "server",
        HOME / "temporal/bin/temporal",
        "server",
        "start-dev",
        "--headless",
        "--ip",
        HOST,
        "--port",
        PORT,
        "--db-filename",
        "temporal.db",
        "--sqlite-pragma",
        "journal_mode=WAL",
        "--sqlite-pragma",
        "synchronous=FULL",
        *(f"--dynamic-config-value={key}={value}" for key, value in DYNAMIC.items()),
    )
    box.wait_for_port(PORT)
    box.start("worker", sys.executable, "-m", __name__)
    box.wait((box.folder / "worker.ready").exists)
    loop = asyncio.new_event_loop()
    client = loop.run_until_complete(Client.connect(f"{HOST}:{PORT}"))

    async def submit(kind, n, inputs):
        runs = (client.execute_workflow(kind, args=[n, x], id=uuid.uuid4().hex, task_queue="bench") for x in inputs)
        return await asyncio.gather(*runs), time.time()

    return lambda *args: loop.run_until_complete(submit(*args))


if __name__ == "__main__":
    import uvloop

    uvloop.run(serve())
