"""Whose weights add up to a task's priority."""

from airflow.utils.state import Word


class WeightRule(Word):
    DOWNSTREAM = "downstream"
    UPSTREAM = "upstream"
    ABSOLUTE = "absolute"
