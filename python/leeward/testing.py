"""`dag.test()` and `dag.cli()`, which hand over to the `leeward` command."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
from datetime import datetime
from pathlib import Path
from typing import Any

from airflow.exceptions import AirflowException
from airflow.sdk.definitions._internal.contextmanager import DagContext
from leeward.control import stamp
from leeward.turn.dag_run import DagRun
from leeward.unsupported import Unsupported


class FinishedRun(DagRun):
    """A run that has ended, and of which no history was kept."""

    def __init__(self, dag: Any, result: dict[str, Any], logical_date: str, conf: Any) -> None:
        info = {"dag_id": dag.dag_id, "run_id": result["run_id"], "logical_date": logical_date, "conf": conf}
        super().__init__(info, dag, state=result["state"])
        self._tasks = result["tasks"]

    def _instances(self) -> list[dict[str, Any]]:
        return [{"max_tries": self.dag.get_task(task["task_id"]).retries, **task} for task in self._tasks]

    def get_task_instances(self, state: Any = None, session: Any = None) -> list[Any]:
        instances = super().get_task_instances(state)
        for ti in instances:
            ti.xcoms = self._results()
        return instances

    def _results(self) -> Any:
        from leeward.turn.xcoms import XComs

        tasks = [task for task in self._tasks if task["return_value"] is not None]

        class Results(XComs):
            def rows(self, task_id: str | None, key: str | None, map_index: int | None, scope: Any) -> list[Any]:
                if key != "return_value":
                    raise Unsupported("reading other XComs than results after dag.test()", "Return the value.")
                wanted = (task for task in tasks if task_id in (None, task["task_id"]))
                return [
                    {**task, "value": task["return_value"]} for task in wanted if map_index in (None, task["map_index"])
                ]

        return Results(self.dag, {"run": self._info}, None, -1)


def _command(dag: Any) -> list[str]:
    beside_python = str(Path(sys.executable).parent)
    program = os.environ.get("LEEWARD") or shutil.which("leeward", path=beside_python) or shutil.which("leeward")
    if program is None:
        raise AirflowException("The `leeward` command is not on PATH. Install it, or set LEEWARD to its path.")
    folders = Path(dag.fileloc).resolve().parents
    root = next((folder for folder in folders if (folder / "leeward.toml").is_file()), None)
    root = root or next((folder.parent for folder in folders if folder.name == "dags"), Path.cwd())
    return [program, "-C", str(root)]


def test_dag(dag: Any, logical_date: datetime | None, conf: Any, options: dict[str, Any]) -> FinishedRun | None:
    if DagContext.file is not None:
        # The command loads this same file, and would then be started again without end.
        raise AirflowException(
            'dag.test() was called while the file was loading. Put it under `if __name__ == "__main__":`.'
        )
    unsupported = [name for name, value in options.items() if value and name not in ("use_executor", "session")]
    if unsupported:
        raise Unsupported(f"dag.test({unsupported[0]}=...)", "Use AIRFLOW_CONN_* and AIRFLOW_VAR_* for what it needs.")
    date = stamp(logical_date or datetime.now().astimezone())
    arguments = ["dags", "test", dag.dag_id, date, "--conf", json.dumps(conf or {}), "-o", "json"]
    done = subprocess.run([*_command(dag), *arguments], stdout=subprocess.PIPE, text=True, check=False)
    if not done.stdout.strip():
        raise AirflowException(f"`leeward dags test` could not run {dag.dag_id!r}; its message is above")
    return FinishedRun(dag, json.loads(done.stdout), date, conf)


def run_command_line(dag: Any) -> None:
    """Airflow's commands take the DAG's id after their first two words."""
    words = sys.argv[1:]
    sys.exit(subprocess.call([*_command(dag), *words[:2], dag.dag_id, *words[2:]]))
