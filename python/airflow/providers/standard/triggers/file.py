"""Triggers that watch the worker's file system."""

from __future__ import annotations

import glob
import os
from collections.abc import AsyncIterator, Callable
from typing import Any

from airflow.triggers.base import BaseEventTrigger, BaseTrigger, TriggerEvent


def has_file(pattern: str, recursive: bool) -> bool:
    """Whether the pattern matches a file, or a folder that holds one at any depth."""
    return any(
        os.path.isfile(path) or any(files for _, _, files in os.walk(path))
        for path in glob.iglob(pattern, recursive=recursive)
    )


async def _poll(condition: Callable[[], bool], interval: float) -> None:
    import asyncio

    while not condition():
        await asyncio.sleep(interval)


class FileTrigger(BaseTrigger):
    """Fires once `filepath` matches a file."""

    def __init__(self, filepath: str, recursive: bool = False, poke_interval: float = 5.0, **kwargs: Any) -> None:
        super().__init__()
        self.filepath = filepath
        self.recursive = recursive
        self.poke_interval = poke_interval

    def serialize(self) -> tuple[str, dict[str, Any]]:
        arguments = {"filepath": self.filepath, "recursive": self.recursive, "poke_interval": self.poke_interval}
        return f"{__name__}.FileTrigger", arguments

    async def run(self) -> AsyncIterator[TriggerEvent]:
        await _poll(lambda: has_file(self.filepath, self.recursive), self.poke_interval)
        yield TriggerEvent(True)


class FileDeleteTrigger(BaseEventTrigger):
    """Fires once the file exists, and deletes it."""

    def __init__(self, filepath: str, poke_interval: float = 5.0, **kwargs: Any) -> None:
        super().__init__()
        self.filepath = filepath
        self.poke_interval = poke_interval

    def serialize(self) -> tuple[str, dict[str, Any]]:
        return f"{__name__}.FileDeleteTrigger", {"filepath": self.filepath, "poke_interval": self.poke_interval}

    async def run(self) -> AsyncIterator[TriggerEvent]:
        await _poll(lambda: os.path.isfile(self.filepath), self.poke_interval)
        os.remove(self.filepath)
        yield TriggerEvent(True)


class DirectoryFileDeleteTrigger(FileDeleteTrigger):
    """The same, for a file named within a folder. The payload holds its path."""

    def __init__(self, *, directory: str, filename: str, poke_interval: float = 5.0) -> None:
        super().__init__(os.path.join(directory, filename), poke_interval)
        self.directory = directory
        self.filename = filename

    def serialize(self) -> tuple[str, dict[str, Any]]:
        arguments = {"directory": self.directory, "filename": self.filename, "poke_interval": self.poke_interval}
        return f"{__name__}.DirectoryFileDeleteTrigger", arguments

    async def run(self) -> AsyncIterator[TriggerEvent]:
        async for _ in super().run():
            yield TriggerEvent({"filepath": self.filepath})
