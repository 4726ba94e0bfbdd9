"""An SMTP server and a web server on loopback, for tasks to talk to."""

import email
import email.policy
import gzip
import json
import socket
import threading
import zlib
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from aiosmtpd.controller import Controller


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Inbox:
    def __init__(self):
        self.port = free_port()
        self.mails = []

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address.startswith("gone"):
            return "550 No such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        mail = email.message_from_bytes(envelope.content, policy=email.policy.default)
        mail.recipients = sorted(envelope.rcpt_tos)
        self.mails.append(mail)
        return "250 OK"

    def with_subject(self, text):
        [mail] = [mail for mail in self.mails if text in mail["Subject"]]
        return mail


@pytest.fixture
def inbox():
    inbox = Inbox()
    server = Controller(inbox, hostname="127.0.0.1", port=inbox.port, server_hostname="localhost")
    server.start()
    yield inbox
    server.stop()


@dataclass
class Request:
    method: str
    path: str
    headers: dict
    body: str


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        self.server.requests.append(Request(self.command, self.path, dict(self.headers), body))
        replies = self.server.replies.get(self.path.partition("?")[0], [(404, "")])
        status, reply = replies.pop(0) if len(replies) > 1 else replies[0]
        content = (reply if isinstance(reply, str) else json.dumps(reply)).encode(errors="surrogateescape")
        self.send_response(status)
        if 300 <= status < 400:
            self.send_header("Location", reply)
        self.send_header("Content-Type", "text/plain" if isinstance(reply, str) else "application/json")
        if packing := self.server.packings.get(self.path):
            content = {"gzip": gzip.compress, "deflate": zlib.compress}.get(packing, bytes)(content)
            self.send_header("Content-Encoding", packing)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_POST = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def web():
    """Answers each path with its `replies` of `(status, body)` in turn, repeating the last. Keeps the `requests`.

    The body of a redirect is its address. A path in `packings` has that `Content-Encoding`.
    """
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.replies, server.requests, server.packings = {}, [], {}
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        yield server
        server.shutdown()
