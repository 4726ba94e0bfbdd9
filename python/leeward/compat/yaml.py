"""`airflow.utils.yaml` is PyYAML."""

from yaml import *  # noqa: F403
