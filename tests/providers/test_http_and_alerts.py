"""The HTTP, SMTP, Slack and PagerDuty providers, against servers on loopback."""

import json


def test_http_operators_sensors_and_deferral(project, run_dag, providers, web):
    project.env["AIRFLOW_CONN_HTTP_DEFAULT"] = json.dumps(
        {"conn_type": "http", "host": web.url, "extra": {"X-Api-Key": "key-s3cret"}}
    )
    web.replies = {
        "/orders/2024-03-01": [(200, {"total": 3})],
        "/ready": [(404, ""), (200, "yes")],
        "/later": [(404, ""), (404, ""), (200, "yes")],
        "/deferred": [(200, "from the trigger")],
    }
    ended = run_dag(
        """
        from airflow.providers.http.operators.http import HttpOperator, SimpleHttpOperator
        from airflow.providers.http.sensors.http import HttpSensor

        SimpleHttpOperator(
            task_id="get", method="GET", endpoint="orders/{{ ds }}", response_filter=lambda reply: reply.json()
        )
        HttpSensor(task_id="poke", endpoint="ready", poke_interval=0.1, mode="reschedule")
        HttpSensor(task_id="deferred_sensor", endpoint="later", poke_interval=0.1, deferrable=True)
        HttpOperator(task_id="deferred", method="GET", endpoint="deferred", deferrable=True)
        """
    )
    assert set(ended.states.values()) == {"success"}
    assert ended.values["get"] == {"total": 3}
    assert ended.values["deferred"] == "from the trigger"
    paths = [request.path.partition("?")[0] for request in web.requests]
    assert (paths.count("/ready"), paths.count("/later"), paths.count("/deferred")) == (2, 3, 1)
    assert {request.headers["X-Api-Key"] for request in web.requests} == {"key-s3cret"}


def test_smtp_operator_and_notifier(project, run_dag, providers, inbox):
    extra = {"disable_tls": True, "disable_ssl": True, "from_email": "dags@example.com"}
    project.env["AIRFLOW_CONN_SMTP_DEFAULT"] = json.dumps(
        {"conn_type": "smtp", "host": "127.0.0.1", "port": inbox.port, "extra": extra}
    )
    ended = run_dag(
        """
        from airflow.providers.smtp.notifications.smtp import SmtpNotifier
        from airflow.providers.smtp.operators.smtp import EmailOperator

        EmailOperator(
            task_id="report",
            to="team@example.com",
            subject="Report of {{ ds }}",
            html_content="<b>done</b>",
            on_success_callback=SmtpNotifier(
                to="on-call@example.com",
                from_email="dags@example.com",
                subject="{{ dag.dag_id }}",
                html_content="{{ ti.task_id }}",
            ),
        )
        """
    )
    assert len(inbox.mails) == 2, ended.log
    assert inbox.with_subject("Report of 2024-03-01").recipients == ["team@example.com"]
    notice = inbox.with_subject("tested")
    assert notice.recipients == ["on-call@example.com"]
    assert "report" in notice.get_body().get_content()


def test_slack_operators_and_notifier(project, run_dag, providers, web):
    web.replies = {"/api/chat.postMessage": [(200, {"ok": True})], "/hooks/T0/s3cret": [(200, "ok")]}
    connections = {
        "SLACK_API_DEFAULT": {
            "conn_type": "slack",
            "password": "xoxb-s3cret",
            "extra": {"base_url": f"{web.url}/api/"},
        },
        "WEBHOOK": {"conn_type": "slackwebhook", "password": f"{web.url}/hooks/T0/s3cret"},
        "OLD_WEBHOOK": {"conn_type": "http", "host": f"{web.url}/hooks", "password": "/T0/s3cret"},
    }
    project.env |= {f"AIRFLOW_CONN_{name}": json.dumps(fields) for name, fields in connections.items()}
    ended = run_dag(
        """
        from airflow.contrib.operators.slack_webhook_operator import SlackWebhookOperator as OldWebhookOperator
        from airflow.operators.bash import BashOperator
        from airflow.operators.slack_operator import SlackAPIPostOperator
        from airflow.providers.slack.notifications.slack import send_slack_notification
        from airflow.providers.slack.operators.slack_webhook import SlackWebhookOperator

        alert = send_slack_notification(text="{{ ti.task_id }} failed", channel="#on-call")
        BashOperator(task_id="broken", bash_command="exit 1", on_failure_callback=alert)
        SlackAPIPostOperator(task_id="post", channel="#data", text="post {{ ds }}")
        SlackWebhookOperator(task_id="hook", slack_webhook_conn_id="webhook", message="hook {{ ds }}")
        OldWebhookOperator(task_id="old_hook", http_conn_id="old_webhook", message="old {{ ds }}")
        """,
        status=1,
    )
    assert sorted((request.path, json.loads(request.body)["text"]) for request in web.requests) == [
        ("/api/chat.postMessage", "broken failed"),
        ("/api/chat.postMessage", "post 2024-03-01"),
        ("/hooks/T0/s3cret", "hook 2024-03-01"),
        ("/hooks/T0/s3cret", "old 2024-03-01"),
    ]
    assert "s3cret" not in ended.log


def test_pagerduty_notifier_of_a_dag(project, run_dag, providers, web):
    web.replies = {"/v2/enqueue": [(202, {"status": "success", "dedup_key": "one"})]}
    project.env["AIRFLOW_CONN_PAGERDUTY_EVENTS_DEFAULT"] = "pagerduty-events://:routing-key@"
    run_dag(
        f"""
        import pagerduty
        from airflow.operators.bash import BashOperator
        from airflow.providers.pagerduty.notifications.pagerduty import PagerdutyNotifier

        # The provider has no setting for the server's address.
        pagerduty.EventsApiV2Client.url = property(lambda client: "{web.url}", lambda client, url: None)
        assert pagerduty.EventsApiV2Client("key").normalize_url("/v2/enqueue") == "{web.url}/v2/enqueue"
        notifier = PagerdutyNotifier(summary="{{{{ dag.dag_id }}}} failed", severity="critical", source="tests")
        BashOperator(task_id="broken", bash_command="exit 1").dag.on_failure_callback = notifier
        """,
        status=1,
    )
    [event] = [json.loads(request.body) for request in web.requests]
    assert (event["routing_key"], event["payload"]["summary"]) == ("routing-key", "tested failed")
