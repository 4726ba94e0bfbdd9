"""Lambda's Runtime API, on a loopback port, for one function instance."""

import json
import threading
from dataclasses import dataclass
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from queue import Queue
from typing import Self


@dataclass
class Invocation:
    payload: bytes
    headers: dict[str, str]


@dataclass
class Reply:
    body: bytes
    is_error: bool

    @classmethod
    def error(cls, kind: str, message: str) -> Self:
        return cls(json.dumps({"errorType": kind, "errorMessage": message}).encode(), is_error=True)


class RuntimeApi(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.invocations: Queue[Invocation | None] = Queue()
        self.replies: Queue[Reply] = Queue()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def close(self) -> None:
        self.invocations.put(None)
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    server: RuntimeApi
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        """The runtime asks for its next invocation."""
        if invocation := self.server.invocations.get():
            self.answer(HTTPStatus.OK, invocation.payload, invocation.headers)
        else:
            self.close_connection = True

    def do_POST(self) -> None:
        """The runtime reports a result or an error."""
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.answer(HTTPStatus.ACCEPTED, b"", {})
        self.server.replies.put(Reply(body, is_error=self.path.endswith("/error")))

    def answer(self, status: HTTPStatus, body: bytes, headers: dict[str, str]) -> None:
        self.send_response(status)
        for name, value in {**headers, "Content-Length": str(len(body))}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_args: object, **_kwargs: object) -> None:
        """Requests are not worth logging."""
