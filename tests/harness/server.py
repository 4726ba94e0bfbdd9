"""`leeward standalone` in a project."""

import json
import subprocess
from pathlib import Path

from harness.api import Api
from harness.waiting import PATIENCE, until

ADMIN_PASSWORD = "the admin's test password"


class Server:
    """As a context manager it starts and stops. It can start again, and then has a new `url` and `api`."""

    def __init__(self, project, *arguments):
        self.project = project
        self.arguments = arguments
        self.log_file = project.root.with_name(f"{project.root.name}-server.log")
        self.process = self.url = self.api = None

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    @property
    def log(self):
        return self.log_file.read_text(errors="replace")

    @property
    def is_running(self):
        return self.process is not None and self.process.poll() is None

    def launch(self, **options):
        """Starts the process, and does not wait for it. Keywords go to `Popen`."""
        env = {"LEEWARD_ADMIN_PASSWORD": ADMIN_PASSWORD, "LEEWARD_SHUTDOWN_GRACE": 0} | self.project.env
        with self.log_file.open("a") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            self.process = self.project.start("standalone", "--port=0", *self.arguments, env=env, **streams | options)

    def start(self, **options):
        """Returns once the DAGs are loaded. `api` is signed in as an administrator."""
        self.launch(**options)
        try:
            address = until(self._address)
            self.url, self.api = address["url"], Api(address["url"], address["token"])
            # The first start may have to install the project's requirements.
            until(lambda: self.api.request("GET", "monitor/health").status_code == 200, timeout=600)
            if password := self.project.env.get("LEEWARD_ADMIN_PASSWORD", ADMIN_PASSWORD):
                self.api = Api.signed_in(self.url, "admin", password)
        except BaseException:
            self.kill()
            print(self.log)
            raise
        return self

    def stop(self):
        """Stops it at once, with any tasks still running, and checks that it ended well."""
        if not self.is_running:
            return
        self.process.terminate()
        try:
            assert self.process.wait(PATIENCE) == 0
            assert "panicked at" not in self.log
        finally:
            self.kill()
            print(self.log)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def _address(self):
        assert self.is_running, f"the server ended with status {self.process.returncode}"
        home = self.project.root / Path(self.project.env.get("LEEWARD_HOME", ".leeward"))
        try:
            address = json.loads((home / "server.json").read_text())
        except FileNotFoundError:
            return None
        return address["process_id"] == self.process.pid and address
