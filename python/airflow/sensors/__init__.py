"""Airflow 2's sensors. Most of the modules are supplied by `leeward.compat`."""

from leeward.compat import submodule_getter

__getattr__ = submodule_getter(__name__)
