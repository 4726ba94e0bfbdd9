"""Lets a project keep its dag-factory loader. Leeward reads the YAML files itself, so the loader adds no DAG."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from leeward import airflowignore, host

_YAML = (".yml", ".yaml")
_HAS_TASKS = re.compile(rb"^\s+tasks:", re.MULTILINE)


def _dags_folder() -> Path:
    return Path(host.settings["dags_folder"]).resolve()


def _check_is_inside(path: Path) -> None:
    if path.exists() and not path.is_relative_to(_dags_folder()):
        raise ValueError(f"Leeward reads YAML DAGs only from the DAGs' folder. Move {path} there")


def _check_is_read(path: Path) -> None:
    if not path.name.endswith(_YAML):
        raise ValueError(f"Leeward reads only files that end in .yml or .yaml. Rename {path}")
    if path not in map(Path.resolve, airflowignore.files(_dags_folder())):
        raise ValueError(f"Leeward does not read what .airflowignore lists. Take {path} out of it")


def _check_suffixes(folder: Path, suffixes: tuple[str, ...]) -> None:
    for path in airflowignore.files(folder):
        is_wanted, is_read = path.name.endswith(suffixes), path.name.endswith(_YAML)
        if is_wanted and not is_read:
            _check_is_read(path)
        if is_read and not is_wanted and path.stem != "defaults" and _HAS_TASKS.search(path.read_bytes()):
            raise ValueError(f"Leeward reads every YAML file, whatever `suffix` says. List {path} in .airflowignore")


def _check_defaults(folder: Path, loaded: Path) -> None:
    if not loaded.is_relative_to(folder) and any(folder.glob("defaults.y*ml")):
        raise ValueError(f"Leeward finds a defaults.yml only in or above a DAG's folder. Move it from {folder}")


def load_yaml_dags(
    globals_dict: Any = None,
    dags_folder: Any = None,
    config_filepath: Any = None,
    defaults_config_path: Any = None,
    config_dict: Any = None,
    defaults_config_dict: Any = None,
    suffix: Any = None,
    **options: Any,
) -> None:
    """Refuses whatever would have made or changed a DAG that Leeward does not find by itself."""
    if config_dict:
        raise ValueError("Leeward cannot make DAGs from a dict. Write it to a YAML file in the DAGs' folder")
    if defaults_config_dict or options.get("default_args_config_dict"):
        raise ValueError("Leeward does not take defaults from a dict. Put them in the DAGs' folder, as defaults.yml")
    loaded = Path(config_filepath or dags_folder or _dags_folder()).resolve()
    _check_is_inside(loaded)
    if loaded.is_file():
        _check_is_read(loaded)
    elif suffix:
        _check_suffixes(loaded, tuple([suffix] if isinstance(suffix, str) else suffix))
    if defaults := defaults_config_path or options.get("default_args_config_path"):
        _check_is_inside(Path(defaults).resolve())
        _check_defaults(Path(defaults).resolve(), loaded)


class DagFactory:
    """The loader of dag-factory before 1.0."""

    def __init__(self, config_filepath: Any = None, config: Any = None, **options: Any) -> None:
        load_yaml_dags(config_filepath=config_filepath, config_dict=config, **options)

    def clean_dags(self, globals: Any) -> None:
        pass

    def generate_dags(self, globals: Any) -> None:
        pass
