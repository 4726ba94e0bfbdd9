"""The module in which dag-factory defines its loaders."""

from dagfactory import DagFactory, load_yaml_dags

__all__ = ["DagFactory", "load_yaml_dags"]
