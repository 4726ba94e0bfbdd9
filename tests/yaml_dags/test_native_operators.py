"""The operators that are written in Rust."""

import json
import socket
import ssl
import subprocess
import threading

import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from harness.servers import Inbox


def test_a_map_takes_a_field_of_a_result_or_its_source_says_why_not(home, web):
    web.replies |= {"/names": [(200, {"names": ["a", "b"]})]}
    dag = f"""
        fields_UNIQUE:
          tasks:
            good: {{operator: http, method: GET, url: "{web.url}/names"}}
            other: {{operator: http, method: GET, url: "{web.url}/names", retries: 1, retry_delay: 1s}}
            text: {{operator: bash, bash_command: "echo [1,2]"}}
            each: {{operator: bash, bash_command: "echo {{{{ item }}}}", expand: {{item: "good.output['names']"}}}}
            absent: {{operator: bash, bash_command: "true", expand: {{item: "other.output['nmes']"}}}}
            never: {{operator: bash, bash_command: "true", expand: {{item: text.output}}}}
            all: {{operator: bash, bash_command: "echo {{{{ outputs.each | join }}}}", dependencies: [each]}}
    """
    home.deploy({"dags/fields.yaml": dag})
    run = home.api.trigger(home.id("fields")).wait("failed")
    assert run.xcom("all") == "ab"
    assert "map over 'nmes' in its result, which is missing; did you mean 'names'?" in run.log("other")
    assert (run.xcom("other"), len(web.requests)) == ({"names": ["a", "b"]}, 2)
    assert "map over its result, which is no list or map" in run.log("text")


def test_a_teardown_does_not_hide_its_groups_failure_from_what_follows(home):
    dag = """
        torn_UNIQUE:
          task_groups: {g: {}}
          tasks:
            work: {operator: bash, bash_command: exit 1, task_group_name: g}
            clean: {operator: bash, bash_command: "true", is_teardown: true, dependencies: work, task_group_name: g}
            publish: {operator: bash, bash_command: "true", dependencies: g}
    """
    home.deploy({"dags/torn.yaml": dag})
    run = home.api.trigger(home.id("torn")).wait("failed")
    assert run.states() == {"g.work": "failed", "g.clean": "success", "publish": "upstream_failed"}
    assert home.api.get(f"dags/{home.id('torn')}/tasks/publish")["template_fields"] == ["bash_command", "env", "cwd"]


def test_execution_timeout_ends_a_wait_unless_it_is_rescheduled(home):
    dags = """
        timed_UNIQUE:
          default_args: {execution_timeout: 1s}
          tasks:
            long: {operator: wait, duration: 1h, retries: 1, retry_delay: 0}
            soft: {operator: callback, soft_fail: true}
            child: {operator: trigger_dag, trigger_dag_id: paused_UNIQUE, wait_for_completion: true}
            typo: {operator: external_task, external_dag_id: paused_UNIQUE, external_task_id: frist}
            rescheduled: {operator: wait, duration: 2s, mode: reschedule}
        paused_UNIQUE:
          is_paused_upon_creation: true
          tasks: {first: {operator: empty}}
    """
    home.deploy({"dags/timed.yaml": dags})
    run = home.api.trigger(home.id("timed"), logical_date="2024-03-01T00:00:00Z").wait("failed")
    failed = dict.fromkeys(("long", "child", "typo"), "failed")
    assert run.states() == failed | {"soft": "skipped", "rescheduled": "success"}
    assert run.instance("long")["try_number"] == 2
    assert "execution_timeout" in run.log("child")
    assert "has no 'frist'; did you mean 'first'?" in run.log("typo")


def test_a_callback_url_needs_an_index_only_for_a_mapped_task(project):
    tasks = {"one": {"operator": "callback"}, "each": {"operator": "callback", "expand": {"item": [1]}}}
    for name, call in {"bare": "'each'", "indexed": "'one', 0", "other": "'bare'"}.items():
        tasks[name] = {"operator": "bash", "bash_command": "{{ callback_url(" + call + ") }}"}
    project.write({"dags/a.yaml": json.dumps({"a": {"tasks": tasks}})})
    for name, words in {"bare": "the map index", "indexed": "no map index", "other": "is no `callback`"}.items():
        assert words in project.run("tasks", "render", "a", name, "2024-03-01", status=2).stderr


def test_dags_test_says_that_it_takes_no_callback(project):
    project.write({"dags/a.yaml": "a: {tasks: {b: {operator: callback, timeout: 1s}}}"})
    assert "only a server can take" in project.run("dags", "test", "a", status=1).stderr


