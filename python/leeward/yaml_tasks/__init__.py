"""Builds Airflow's objects for a YAML DAG, for those of its tasks and callbacks that need Python.

The file was parsed and checked in Rust. This reads the compiled definition, with what is under `yaml` in its details.
"""

from leeward.yaml_tasks.dag import build

__all__ = ["build"]
