"""A project folder, and the `leeward` command run in it."""

import json
import os
import subprocess
import textwrap
from pathlib import Path

REPOSITORY = Path(__file__).parents[2]
LEEWARD = Path(os.environ.get("LEEWARD", REPOSITORY / "target/debug/leeward")).absolute()


class Project:
    def __init__(self, root):
        self.root = Path(root)
        (self.root / "dags").mkdir(parents=True, exist_ok=True)
        self.env = {"LEEWARD_AIRFLOW": "3"}
        """Added to the environment of every command. `None` removes a variable."""

    def write(self, files):
        """Takes `{path: content}`. Text is dedented, bytes are kept as they are, and `None` deletes."""
        for name, content in files.items():
            path = self.root / name
            if content is None:
                path.unlink()
                continue
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, str):
                content = textwrap.dedent(content).removeprefix("\n").encode()
            path.write_bytes(content)
        return self

    def start(self, *arguments, env=None, **options):
        """Starts the command, and gives its `Popen`."""
        environment = {
            name: str(value) for name, value in (os.environ | self.env | (env or {})).items() if value is not None
        }
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        command = [LEEWARD, *map(str, arguments)]
        return subprocess.Popen(command, cwd=self.root, env=environment, text=True, errors="replace", **pipes | options)

    def run(self, *arguments, status=0, input="", env=None, timeout=240):
        """Runs the command and checks its exit status, unless that is `None`. Gives a `CompletedProcess`."""
        with self.start(*arguments, env=env) as process:
            try:
                stdout, stderr = process.communicate(input, timeout)
            finally:
                process.kill()
        assert status in (None, process.returncode), f"{arguments} gave {process.returncode}:\n{stdout}\n{stderr}"
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)

    def json(self, *arguments, **options):
        """Runs the command with `-o json`, and gives what it printed."""
        return json.loads(self.run(*arguments, "-o", "json", **options).stdout)
