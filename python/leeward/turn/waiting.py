"""Turns a deferral into the engine's `Wait`, and the end of the wait into a call of the task."""

from __future__ import annotations

import time
from collections.abc import Callable
from functools import partial
from typing import Any

from airflow.exceptions import AirflowFailException, AirflowSkipException, TaskDeferred
from airflow.sdk.bases.operator import TRIGGER_FAILED, TRIGGER_TIMED_OUT
from airflow.triggers.base import BaseTaskEndEvent, TriggerEvent
from leeward import control
from leeward.codec import decode, encode
from leeward.lazy import import_name
from leeward.log import log
from leeward.turn.errors import describe, log_error
from leeward.turn.state import Turn

# A wait's state has `method` and `kwargs`, and at most one of these:
#   trigger  the class path and arguments of a trigger. With `polling` too, we run it; else the engine waits.
#   fired    what a polled trigger came to: `payload`, `end` with `xcoms`, or `error`.
Resume = dict[str, Any]


def begin(turn: Turn, wait: control.Wait) -> dict[str, Any]:
    state = {"method": wait.method_name, "kwargs": encode(wait.kwargs)}
    return _waiting(turn, wait.until, state, wait.timeout_at.timestamp() if wait.timeout_at else None)


def defer(turn: Turn, deferral: TaskDeferred) -> dict[str, Any]:
    trigger, now = deferral.trigger, time.time()
    path, arguments = trigger.serialize()
    state = {
        "method": deferral.method_name,
        "kwargs": encode(deferral.kwargs or {}),
        "trigger": [path, encode(arguments)],
    }
    timeout_at = None if deferral.timeout is None else now + deferral.timeout.total_seconds()
    log.info("Waiting for %s", type(trigger).__name__)
    runs_itself = next(kind for kind in type(trigger).__mro__ if "run" in vars(kind))
    if "engine_wait" in vars(runs_itself):
        return _waiting(turn, trigger.engine_wait(), state, timeout_at)
    return _waiting(
        turn, {"trigger": control.stamp_at(now)}, {**state, "polling": {}, "timeout_at": timeout_at}, timeout_at
    )


def _waiting(turn: Turn, until: Any, state: dict[str, Any], timeout_at: float | None) -> dict[str, Any]:
    limit = turn.task.execution_timeout
    ends = [end for end in (timeout_at, limit and turn.try_started + limit.total_seconds()) if end]
    # `timedelta.max` is used for "no limit", and is beyond any date.
    end = min(ends) if ends and min(ends) < 2**37 else None
    return {"waiting": {"until": until, "timeout_at": end and control.stamp_at(end), "state": state}}


def is_polling(resume: Resume | None) -> bool:
    return resume is not None and "polling" in (resume.get("state") or ()) and resume["cause"] != "timed_out"


def poll(turn: Turn, resume: Any) -> dict[str, Any]:
    """Runs the trigger for a moment. The task itself goes on in a later turn, which takes its slots."""
    from leeward.turn.polling import poll_once

    state = resume["state"]
    try:
        event, again_at, memory = poll_once(_trigger_of(turn, state), state["polling"], turn.deadline)
        if event is None:
            return _waiting(
                turn, {"trigger": control.stamp_at(again_at)}, {**state, "polling": memory}, state["timeout_at"]
            )
        fired = _stored(event)
    except Exception as error:
        log_error("The trigger failed", error)
        fired = {"error": describe(error)}
    state = {"method": state["method"], "kwargs": state["kwargs"], "fired": fired}
    return {"waiting": {"until": {"time": control.stamp_at(time.time())}, "state": state}}


def _trigger_of(turn: Turn, state: dict[str, Any]) -> Any:
    path, arguments = state["trigger"]
    trigger = import_name(path)(**decode(arguments))
    trigger.task_instance = turn.ti
    return trigger


def _stored(event: Any) -> dict[str, Any]:
    if isinstance(event, BaseTaskEndEvent):
        return {"end": event.task_instance_state.value, "xcoms": encode(event.xcoms or {})}
    return {"payload": encode(event.payload if isinstance(event, TriggerEvent) else event)}


def next_step(turn: Turn, resume: Resume | None) -> Callable[[], Any]:
    """The call that this turn makes."""
    task, context = turn.task, turn.context
    state = (resume or {}).get("state") or {}
    if resume is None or not state.get("method"):
        starts_deferred = resume is None and task.start_from_trigger and task.start_trigger_args
        return partial(_start_deferred, task) if starts_deferred else partial(task.execute, context)
    cause, kwargs = resume["cause"], decode(state["kwargs"])
    turn.ti.next_method = state["method"]
    if "fired" in state:
        fired = state["fired"]
    elif "trigger" not in state:
        return partial(task.resume_execution, state["method"], {**kwargs, "event": cause}, context)
    elif cause == "timed_out":
        fired = {"error": TRIGGER_TIMED_OUT}
    else:
        fired = _stored(_trigger_of(turn, state).engine_event(cause))
    if "end" in fired:
        return partial(_end, turn, fired)
    if "error" in fired:
        return partial(task.resume_execution, TRIGGER_FAILED, fired, context)
    return partial(task.resume_execution, state["method"], {**kwargs, "event": decode(fired["payload"])}, context)


def _start_deferred(task: Any) -> None:
    start = task.start_trigger_args
    arguments = dict(start.trigger_kwargs or {})
    arguments.update({name: getattr(task, name) for name in task.template_fields if name in arguments})
    trigger = import_name(start.trigger_cls)(**arguments)
    task.defer(trigger=trigger, method_name=start.next_method, kwargs=start.next_kwargs, timeout=start.timeout)


def _end(turn: Turn, fired: dict[str, Any]) -> None:
    for key, value in decode(fired["xcoms"]).items():
        turn.xcoms.push(key, value)
    if fired["end"] == "skipped":
        raise AirflowSkipException("The trigger skipped the task")
    if fired["end"] == "failed":
        raise AirflowFailException("The trigger failed the task")
