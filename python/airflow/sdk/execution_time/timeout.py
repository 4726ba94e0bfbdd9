"""Interrupts code that runs too long."""

from __future__ import annotations

import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from airflow.exceptions import AirflowTaskTimeout

# A timer of zero would never fire, and the system refuses one that is too long.
_SHORTEST, _LONGEST = 1e-6, 1e8


@contextmanager
def timeout(seconds: float = 1, error_message: str = "Timeout") -> Iterator[None]:
    """Can be nested, as providers do inside a task's own `execution_timeout`."""

    def expire(*_: Any) -> None:
        raise AirflowTaskTimeout(error_message)

    outer_left, began = signal.getitimer(signal.ITIMER_REAL)[0], time.monotonic()
    if 0 < outer_left <= seconds:
        yield
        return
    outer_handler = signal.signal(signal.SIGALRM, expire)
    try:
        signal.setitimer(signal.ITIMER_REAL, min(max(seconds, _SHORTEST), _LONGEST))
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, outer_handler)
        if outer_left:
            signal.setitimer(signal.ITIMER_REAL, max(outer_left - (time.monotonic() - began), _SHORTEST))
