"""The emails of `email_on_failure`, `email_on_retry` and missed SLAs."""

from __future__ import annotations

from html import escape
from typing import Any

from airflow.sdk.bases.operator import as_list
from airflow.utils.email import send_email
from leeward import defaults, host
from leeward.turn import jinja

_SUBJECT = "Airflow alert: {{ ti }}"
_BODY = """Try {{ try_number }} of {{ max_tries + 1 }} of {{ ti.dag_id | e }}.{{ ti.task_id | e }} failed.<br>
Run: {{ ti.run_id | e }}<br>
Error:<br>{{ exception_html }}<br>
<a href="{{ ti.log_url | e }}">Log</a>"""


def task_alert(context: Any) -> None:
    ti = context["ti"]
    # An error often quotes the URL or the password that caused it.
    error = host.call("masked", text=str(context.get("exception", "")))
    context = context.copy()
    context.update(
        exception=error,
        exception_html=escape(error).replace("\n", "<br>"),
        try_number=ti.try_number,
        max_tries=ti.max_tries,
    )
    environment = jinja.environment_for(ti.task.dag, native=False)
    subject = jinja.render(environment, _template("subject_template", _SUBJECT), context)
    body = jinja.render(environment, _template("html_content_template", _BODY), context)
    send_email(ti.task.render_template(ti.task.email, context), " ".join(subject.split()), body)


def _template(setting: str, otherwise: str) -> str:
    path = defaults.text("email", setting)
    if path is None:
        return otherwise
    with open(path, encoding="utf-8-sig") as file:
        return file.read()


def sla_alert(run: Any, late: list[Any]) -> None:
    addresses = sorted({address for task in late for address in as_list(task.email)})
    if addresses:
        names = "<br>".join(escape(task.task_id) for task in late)
        body = f"These tasks of the run {escape(run.run_id)} missed their SLA:<br>{names}"
        send_email(addresses, f"SLA missed in {run.dag_id}", body)