def test_one_dag_starts_another_and_waits_on_it(home):
    dags = """
        parent_UNIQUE:
          tasks:
            start:
              operator: trigger_dag
              trigger_dag_id: child_UNIQUE
              logical_date: "{{ logical_date }}"
              conf: {sizes: "{{ [1, 2] }}"}
              wait_for_completion: true
            watch: {operator: external_task, external_dag_id: child_UNIQUE, external_task_id: pause}
            absent: {operator: external_task, external_dag_id: absent_UNIQUE, timeout: 1s, soft_fail: true}
        child_UNIQUE:
          is_paused_upon_creation: false
          tasks:
            pause: {operator: wait, duration: 1s}
            past: {operator: airflow.sensors.date_time.DateTimeSensor, target_time: "{{ ts }}"}
            pick: {operator: branch, follow: "{{ 'two' if dag_run.conf.sizes | length == 2 else 'other' }}"}
            two: {operator: empty, dependencies: [pick]}
            other: {operator: empty, dependencies: [pick]}
    """
    home.deploy({"dags/pair.yaml": dags})
    run = home.api.trigger(home.id("parent"), logical_date="2024-03-01T00:00:00Z").wait()
    assert run.states() == {"start": "success", "watch": "success", "absent": "skipped"}
    child = home.api.run(home.id("child"), run.xcom("start", "trigger_run_id"))
    assert (child.get()["state"], child.get()["conf"]) == ("success", {"sizes": [1, 2]})
    assert (child.states()["two"], child.states()["other"]) == ("success", "skipped")


def test_email_keeps_headers_as_text_and_tells_of_a_failure(project, inbox):
    dag = """
        mail:
          tasks:
            send:
              operator: email
              to: a@example.com; Bé <b@example.com>
              bcc: [c@example.com]
              subject: "Report {{ dag_run.conf.name }}"
              html_content: <b>{{ ds }}</b>
              files: [include/report.csv]
            broken: {operator: bash, bash_command: exit 3, email: d@example.com}
    """
    project.write({"dags/mail.yaml": dag, "include/report.csv": "a,b"})
    settings = {"HOST": "127.0.0.1", "PORT": inbox.port, "STARTTLS": "False"}
    project.env |= {f"AIRFLOW__SMTP__SMTP_{name}": value for name, value in settings.items()}
    conf = json.dumps({"name": "é\r\nBcc: e@example.com"})
    project.run("dags", "test", "mail", "2024-03-01", "--conf", conf, status=1)
    mail = inbox.with_subject("Report é Bcc: e@example.com")
    assert (mail.recipients, mail["Bcc"]) == (["a@example.com", "b@example.com", "c@example.com"], None)
    assert [(part.get_filename(), part.get_content()) for part in mail.iter_attachments()] == [("report.csv", b"a,b")]
    assert "exited with code 3" in inbox.with_subject("mail.broken failed").get_body().get_content()


def test_one_refused_recipient_costs_the_others_nothing(home, inbox):
    fields = {"conn_type": "smtp", "host": "127.0.0.1", "port": inbox.port}
    extra = json.dumps({"disable_tls": True, "disable_ssl": True})
    home.api.post("connections", {"connection_id": home.id("smtp"), "extra": extra, **fields})
    dag = """
        stale_UNIQUE:
          default_args: {conn_id: smtp_UNIQUE, subject: Hi, html_content: Hello}
          tasks:
            some: {operator: email, to: [a@example.com, gone@example.com], bcc: b@example.com}
            none: {operator: email, to: [gone@example.com, gone@example.org]}
    """
    home.deploy({"dags/stale.yaml": dag})
    run = home.api.trigger(home.id("stale")).wait("failed")
    assert run.states() == {"some": "success", "none": "failed"}
    assert [mail.recipients for mail in inbox.mails] == [["a@example.com"], ["b@example.com"]]
    assert "did not reach gone@example.com" in run.log("some")
    assert "Sent an email to a@example.com, b@example.com" in run.log("some")


@pytest.mark.filterwarnings("ignore:Session.login_data")
@pytest.mark.parametrize("starttls", [True, False])
def test_email_goes_over_tls_and_only_to_a_server_that_is_trusted(project, tmp_path, starttls):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    request += " -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    subprocess.run([*request.split(), "-out", certificate, "-keyout", key], check=True, capture_output=True)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(certificate, key)
    inbox, logins = Inbox(), []

    def sign_in(server, session, envelope, mechanism, login):
        logins.append(tuple(login))
        return AuthResult(success=True)

    # aiosmtpd counts only STARTTLS as TLS.
    tls = {"tls_context": context, "require_starttls": True} if starttls else {"ssl_context": context}
    options = {"authenticator": sign_in, "auth_require_tls": starttls, "server_hostname": "localhost"}
    server = Controller(inbox, hostname="127.0.0.1", port=inbox.port, **tls, **options)
    send = {"operator": "email", "to": "a@example.com", "subject": "Hi", "html_content": "Hello"}
    project.write({"dags/mail.yaml": json.dumps({"mail": {"tasks": {"send": send}}})})
    project.env["AIRFLOW_CONN_SMTP_DEFAULT"] = f"smtp://me:words@127.0.0.1:{inbox.port}?disable_ssl={starttls}"
    server.start()
    try:
        assert "certificate" in project.run("dags", "test", "mail", status=1).stderr
        assert logins == []
        project.run("dags", "test", "mail", env={"SSL_CERT_FILE": certificate})
    finally:
        server.stop()
    assert (inbox.with_subject("Hi").recipients, logins) == (["a@example.com"], [(b"me", b"words")])


