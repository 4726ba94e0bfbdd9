"""Runs a trigger in short turns, so that no process is held while it sleeps.

A trigger is an endless coroutine, and cannot be stored. So each turn starts it afresh and leaves it
at its first long `asyncio.sleep`, and the engine does that sleeping. The next turn passes straight
through the same sleep, since that time has gone by.
"""

from __future__ import annotations

import asyncio
import sys
import time
from typing import Any

from airflow.exceptions import TaskDeferralError

# Sleeps within this much of a turn's start are really slept.
_LINGER = 1.0
# How long a trigger may go without sleeping or firing. It doubles each time that it was too short.
_FIRST_PATIENCE, _LONGEST_PATIENCE = 10.0, 300.0
_DEADLINE_MARGIN = 15.0
_MOST_REPLAYS = 128


class _Parked(BaseException):
    """Not a cancellation, on which some providers' triggers cancel the job that they watch."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds


class _Sleeps:
    """Stands in for `asyncio.sleep`."""

    def __init__(self, slept: dict[str, int], replays: int) -> None:
        # How many sleeps are behind us, for each line that sleeps.
        self.slept = dict(slept)
        self.owed = {line: min(count, replays) for line, count in slept.items()}
        self.task: Any = None
        self._real = asyncio.sleep
        self._until = time.monotonic() + _LINGER

    def __call__(self, delay: float, result: Any = None) -> Any:
        caller = sys._getframe(1)
        return self._sleep(f"{caller.f_code.co_name}:{caller.f_lineno}", delay, result)

    async def _sleep(self, line: str, delay: float, result: Any) -> Any:
        if asyncio.current_task() is not self.task or delay <= 0:
            return await self._real(delay, result)
        if self.owed.get(line):
            self.owed[line] -= 1
            return result
        self.slept[line] = self.slept.get(line, 0) + 1
        if time.monotonic() + delay > self._until:
            raise _Parked(delay)
        return await self._real(delay, result)


async def _first_event(trigger: Any) -> Any:
    events = trigger.run()
    try:
        async for event in events:
            await events.aclose()
            return event
    except _Parked as parked:
        return parked
    raise TaskDeferralError("The trigger ended without an event")


def poll_once(trigger: Any, memory: dict[str, Any], deadline: float | None) -> tuple[Any, float, dict[str, Any]]:
    """Gives the event or else `None`, when to poll again, and the `memory` for that."""
    turns, patience = memory.get("turns", 0) + 1, memory.get("patience", _FIRST_PATIENCE)
    # A trigger that counts its own loops needs them all replayed. Doing so ever more rarely keeps the cost linear.
    sleeps = _Sleeps(memory.get("slept", {}), min(turns, _MOST_REPLAYS) if turns & (turns - 1) == 0 else 1)
    allowed = patience if deadline is None else max(1.0, min(patience, deadline - time.time() - _DEADLINE_MARGIN))
    loop = asyncio.new_event_loop()
    asyncio.sleep = sleeps
    try:
        sleeps.task = task = loop.create_task(_first_event(trigger))
        loop.run_until_complete(asyncio.wait([task], timeout=allowed))
    finally:
        asyncio.sleep = sleeps._real
        loop.run_until_complete(asyncio.wait([loop.create_task(trigger.cleanup())], timeout=_FIRST_PATIENCE))
        loop.close()
    memory = {"turns": turns, "patience": patience, "slept": sleeps.slept}
    if not task.done():
        return None, time.time(), {**memory, "patience": min(patience * 2, _LONGEST_PATIENCE)}
    found = task.result()
    if isinstance(found, _Parked):
        return None, time.time() + max(found.seconds, _LINGER), memory
    return found, 0.0, memory
