"""The home on one machine."""

from harness.home import Home
from harness.server import ADMIN_PASSWORD, Server


class LocalHome(Home):
    name = "local"
    admin_password = ADMIN_PASSWORD

    def __init__(self, project):
        super().__init__(project)
        self.server = Server(project)

    @property
    def api(self):
        if self.server.process is None:
            self.server.start()
        return self.server.api

    def publish(self):
        if self.server.is_running:
            self.project.run("dags", "reserialize")
        else:
            self.server.start()
