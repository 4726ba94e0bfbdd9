"""The operators, sensors, triggers and hooks that need no outside system."""

# The release of Airflow's standard provider whose interface this follows.
__version__ = "1.23.0"
