"""Loads DAG files in this process, and runs their turns against a stand-in for the engine."""

import json
import sys
import textwrap
import types

import pytest

from leeward import capture, host, turn

HEADER = "from datetime import datetime, timedelta\n"
RUN = {
    "key": "key",
    "run_id": "manual__1",
    "logical_date": "2024-03-01T00:00:00Z",
    "interval": {"start": "2024-03-01T00:00:00Z", "end": "2024-03-01T00:00:00Z"},
    "run_after": "2024-03-01T00:00:00Z",
}


def through_json(value):
    return json.loads(json.dumps(value, allow_nan=False))


class Engine:
    """Keeps the XComs of the turns that it has run. `replies` answers any other call."""

    def __init__(self, folder):
        self.folder = folder
        self.rows = []
        self.calls = []
        self.replies = {"runs": [], "instances": [], "rendered": None, "variable": None, "base_url": "http://ui"}

    def load_all(self, source):
        """The text is preceded by one line of imports."""
        path = self.folder / "case.py"
        path.write_text(HEADER + textwrap.dedent(source).lstrip("\n"))
        self.module = sys.modules["case"] = types.ModuleType("case")
        self.module.__file__ = str(path)
        capture.begin(str(path))
        try:
            exec(compile(path.read_text(), str(path), "exec"), vars(self.module))
            return capture.collect(self.module)
        finally:
            capture.end()

    def load(self, source):
        (self.dag,) = self.load_all(source)
        turn.prepare(self.dag)
        return self.dag

    def compile(self, source):
        return through_json(capture.compile_dag(self.load(source)))

    def launch(self, task_id, work="execute", run=(), **attempt):
        task = {"task_id": task_id, "map_index": -1, "try_number": 1, "max_tries": 0, "waits": 0} | attempt
        info = RUN | {"dag_id": self.dag.dag_id} | dict(run)
        return {"run": info, "work": work, "task": task if task_id else None, "inputs": []}

    def run(self, task_id, work="execute", run=(), deadline=None, **attempt):
        report = through_json(turn.run(self.dag, self.launch(task_id, work, run, **attempt), deadline))
        place = {"task_id": task_id, "map_index": attempt.get("map_index", -1)}
        self.rows += [place | {"key": key, "value": value} for key, value in report.get("xcoms", ())]
        return report

    def result(self, task_id, **options):
        report = self.run(task_id, **options)
        assert report["outcome"] == "success"
        return dict(report["xcoms"]).get("return_value")

    def failure(self, task_id, **options):
        return self.run(task_id, **options)["outcome"]["failed"]["reason"]

    def resume(self, task_id, report, cause="due", **options):
        state = report["outcome"]["waiting"].get("state")
        return self.run(task_id, {"resume": {"state": state, "cause": cause}}, waits=1, **options)

    def call(self, method, **arguments):
        self.calls.append((method, through_json(arguments)))
        if method == "xcoms":
            wanted = {name: value for name, value in arguments["query"].items() if value is not None}
            return through_json([row for row in self.rows if wanted.items() <= row.items()])
        if method.startswith("map_"):
            return self._map(method, **arguments)
        reply = self.replies[method]
        return reply(**arguments) if callable(reply) else reply

    def _map(self, method, task_id, key, position=None):
        rows = [row for row in self.rows if (row["task_id"], row["key"]) == (task_id, key)]
        whole = rows[0]["value"] if rows and rows[0]["map_index"] < 0 else [row["value"] for row in rows]
        if method == "map_is_dict":
            return isinstance(whole, dict)
        items = through_json(list(whole.items()) if isinstance(whole, dict) else whole)
        return len(items) if method == "map_length" else items[position]


@pytest.fixture
def engine(tmp_path, monkeypatch):
    engine = Engine(tmp_path)
    monkeypatch.setattr(host, "call", engine.call)
    monkeypatch.setattr("os.environ", {"PATH": "/usr/bin:/bin"})
    yield engine
    sys.modules.pop("case", None)
