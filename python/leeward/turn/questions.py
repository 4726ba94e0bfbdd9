"""Answers the engine's `Question`s."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from typing import Any

from airflow.sdk.timezone import coerce_datetime, convert_to_utc
from airflow.timetables.base import DagRunInfo, DataInterval, TimeRestriction
from leeward import control
from leeward.capture.dag import date_bounds
from leeward.turn.execution import rendered_fields
from leeward.turn.state import Turn


def answer(dag: Any, question: dict[str, Any]) -> dict[str, Any]:
    ((kind, detail),) = question.items()
    if kind == "render":
        with Turn(dag, detail["launch"]) as turn:
            turn.ti.map_index = max(turn.ti.map_index, 0) if turn.task.get_needs_expansion() else -1
            turn.render()
            return {"rendered": rendered_fields(turn.task)}
    if kind == "manual_interval":
        at = coerce_datetime(control.moment(detail["at"]))
        return {"interval": DataInterval(*dag.timetable.infer_manual_data_interval(run_after=at)).describe()}
    return {"slots": [info.describe() for info in islice(_plan(dag, detail), detail["count"])]}


def _plan(dag: Any, question: dict[str, Any]) -> Iterator[DagRunInfo]:
    if question.get("range"):
        restriction = TimeRestriction(*DataInterval.read(question["range"]), catchup=True)
    else:
        first, last = map(convert_to_utc, date_bounds(dag))
        restriction = TimeRestriction(first, last, dag.catchup)
    previous = DagRunInfo.read(question["last"]) if question.get("last") else None
    while True:
        interval = previous and (previous.data_interval or DataInterval.exact(previous.run_after))
        info = dag.timetable.next_dagrun_info(last_automated_data_interval=interval, restriction=restriction)
        if info is None:
            return
        start = info.logical_date or info.run_after
        if interval and start <= interval.start:
            raise ValueError(f"The timetable {dag.timetable.summary} gave {start} as the run after {interval.start}")
        if restriction.latest and start > restriction.latest:
            return
        yield info
        previous = info
