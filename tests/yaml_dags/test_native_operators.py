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


def test_bash_maps_skips_fails_and_renders_a_value_once(home):
    dag = """
        shell_UNIQUE:
          tasks:
            odd: {operator: bash, bash_command: "echo one; echo '{''{ ds }}  '"}
            copied: {operator: bash, dependencies: [odd], bash_command: "echo '{{ ti.xcom_pull('odd') }}'"}
            script: {operator: bash, bash_command: scripts/greet.sh, params: {name: Ann}}
            pairs:
              operator: bash
              expand: {bash_command: [echo a$N, "echo {{ 'b' }}$N"], env: [{N: 1}, {N: 2}]}
            joined: {operator: bash, dependencies: [pairs], bash_command: "echo {{ outputs.pairs | join('-') }}"}
            skips: {operator: bash, bash_command: exit 99}
            fails: {operator: bash, bash_command: exit 99, skip_on_exit_code: null}
            slow: {operator: bash, bash_command: sleep 600, execution_timeout: 200ms}
            early: {operator: bash, bash_command: "echo {{ outputs.odd }}"}
            undefined: {operator: bash, bash_command: "echo {{ run_idd }}"}
            after-skip:
              {operator: bash, dependencies: skips, trigger_rule: all_done, bash_command: "{{ outputs.skips.a }}"}
            hyphen: {operator: bash, bash_command: "echo {{ outputs.after-skip }}"}
    """
    home.deploy({"dags/shell.yaml": dag, "dags/scripts/greet.sh": b"echo hi {{ params.name }}\r\n"})
    run = home.api.trigger(home.id("shell")).wait("failed")
    assert [run.xcom(task) for task in ("copied", "script", "joined")] == ["{{ ds }}", "hi Ann", "a1-a2-b1-b2"]
    assert [run.states()[task] for task in ("skips", "fails", "slow")] == ["skipped", "failed", "failed"]
    assert "did you mean 'run_id'?" in run.log("undefined")
    assert "add it to this task's dependencies" in run.log("early")
    assert "'skips' was skipped, failed or gave no result" in run.log("after-skip")
    assert "outputs['after-skip']" in run.log("hyphen")
    assert "timed out" in run.log("slow") and "stopped" not in run.log("slow")


def test_a_command_that_needs_no_shell_meets_what_it_would_under_bash(home):
    given = {"PATH": "/usr/bin:/bin", "OLDPWD": "/usr", "SHLVL": "3", "NOT.A.NAME": "a b"}
    commands = {"env": "env -0", "missing": "no-such-program a", "false": "false", "path": "printenv PWD"}
    tasks = {
        f"{name}_{way}": {"operator": "bash", "bash_command": command + ending, "cwd": "dags", "env": given}
        for name, command in commands.items()
        for way, ending in {"direct": "", "shell": " # A comment needs the shell."}.items()
    }
    home.deploy({"dags/simple.yaml": json.dumps({"simple_UNIQUE": {"tasks": tasks}})})
    run = home.api.trigger(home.id("simple")).wait("failed")
    direct, shell = (set(run.xcom(f"env_{way}").split("\0")) for way in ("direct", "shell"))
    differing = {line.partition("=")[0] for line in direct ^ shell}
    # On Lambda the two may have different workers.
    assert differing - {"LEEWARD_STARTED_BY"} == {"AIRFLOW_CTX_TASK_ID"}
    assert run.xcom("path_direct") == run.xcom("path_shell")
    assert "no-such-program: command not found" in run.log("missing_direct")
    assert "exited with code 1" in run.log("false_direct")


def test_a_command_has_a_private_folder_that_goes_with_it(home):
    tasks = {
        "mode": {"operator": "bash", "bash_command": "stat -c %a ."},
        "writes": {"operator": "bash", "bash_command": "touch file; pwd"},
        "looks": {"operator": "bash", "bash_command": "test ! -e {{ outputs.writes }}", "dependencies": ["writes"]},
    }
    home.deploy({"dags/private.yaml": json.dumps({"private_UNIQUE": {"tasks": tasks}})})
    assert home.api.trigger(home.id("private")).wait().xcom("mode") == "700"


def test_no_folder_serves_two_commands_and_none_outlives_the_program(project, tmp_path):
    temporary, used = tmp_path / "temporary", tmp_path / "used"
    temporary.mkdir()
    commands = [f"pwd >> {used}"] * 3 + ["sleep 0.01; rm -rf ../leeward-command-*"] + [f"pwd -P >> {used}"] * 3
    tasks = {
        f"t{n}": {"operator": "bash", "bash_command": command, "dependencies": [f"t{n - 1}"] if n else []}
        for n, command in enumerate(commands)
    }
    project.write({"dags/a.yaml": json.dumps({"a": {"tasks": tasks}})})
    project.run("dags", "test", "a", env={"TMPDIR": temporary})
    assert len(set(used.read_text().split())) == 6
    assert list(temporary.iterdir()) == []


