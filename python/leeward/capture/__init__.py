"""Finds the DAGs that a file makes, and compiles them to the engine's model."""

from __future__ import annotations

from types import ModuleType

from airflow.sdk.definitions._internal.contextmanager import DagContext, TaskGroupContext
from airflow.sdk.definitions._internal.setup_teardown import SetupTeardownContext
from airflow.sdk.definitions.dag import DAG
from leeward import flavor
from leeward.capture.dag import compile_dag
from leeward.capture.errors import DefinitionError
from leeward.capture.policies import apply_policies

__all__ = ["DefinitionError", "begin", "collect", "compile_dag", "end"]


def begin(path: str) -> None:
    """Call before executing the file, with the name that its code was compiled under."""
    end()
    DagContext.file = str(path)
    flavor.watch()


def end() -> None:
    """Forgets the file, and any `with` block that an error left open."""
    flavor.stop_watching()
    DagContext.file = None
    DagContext.registered.clear()
    for blocks in (DagContext.open, TaskGroupContext.open, SetupTeardownContext.open):
        blocks.clear()


def collect(module: ModuleType) -> list[DAG]:
    """The DAGs in the module's globals, and those that had a `with` block."""
    found = {id(value): value for value in vars(module).values() if issubclass(type(value), DAG)}
    dags = list({**DagContext.registered, **found}.values())
    end()
    for dag in dags:
        # A template field can be given a task's result after its operator was made.
        for task in dag.tasks:
            task.set_xcomargs_dependencies()
    return apply_policies(dags)
