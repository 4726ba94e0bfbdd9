"""How an operator speaks to the engine: which tasks to skip, and what to wait for."""

from __future__ import annotations

import re
from datetime import datetime, timezone
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from leeward.turn.state import Turn

# The turn that this process is running.
current: Turn | None = None


class Wait(BaseException):
    """Ends the turn. When `until` comes, the try goes on in `method_name(context, event=cause, **kwargs)`.

    With no `method_name` it goes on in `execute(context)`.
    """

    def __init__(
        self,
        until: Any,
        method_name: str | None = None,
        kwargs: dict[str, Any] | None = None,
        timeout_at: datetime | None = None,
    ) -> None:
        super().__init__()
        self.until = until
        self.method_name = method_name
        self.kwargs = kwargs or {}
        self.timeout_at = timeout_at


def steer(choice: str | dict[str, list[str]]) -> None:
    """Says which downstream tasks are skipped if this one succeeds."""
    if current is None:
        return
    earlier = current.steer
    if isinstance(earlier, dict) and isinstance(choice, dict) and "skip" in earlier and "skip" in choice:
        choice = {"skip": earlier["skip"] + choice["skip"]}
    current.steer = choice


def deadline() -> float | None:
    """When the worker will be stopped, in seconds since the epoch."""
    return current.deadline if current else None


def stamp(moment: datetime) -> str:
    """The engine's form of a time."""
    if moment.tzinfo is None:
        from airflow.sdk.timezone import aware

        moment = aware(moment)
    return datetime.isoformat(datetime.astimezone(_plain(moment), timezone.utc))


def stamp_at(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, timezone.utc).isoformat()


def moment(text: str) -> datetime:
    """Reads the engine's form of a time, which may have more digits than Python keeps."""
    text = text.replace("Z", "+00:00")
    if "." in text:
        text = re.sub(r"(\.\d{6})\d+", r"\1", text)
    return datetime.fromisoformat(text)


def optional_moment(text: str | None) -> datetime | None:
    return moment(text) if text else None


def _plain(time: datetime) -> datetime:
    """Subclasses such as pendulum's cannot be converted to a zone of the standard library."""
    return datetime(*time.timetuple()[:6], time.microsecond, timezone(time.utcoffset()))  # type: ignore[arg-type]
