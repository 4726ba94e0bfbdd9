"""Keeps a process's descendants within its reach, even those that make daemons of themselves."""

from __future__ import annotations

import os
import sys
from collections.abc import Container

_SIGKILL = 9
_PR_SET_CHILD_SUBREAPER = 36

try:
    import ctypes

    _prctl = ctypes.CDLL(None).prctl if sys.platform == "linux" else None
except ImportError:
    _prctl = None


def adopt_orphans() -> None:
    """Where the system does not allow it, only the process group is ended with a task."""
    if _prctl is not None:
        _prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def has_children() -> bool:
    try:
        os.waitpid(-1, os.WNOHANG)
    except ChildProcessError:
        return False
    return True


def end_descendants(spared: Container[int] = ()) -> None:
    """Each round orphans the next generation, which this process then adopts."""
    while victims := [pid for pid in _children() if pid not in spared and kill(pid)]:
        for pid in victims:
            wait(pid, 0)


def wait(pid: int, options: int) -> tuple[int, int]:
    """As `os.waitpid`, with a pid of 0 if there is no such child."""
    try:
        return os.waitpid(pid, options)
    except ChildProcessError:
        return 0, 0


def thread_names() -> list[str]:
    """Of all threads but this one, those that libraries start in C included."""
    if not os.path.isdir("/proc/self/task"):
        return ["python"] * (len(sys._current_frames()) - 1)
    others = [thread for thread in os.listdir("/proc/self/task") if int(thread) != os.getpid()]
    return [_read(f"/proc/self/task/{thread}/comm").decode(errors="replace").strip() for thread in others]


def kill(pid: int) -> bool:
    try:
        os.kill(pid, _SIGKILL)
    except OSError:
        return False
    return True


def _children() -> list[int]:
    own = [b"%d" % os.getpid()]
    pids = [name for name in os.listdir("/proc") if name.isdigit()] if os.path.isdir("/proc") else []
    return [int(pid) for pid in pids if _read(f"/proc/{pid}/stat").rpartition(b")")[2].split()[1:2] == own]


def _read(path: str) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read(1024)
    except OSError:
        return b""
