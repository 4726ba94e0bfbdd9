"""A timetable of listed moments."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import datetime
from typing import Any

from airflow.timetables.base import BuiltInTimetable
from leeward.control import stamp


class EventsTimetable(BuiltInTimetable):
    def __init__(
        self,
        event_dates: Iterable[datetime],
        restrict_to_events: bool = False,
        presorted: bool = False,
        description: str | None = None,
    ) -> None:
        self.event_dates = sorted(event_dates)
        self.restrict_to_events = restrict_to_events
        self.description = description or ""

    @property
    def summary(self) -> str:
        return self.description or f"{len(self.event_dates)} events"

    def _schedule(self) -> Any:
        return {
            "events": {
                "dates": [stamp(moment) for moment in self.event_dates],
                "restrict_to_events": bool(self.restrict_to_events),
                "description": self.description or None,
            }
        }
