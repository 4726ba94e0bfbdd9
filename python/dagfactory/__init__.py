"""Lets a project keep its dag-factory loader. Leeward reads the YAML files itself, so the loader adds no DAG."""

from __future__ import annotations

import os
from typing import Any

from leeward import host


def _check_is_read(path: Any) -> None:
    folder = os.path.realpath(host.settings["dags_folder"])
    place = os.path.realpath(path)
    if os.path.exists(place) and os.path.commonpath([folder, place]) != folder:
        raise ValueError(f"Leeward reads YAML DAGs only from the DAGs' folder. Move {path} there")


def load_yaml_dags(
    globals_dict: Any = None,
    dags_folder: Any = None,
    config_filepath: Any = None,
    defaults_config_path: Any = None,
    config_dict: Any = None,
    defaults_config_dict: Any = None,
    **options: Any,
) -> None:
    """Refuses whatever would have made or changed a DAG that Leeward does not find by itself."""
    if config_dict:
        raise ValueError("Leeward cannot make DAGs from a dict. Write it to a YAML file in the DAGs' folder")
    if defaults_config_dict or options.get("default_args_config_dict"):
        raise ValueError("Leeward does not take defaults from a dict. Put them in the DAGs' folder, as defaults.yml")
    for path in filter(None, (dags_folder, config_filepath, defaults_config_path)):
        _check_is_read(path)


class DagFactory:
    """The loader of dag-factory before 1.0."""

    def __init__(self, config_filepath: Any = None, config: Any = None, **options: Any) -> None:
        load_yaml_dags(config_filepath=config_filepath, config_dict=config, **options)

    def clean_dags(self, globals: Any) -> None:
        pass

    def generate_dags(self, globals: Any) -> None:
        pass
