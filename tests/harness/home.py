"""What a test can do on either home."""

import secrets
from abc import ABC, abstractmethod


class Home(ABC):
    """Tests on AWS share one stack, so every id that they store must be their own.

    Write `DAG("etl_UNIQUE")` in a file, and `home.id("etl")` in the test.
    A task there cannot see the test's files: observe it through XComs, logs or Variables.
    """

    name: str
    admin_password: str

    def __init__(self, project):
        self.project = project
        self.unique = "u" + secrets.token_hex(4)

    def id(self, name):
        return f"{name}_{self.unique}"

    def deploy(self, files):
        """Changes the project's files, as `Project.write` does, and returns once the home has loaded them."""

        def marked(text):
            return text.replace("UNIQUE", self.unique) if isinstance(text, str) else text

        self.project.write({marked(name): marked(content) for name, content in files.items()})
        self.publish()

    def run(self, *arguments, env=None, **options):
        """Runs the command against this home, as `Project.run` does."""
        return self.project.run(*arguments, env=self.command_env | (env or {}), **options)

    def json(self, *arguments, env=None, **options):
        return self.project.json(*arguments, env=self.command_env | (env or {}), **options)

    @property
    @abstractmethod
    def api(self):
        """An `Api`, signed in as an administrator."""

    @property
    def command_env(self):
        """What points the command at this home."""
        return {"LEEWARD_URL": self.api.url, "LEEWARD_TOKEN": self.api.token}

    @abstractmethod
    def publish(self):
        """Makes the home run the project's files as they are now, broken ones included."""
