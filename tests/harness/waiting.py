"""Waiting on a condition, never on the clock."""

import time

PATIENCE = 90


def until(probe, accept=bool, timeout=PATIENCE):
    """Calls `probe` until `accept` likes its result, and returns that result."""
    deadline, pause = time.monotonic() + timeout, 0.01
    while not accept(value := probe()):
        assert time.monotonic() < deadline, f"gave up after {timeout} s; the last value was {value!r}"
        time.sleep(pause)
        pause = min(pause * 1.5, 0.5)
    return value


def until_equal(probe, expected, timeout=PATIENCE):
    until(probe, lambda value: value == expected, timeout)