def test_http_sends_what_it_is_given_and_keeps_json_as_json(home, web):
    web.replies |= {"/ids": [(200, {"ids": [1, 2]})], "/one": [(200, "ok")], "/broken": [(500, "the reason")]}
    connection = {"conn_type": "http", "host": web.url, "login": "a", "password": "b-secret", "extra": '{"X-A": "1"}'}
    home.api.post("connections", {"connection_id": home.id("web"), **connection})
    dag = """
        calls_UNIQUE:
          default_args: {http_conn_id: web_UNIQUE}
          tasks:
            ids: {operator: http, method: GET, endpoint: ids, data: {q: a&b}, multiple_outputs: true}
            each: {operator: http, endpoint: one, expand: {item: "ids.output['ids']"}, json: {id: "{{ item }}"}}
            as_airflow: {operator: airflow.providers.http.operators.http.HttpOperator, endpoint: ids, data: {a: b}}
            broken: {operator: http, endpoint: broken}
            unchecked: {operator: http, endpoint: one, check: "response.text == 'no'"}
            injected: {operator: http, endpoint: never, headers: {X-B: "{{ dag_run.conf.header }}"}}
            bare: {operator: http, url: "localhost:1/a"}
            patient: {operator: http_sensor, endpoint: absent, poke_interval: 1m, timeout: 1s, soft_fail: true}
    """
    home.deploy({"dags/calls.yaml": dag})
    run = home.api.trigger(home.id("calls"), conf={"header": "a\r\nX-C: b"}).wait("failed")
    states = run.states()
    assert [states[task] for task in ("broken", "unchecked", "injected", "patient")] == ["failed"] * 3 + ["skipped"]
    assert (run.xcom("ids"), run.xcom("as_airflow")) == ({"ids": [1, 2]}, '{"ids": [1, 2]}')
    assert "the reason" in run.log("broken")
    assert "must begin with http:// or https://" in run.log("bare")
    sent = {(each.method, each.path, each.body) for each in web.requests}
    assert {("GET", "/ids?q=a%26b", ""), ("POST", "/ids", "a=b"), ("POST", "/one", '{"id": 2}')} <= sent
    assert all(each.headers["x-a"] == "1" and each.headers["authorization"] for each in web.requests)
    assert "/never" not in {each.path for each in web.requests}


def test_a_map_takes_a_field_of_a_result_or_its_source_says_why_not(home, web):
    web.replies |= {"/names": [(200, {"names": ["a", "b"]})]}
    dag = f"""
        fields_UNIQUE:
          tasks:
            good: {{operator: http, method: GET, url: "{web.url}/names"}}
            other: {{operator: http, method: GET, url: "{web.url}/names"}}
            text: {{operator: bash, bash_command: "echo [1,2]"}}
            each: {{operator: bash, bash_command: "echo {{{{ item }}}}", expand: {{item: "good.output['names']"}}}}
            absent: {{operator: bash, bash_command: "true", expand: {{item: "other.output['ids']"}}}}
            never: {{operator: bash, bash_command: "true", expand: {{item: text.output}}}}
            all: {{operator: bash, bash_command: "echo {{{{ outputs.each | join }}}}", dependencies: [each]}}
    """
    home.deploy({"dags/fields.yaml": dag})
    run = home.api.trigger(home.id("fields")).wait("failed")
    assert run.xcom("all") == "ab"
    assert "map over 'ids' in its result, which is missing" in run.log("other")
    assert "map over its result, which is no list or map" in run.log("text")


def test_check_warns_of_what_loads_but_cannot_be_meant(project):
    typo = "a:\n  tasks:\n    one: {operator: empty}\n    two: {operator: bash, bash_command: '{{ outputs.oen }}'}"
    project.write({"dags/typo.yaml": typo, "dags/flat.yaml": "schedule: 1h\ntasks: {one: {operator: empty}}"})
    flat, typo = project.json("check")["problems"]
    assert (flat["file"], flat["line"], flat["severity"]) == ("dags/flat.yaml", 2, "warning")
    assert (typo["file"], typo["line"], typo["severity"]) == ("dags/typo.yaml", 4, "warning")
    assert "under a DAG's id" in flat["message"] and "did you mean 'one'?" in typo["message"]

    project.write({"dags/factory.py": "# An Airflow DAG may be made from flat.yaml."})
    assert project.json("check")["problems"] == [typo]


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
        project.run("dags", "test", "once", status=1, env={"AWS_ENDPOINT_URL": endpoint})
        socket.create_connection(listener.getsockname()).close()
        server.join()
    assert [request.split()[1] for request in requests] == [b"/2015-03-31/functions/f/invocations"]