@pytest.mark.aws
@pytest.mark.parametrize("home", ["local", "aws"], indirect=True)
def test_email_goes_through_ses(home, localstack):
    sender = f"{home.unique}@example.com"
    localstack.client("ses").verify_email_identity(EmailAddress=sender)
    home.project.env |= localstack.env
    dag = """
        ses_UNIQUE:
          default_args: {conn_id: aws_default, to: a@example.com, subject: Hi, html_content: Hello}
          tasks:
            verified: {operator: email, from_email: UNIQUE@example.com}
            unverified: {operator: email, from_email: UNIQUE@example.org}
    """
    home.deploy({"dags/ses.yaml": dag})
    run = home.api.trigger(home.id("ses")).wait("failed")
    assert run.states() == {"verified": "success", "unverified": "failed"}
    assert "MessageRejected" in run.log("unverified")


def test_a_function_is_not_invoked_again_when_the_reply_is_lost(project):
    project.write({"dags/once.yaml": "once: {tasks: {call: {operator: lambda, function_name: f}}}"})
    requests = []

    def hang_up(listener):
        while True:
            with listener.accept()[0] as connection:
                if not (request := connection.recv(65536)):
                    return
                requests.append(request)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = threading.Thread(target=hang_up, args=(listener,), daemon=True)
        server.start()
        endpoint = f"http://127.0.0.1:{listener.getsockname()[1]}"
        ended = project.run("dags", "test", "once", status=1, env={"AWS_ENDPOINT_URL": endpoint})
        socket.create_connection(listener.getsockname()).close()
        server.join()
    assert [request.split()[1] for request in requests] == [b"/2015-03-31/functions/f/invocations"]
    assert "may have run" in ended.stderr


def test_text_is_sent_as_json_only_if_it_is_json(project, web):
    web.replies["/2015-03-31/functions/f/invocations"] = [(200, "\udcff")]
    dag = """
        texts:
          default_args: {function_name: f, qualifier: $LATEST}
          tasks:
            line: {operator: lambda, payload: "{{ dag_run.conf.line }}"}
            filter: {operator: lambda, payload: "{{ dag_run.conf | tojson }}"}
            by_hand: {operator: lambda, payload: '{"line": {{ dag_run.conf.line }} }'}
    """
    project.write({"dags/a.yaml": dag})
    conf = {"line": "[INFO] done"}
    log = project.run(
        "dags", "test", "texts", "-c", json.dumps(conf), status=1, env={"AWS_ENDPOINT_URL": web.url}
    ).stderr
    assert sorted((json.loads(each.body) for each in web.requests), key=str) == ["[INFO] done", conf]
    assert "payload is not valid JSON" in log and "reply is not UTF-8" in log and "$LATEST" not in log


def test_a_token_or_a_secret_that_is_passed_on_stays_masked(home):
    dags = """
        giver_UNIQUE:
          tasks:
            give: {operator: bash, bash_command: "echo {{ callback_url('end') }}"}
            use: {operator: bash, dependencies: give, bash_command: "echo {{ outputs.give }}"}
            start:
              operator: trigger_dag
              dependencies: give
              trigger_dag_id: taker_UNIQUE
              conf: {reply_to: "{{ outputs.give }}", password: open-sesame}
              wait_for_completion: true
            end: {operator: callback, dependencies: start}
        taker_UNIQUE:
          is_paused_upon_creation: false
          tasks:
            use: {operator: bash, bash_command: "echo {{ dag_run.conf.reply_to }} {{ dag_run.conf.password }}; false"}
    """
    home.deploy({"dags/pair.yaml": dags})
    run = home.api.trigger(home.id("giver")).wait("failed")
    child = home.api.run(home.id("taker"), run.xcom("start", "trigger_run_id"))
    assert "the run that it waited for failed" in run.log("start")
    assert "/signals/***" in run.log("use") and "/signals/*** ***" in child.log("use")
    shown = run.log("use") + child.log("use") + json.dumps(run.instances() + child.instances())
    assert run.xcom("give")[-64:] not in shown and "open-sesame" not in shown
