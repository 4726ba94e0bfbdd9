"""The native HTTP operator and its sensor."""

import json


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


def test_a_connections_login_goes_only_to_its_own_server(home, web):
    web.replies |= {f"/{name}": [(200, "ok")] for name in ("hook", "own", "named", "given")}
    other = web.url.replace("127.0.0.1", "localhost")
    connection = {"conn_type": "http", "host": web.url, "login": "a", "password": "b-secret", "extra": '{"X-A": "1"}'}
    home.api.post("connections", {"connection_id": home.id("web"), **connection})
    tasks = {
        "hook": {"url": f"{other}/hook"},
        "own": {"url": f"{web.url}/own", "http_conn_id": "web_UNIQUE"},
        "named": {"url": f"{other}/named", "http_conn_id": "web_UNIQUE"},
        "given": {"expand_kwargs": [{"url": f"{other}/given"}]},
    }
    tasks = {name: {"operator": "http", **task} for name, task in tasks.items()}
    dag = {"default_args": {"http_conn_id": "web_UNIQUE"}, "tasks": tasks}
    home.deploy({"dags/logins.yaml": json.dumps({"logins_UNIQUE": dag})})
    run = home.api.trigger(home.id("logins")).wait("failed")
    sent = {each.path: sorted({"authorization", "x-a"} & set(each.headers)) for each in web.requests}
    assert sent == {"/hook": [], "/own": ["authorization", "x-a"]}
    assert "is not the server of the Connection" in run.log("named")


def test_a_packed_response_is_unpacked_or_refused(home, web):
    names = ("gzip", "deflate", "br")
    web.replies |= {f"/{name}": [(200, {"é": 1})] for name in names}
    web.packings |= {f"/{name}": name for name in names}
    tasks = {name: {"operator": "http", "url": f"{web.url}/{name}"} for name in names}
    home.deploy({"dags/packed.yaml": json.dumps({"packed_UNIQUE": {"tasks": tasks}})})
    run = home.api.trigger(home.id("packed")).wait("failed")
    assert run.xcom("gzip") == run.xcom("deflate") == {"é": 1}
    assert "packed as 'br'" in run.log("br")


def test_the_environment_fills_in_arguments_and_items_and_a_gap_is_logged(project, web):
    dag = """
        a:
          tasks:
            each:
              operator: http
              url: "{{ item }}"
              expand: {item: [$WEB/one]}
              headers: {X-A: $ABSENT $5, X-B: "{{ '$' }}WEB"}
              check: response.status_code == 404
    """
    project.write({"dags/a.yaml": dag})
    log = project.run("dags", "test", "a", status=1, env={"WEB": web.url}).stderr
    [sent] = web.requests
    assert (sent.path, sent.headers["x-a"], sent.headers["x-b"]) == ("/one", "$ABSENT $5", "$WEB")
    assert "$ABSENT is not set" in log and "$5 is not set" not in log
    assert "check_response: false" in log


def test_a_redirect_takes_secret_headers_to_no_other_server(home, web):
    other = web.url.replace("127.0.0.1", "localhost")
    web.replies |= {"/v1/start": [(307, "near")], "/v1/near": [(302, f"{other}/far")], "/far": [(200, "ok")]}
    web.replies |= {"/v1/loop": [(301, "loop")], "/v1/stay": [(302, "never")]}
    connection = {"conn_type": "http", "host": "http://127.0.0.1/v1", "port": web.server_port, "extra": '{"X-A": "1"}'}
    home.api.post("connections", {"connection_id": home.id("web"), "login": "a", "password": "b-secret", **connection})
    headers = {"Authorization": "Bearer mine", "X-Signature": "k", "User-Agent": "ours"}
    tasks = {
        "start": {"endpoint": "start", "json": [1], "headers": headers},
        "loop": {"endpoint": "loop", "extra_options": {"max_redirects": 2}},
        "stay": {"endpoint": "stay", "extra_options": {"allow_redirects": False}},
    }
    tasks = {name: {"operator": "http", "http_conn_id": "web_UNIQUE", **task} for name, task in tasks.items()}
    home.deploy({"dags/moved.yaml": json.dumps({"moved_UNIQUE": {"tasks": tasks}})})
    run = home.api.trigger(home.id("moved")).wait("failed")
    assert (run.xcom("start"), run.xcom("stay")) == ("ok", "never")
    assert "more than 2 redirects" in run.log("loop")
    near, far = ({each.path: each for each in web.requests}[path] for path in ("/v1/near", "/far"))
    assert (near.method, near.body, far.method, far.body) == ("POST", "[1]", "GET", "")
    assert (near.headers["authorization"], near.headers["x-a"]) == ("Bearer mine", "1")
    assert not {"authorization", "x-a", "x-signature", "content-type"} & set(far.headers)
    assert far.headers["user-agent"] == "ours"


def test_a_binary_response_gives_no_result(project, web):
    web.replies["/image"] = [(200, "\udcff\udcd8")]
    project.write({"dags/a.yaml": json.dumps({"a": {"tasks": {"b": {"operator": "http", "url": f"{web.url}/image"}}}})})
    [task] = project.json("dags", "test", "a")["tasks"]
    assert (task["state"], task["return_value"]) == ("success", None)
