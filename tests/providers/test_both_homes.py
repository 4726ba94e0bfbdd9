"""Providers, plugins, settings, mail and other Pythons, as a deployed project uses them."""

import json


def test_a_project_with_providers_and_plugins(home, postgres, web, inbox):
    web.replies = {"/ready": [(404, ""), (200, "yes")]}
    home.project.env["AIRFLOW_CONN_SHOP"] = json.dumps({"conn_type": "http", "host": web.url})
    home.run("connections", "add", home.id("warehouse"), "--conn-uri", postgres)
    home.deploy(
        {
            "requirements.txt": "uv\napache-airflow-providers-http==6.5.0\napache-airflow-providers-postgres==7.1.2",
            "airflow.cfg": f"[smtp]\nsmtp_host = 127.0.0.1\nsmtp_port = {inbox.port}\nsmtp_starttls = False",
            "plugins/numbers_plugin.py": """
                from airflow.plugins_manager import AirflowPlugin

                def double(number):
                    return 2 * number

                class Numbers(AirflowPlugin):
                    name = "numbers"
                    macros = [double]
            """,
            "dags/deployed.py": """
                import sys
                from airflow import DAG
                from airflow.decorators import task
                from airflow.operators.email import EmailOperator
                from airflow.operators.postgres_operator import PostgresOperator
                from airflow.sensors.http_sensor import HttpSensor

                with DAG("deployed_UNIQUE", schedule=None):
                    HttpSensor(task_id="ready", http_conn_id="shop", endpoint="ready", poke_interval=1, deferrable=True)
                    query = "select {{ macros.numbers.double(21) }}"
                    rows = PostgresOperator(task_id="query", postgres_conn_id="warehouse_UNIQUE", sql=query).output

                    @task.virtualenv(system_site_packages=False)
                    def alone(rows):
                        return rows

                    @task.virtualenv
                    def in_virtualenv(rows):
                        from airflow.hooks.base import BaseHook

                        return f"{BaseHook.get_connection('warehouse_UNIQUE').login} found {rows[0][0]}"

                    @task.external_python(python=sys.executable)
                    def in_external(text):
                        return text.upper()

                    subject = in_external(in_virtualenv(alone(rows)))
                    EmailOperator(task_id="mail", to="team@example.com", subject=subject, html_content="done")
            """,
        }
    )
    home.api.trigger(home.id("deployed")).wait()
    assert [mail["Subject"] for mail in inbox.mails] == ["TESTER FOUND 42"]
    assert len(web.requests) == 2
