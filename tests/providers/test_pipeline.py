"""A whole pipeline as people write them: pandas, a file in /tmp, Postgres and email."""

import subprocess

PIPELINE = """
    import os

    import pandas
    from airflow.providers.postgres.hooks.postgres import PostgresHook
    from airflow.sdk import DAG, task
    from airflow.utils.email import send_email

    with DAG("harbour_UNIQUE"):
        @task
        def total():
            catches = pandas.read_csv("include/catches.csv")
            catches.groupby("boat").sum().to_csv("/tmp/totals_UNIQUE.csv", header=False)

        # On AWS, this is another function, with another /tmp.
        @task(queue="large")
        def load():
            database = PostgresHook("harbour")
            database.run("create table totals_UNIQUE (boat text, kilos int)")
            database.copy_expert("copy totals_UNIQUE from stdin csv", "/tmp/totals_UNIQUE.csv")
            return database.get_first("select sum(kilos) from totals_UNIQUE")[0]

        @task
        def report(kilos):
            send_email("master@example.com", f"Landed {kilos} kg", "See the file", files=["/tmp/totals_UNIQUE.csv"])
            os.remove("/tmp/totals_UNIQUE.csv")

        loaded = load()
        total() >> loaded
        report(loaded)
"""


def test_pandas_a_file_postgres_and_email(home, postgres, inbox):
    settings = f"""
        AIRFLOW_CONN_HARBOUR={postgres}
        AIRFLOW__SMTP__SMTP_HOST=127.0.0.1
        AIRFLOW__SMTP__SMTP_PORT={inbox.port}
        AIRFLOW__SMTP__SMTP_STARTTLS=False
        AIRFLOW__SMTP__SMTP_MAIL_FROM=dags@example.com
    """
    home.deploy(
        {
            "dags/harbour.py": PIPELINE,
            "include/catches.csv": "boat,kilos\nTern,40\nSkua,15\nTern,2\n",
            "requirements.txt": "pandas\napache-airflow-providers-postgres\n",
            ".env": settings,
        }
    )
    home.api.trigger(home.id("harbour")).wait()
    query = f"select * from {home.id('totals')} order by boat"
    assert subprocess.check_output(["psql", "-Atc", query, postgres], text=True).split() == ["Skua|15", "Tern|42"]
    [attachment] = inbox.with_subject("Landed 57 kg").iter_attachments()
    assert b"Tern,42" in attachment.get_payload(decode=True)
