"""The AWS home: one stack on LocalStack for the whole session.

With LEEWARD_TEST_STACK=NAME and a LocalStack that outlives the session, the stack is kept and used again.
"""

import os
import secrets

import pytest

from harness.home import Home
from harness.stack import Stack


class AwsHome(Home):
    name = "aws"

    def __init__(self, project, stack):
        super().__init__(project)
        self.stack = stack

    @property
    def admin_password(self):
        return self.stack.admin_password

    @property
    def api(self):
        return self.stack.api

    @property
    def command_env(self):
        return super().command_env | self.stack.env

    def publish(self):
        """Tasks get the project's `.env` and `env`, as they would from a local server."""
        if (self.project.root / ".env").exists():
            self.run("env", "import")
        for name, value in self.project.env.items():
            if value is not None and not name.startswith("LEEWARD_"):
                self.run("env", "set", name, value)
        self.run("deploy", "--allow-broken")


@pytest.fixture(scope="session")
def stack(localstack):
    kept = os.environ.get("LEEWARD_TEST_STACK")
    stack = Stack(localstack, kept or f"test-{secrets.token_hex(4)}").deploy()
    yield stack
    if not kept:
        stack.delete()


@pytest.fixture
def aws_home(project, stack):
    home = AwsHome(project, stack)
    yield home
    if names := [variable["name"] for variable in home.json("env", "list")]:
        home.run("env", "delete", *names)
