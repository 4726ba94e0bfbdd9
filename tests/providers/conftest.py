"""Servers on loopback for providers to talk to, and a short way to run one DAG."""

import email
import email.policy
import json
import os
import pwd
import socket
import subprocess
import tempfile
import textwrap
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from aiosmtpd.controller import Controller

REQUIREMENTS = Path(__file__).with_name("requirements")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@dataclass
class Ended:
    states: dict
    values: dict
    log: str


@pytest.fixture
def run_dag(project):
    """Runs, for 2024-03-01, a DAG whose `with` block is the given text."""

    nowhere = os.environ["AWS_ENDPOINT_URL"]

    def run(body, *, status=0, dag_arguments=""):
        # Should a provider ignore its mock's address, it must not reach the real service.
        opening = (
            "import os, airflow\n"
            f"os.environ['https_proxy'] = os.environ['HTTPS_PROXY'] = '{nowhere}'\n"
            f"with airflow.DAG('tested', schedule=None, {dag_arguments}):\n"
        )
        project.write({"dags/tested.py": opening + textwrap.indent(textwrap.dedent(body), "    ")})
        done = project.run("dags", "test", "tested", "2024-03-01", "-o", "json", status=status)
        tasks = json.loads(done.stdout)["tasks"] if done.stdout.strip() else []
        states, values = ({task["task_id"]: task[field] for task in tasks} for field in ("state", "return_value"))
        return Ended(states, values, done.stderr)

    return run


@pytest.fixture
def current_providers(project):
    project.write({"requirements.txt": (REQUIREMENTS / "current.txt").read_text()})


@pytest.fixture(params=["current", "airflow-2.11"])
def providers(request, project):
    """Runs the test with today's providers, and with those that a project on Airflow 2.11 pins."""
    project.write({"requirements.txt": (REQUIREMENTS / f"{request.param}.txt").read_text()})
    project.env["LEEWARD_AIRFLOW"] = "3" if request.param == "current" else None
    return request.param


@pytest.fixture(scope="session")
def postgres():
    """The URI of a real server."""
    programs, port = Path(subprocess.check_output(["pg_config", "--bindir"], text=True).strip()), free_port()
    with tempfile.TemporaryDirectory() as data:
        options = {"check": True, "cwd": data, "stdout": subprocess.DEVNULL}
        if os.geteuid() == 0:
            # Postgres refuses to run as root.
            options["user"] = pwd.getpwnam("nobody").pw_uid
            os.chown(data, options["user"], -1)
        control = [programs / "pg_ctl", "--pgdata", data, "--wait"]
        subprocess.run([programs / "initdb", data, "--username=tester", "--auth=trust", "--no-sync"], **options)
        subprocess.run([*control, "-o", f"-h 127.0.0.1 -p {port} -k '' -F", "start"], **options)
        try:
            yield f"postgres://tester:pg-s3cret@127.0.0.1:{port}/postgres"
        finally:
            subprocess.run([*control, "--mode=immediate", "stop"], **options)


class Inbox:
    def __init__(self):
        self.port = free_port()
        self.mails = []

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
        content = (reply if isinstance(reply, str) else json.dumps(reply)).encode()
        self.send_response(status)
        self.send_header("Content-Type", "text/plain" if isinstance(reply, str) else "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_POST = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def web():
    """Answers each path with its `replies` of `(status, body)` in turn, repeating the last. Keeps the `requests`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.replies, server.requests = {}, []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        yield server
        server.shutdown()
