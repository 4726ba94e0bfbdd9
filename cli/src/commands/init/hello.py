"""Greets some names each day, and counts the greetings."""

from datetime import datetime

from airflow.sdk import DAG, task

with DAG("hello", schedule="@daily", start_date=datetime(2025, 1, 1), catchup=False, doc_md=__doc__):

    @task
    def names() -> list[str]:
        return ["world", "moon"]

    @task
    def greet(name: str) -> str:
        print(f"Hello, {name}")
        return name

    @task
    def count(greeted: list[str]) -> int:
        return len(greeted)

    count(greet.expand(name=names()))
