from leeward.compat import submodule_getter

# Old DAG files write `airflow.utils.dates.days_ago(1)` after a bare `import airflow`.
__getattr__ = submodule_getter(__name__)
