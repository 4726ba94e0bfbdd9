"""The socket to Leeward. Each message is one line of JSON: an object with a single key."""

from __future__ import annotations

import _socket
import _thread
import fcntl
import json
import os
from typing import Any

_encode = json.JSONEncoder(separators=(",", ":"), allow_nan=False).encode
_decode = json.JSONDecoder().raw_decode
_ROOM_FOR_DESCRIPTORS = _socket.CMSG_SPACE(8)


class Channel:
    def __init__(self, descriptor: int) -> None:
        os.set_inheritable(descriptor, False)
        self._socket = _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM, 0, descriptor)
        self._socket.setblocking(True)
        self._pid = os.getpid()
        self._lock = _thread.RLock()  # type: ignore[attr-defined,unused-ignore]
        self._buffer = bytearray()
        self._calls = 0
        self._replies: dict[str, dict[str, Any] | None] = {}
        #: Those that came with the latest message that had any.
        self.descriptors: list[int] = []

    def fileno(self) -> int:
        return self._socket.fileno()

    def close(self) -> None:
        self._socket.close()

    def send(self, name: str, body: Any) -> None:
        # A signal may cut a message short. The first newline keeps that from spoiling the next.
        line = f"\n{_encode({name: body})}\n".encode()
        with self._lock:
            self._socket.sendall(line)

    def has_command(self) -> bool:
        try:
            self._socket.recv(1, _socket.MSG_PEEK | _socket.MSG_DONTWAIT)
        except BlockingIOError:
            return False
        return True

    def next_command(self) -> tuple[str, Any] | None:
        """None when Leeward has gone, or has no more use for this process."""
        with self._lock:
            while (message := self._receive()) is not None and message[0] == "reply":
                pass
            return message

    def call(self, method: str, arguments: dict[str, Any]) -> dict[str, Any]:
        """Safe in a task's threads, in its signal handlers and in the processes that it forks."""
        if os.getpid() != self._pid:
            self._pid, self._lock, self._buffer = os.getpid(), type(self._lock)(), bytearray()
        with self._lock:
            self._exclude_other_processes(fcntl.LOCK_EX)
            try:
                if method == "rendered":
                    self.send("rendered", arguments["fields"])
                    return {"value": None}
                return self._ask({method: arguments})
            finally:
                self._exclude_other_processes(fcntl.LOCK_UN)

    def _ask(self, request: dict[str, Any]) -> dict[str, Any]:
        self._calls += 1
        number = f"{self._pid}.{self._calls}"
        self._replies[number] = None
        try:
            self.send("call", {"id": number, "request": request})
            while (reply := self._replies[number]) is None:
                message = self._receive()
                if message is None:
                    os._exit(1)
                if message[0] == "reply" and message[1]["id"] in self._replies:
                    self._replies[message[1]["id"]] = message[1]
            return reply
        except BaseException:
            self.send("cancel", number)
            raise
        finally:
            del self._replies[number]

    def _exclude_other_processes(self, operation: int) -> None:
        try:  # noqa: SIM105
            fcntl.lockf(self._socket.fileno(), operation)
        except OSError:
            pass  # Only Linux can lock a socket.

    def _receive(self) -> tuple[str, Any] | None:
        searched = 0
        while (end := self._buffer.find(b"\n", searched)) < 0:
            searched = len(self._buffer)
            try:
                data, extras, _, _ = self._socket.recvmsg(1 << 16, _ROOM_FOR_DESCRIPTORS)
            except ConnectionError:
                return None
            if not data:
                return None
            self._buffer += data
            for _, _, numbers in extras:
                self.descriptors = list(memoryview(numbers).cast("i"))
        line = self._buffer[:end].decode()
        del self._buffer[: end + 1]
        message: tuple[str, Any] = _decode(line)[0].popitem()
        return message
