"""Variables, Connections, pools, users and tokens."""

import json

import pytest

from harness.api import Api
from harness.project import REPOSITORY, Project

EXPORTS = REPOSITORY / "tests/fixtures/airflow_exports"


def test_variables(home):
    key = home.id("api_key/é")
    home.run("variables", "set", key, "first", "--description", "kept")
    home.run("variables", "set", key, "-1")
    assert home.run("variables", "get", key).stdout == "-1\n"
    assert home.json("variables", "get", key, "--json") == -1
    assert {"key": key} in home.json("variables", "list")
    assert {"key": key, "val": "-1"} in home.json("variables", "list", "--show-values")
    assert {"key": key, "val": "***"} in home.json("variables", "list", "--show-values", "--hide-sensitive")
    assert json.loads(home.run("variables", "export", "-").stdout)[key] == {"value": -1, "description": "kept"}

    home.run("variables", "delete", key)
    assert "no Variable" in home.run("variables", "get", key, status=1).stderr
    assert home.run("variables", "get", key, "--default", "fallback").stdout == "fallback\n"


def test_connections(home):
    by_uri, by_parts = home.id("uri"), home.id("parts")
    added = home.run("connections", "add", by_uri, "--conn-uri", "postgres://me:p%40ss@db:5432/sales?sslmode=require")
    parts = (
        "--conn-type postgres --conn-login me --conn-password p@ss --conn-host db --conn-port 5432 --conn-schema sales"
    )
    home.run("connections", "add", by_parts, *parts.split(), "--conn-extra", '{"sslmode": "require"}')
    [first], [second] = home.json("connections", "get", by_uri), home.json("connections", "get", by_parts)
    assert first | {"conn_id": by_parts} == second
    assert (first["password"], first["extra_dejson"]) == ("p@ss", {"sslmode": "require"})

    hidden = home.run("connections", "list", "--show-values", "--hide-sensitive").stdout
    for output in (added.stdout, hidden, home.run("connections", "list", "-o", "json").stdout):
        assert by_uri in output
        assert "p@ss" not in output
        assert "p%40ss" not in output
    assert "exists" in home.run("connections", "add", by_uri, "--conn-type", "http", status=2).stderr
    home.run("connections", "delete", by_uri)
    home.run("connections", "get", by_uri, status=1)


def test_pools(home):
    name = home.id("pool")
    home.run("pools", "set", name, 3, "first")
    home.run("pools", "set", name, -1, "second", "--rate", "5/30s")
    assert "holds no slot" in home.run("pools", "set", name, 1, "--include-deferred", status=2).stderr
    [pool] = home.json("pools", "get", name)
    expected = {"slots": -1, "description": "second", "include_deferred": False, "rate": {"starts": 5, "seconds": 30}}
    assert {field: pool[field] for field in expected} == expected
    assert json.loads(home.run("pools", "export", "-").stdout)[name] == expected
    home.run("pools", "delete", name)
    assert name not in [pool["pool"] for pool in home.json("pools", "list")]


def test_users_and_tokens(home):
    name = home.id("reader")
    home.run("users", "create", "-u", name, "-r", "Viewer", "-e", "a@example.com", input="a long first password\n")
    assert Api.signed_in(home.api.url, name, "a long first password").get("me")["role"] == "viewer"
    password = home.json("users", "reset-password", "-u", name, "--use-random-password")["password"]
    Api.signed_in(home.api.url, name, password)

    token = home.json("tokens", "create", "for a test", "-u", name, "--expires-in", "1h")
    as_user = {"LEEWARD_TOKEN": token["token"]}
    home.run("pools", "list", env=as_user)
    home.run("pools", "set", home.id("pool"), 1, env=as_user, status=1)
    assert token["token"] not in home.run("tokens", "list", "-o", "json").stdout
    home.run("tokens", "revoke", token["id"])
    assert "LEEWARD_TOKEN" in home.run("pools", "list", env=as_user, status=1).stderr

    home.run("users", "set-role", "-u", name, "-r", "Op")
    assert [user["role"] for user in home.json("users", "list") if user["username"] == name] == ["operator"]
    home.run("users", "delete", "-u", name)
    assert name not in [user["username"] for user in home.json("users", "list")]


def test_the_environment_comes_before_the_store(project):
    project.run("variables", "set", "colour", "stored")
    project.write({".env": "AIRFLOW_VAR_COLOUR=given\nAIRFLOW_CONN_DB=postgres://db.example"})
    assert project.run("variables", "get", "colour").stdout == "given\n"
    assert project.json("connections", "get", "db")[0]["host"] == "db.example"


@pytest.mark.parametrize("kind", ["variables", "pools"])
def test_airflows_exports_come_back_the_same(project, kind):
    warnings = project.run(kind, "import", EXPORTS / f"{kind}.json").stderr
    assert ("'database' loses include_deferred" in warnings) == (kind == "pools")
    expected = (EXPORTS / f"{kind}.json").read_text().replace('"include_deferred": true', '"include_deferred": false')
    project.run(kind, "export", "out.json")
    assert json.loads((project.root / "out.json").read_text()) == json.loads(expected)
    assert (project.root / "out.json").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("name", ["connections.json", "connections.yaml", "connections.env", "connections-json.env"])
@pytest.mark.parametrize("saved_on_windows", [False, True])
def test_airflows_connections_import_from_every_format(project, name, saved_on_windows):
    content = (EXPORTS / name).read_bytes()
    project.write({name: b"\xef\xbb\xbf" + content.replace(b"\n", b"\r\n") if saved_on_windows else content})
    assert project.json("connections", "import", name) == {"imported": 2, "skipped": 0}
    exported = json.loads(project.run("connections", "export", "-").stdout)
    for conn_id, expected in json.loads((EXPORTS / "connections.json").read_text()).items():
        for field in expected.keys() - {"description"}:
            assert (exported[conn_id][field] or None) == (expected[field] or None), field
    assert project.json("connections", "import", name) == {"imported": 0, "skipped": 2}


def test_every_value_survives_an_export_and_import(project, tmp_path):
    values = ['"quoted"', '{"a":1}', '{"value": 1, "unit": "m"}', "1.50", "123456789012345678901234567890", "é\n", ""]
    for number, value in enumerate(values):
        project.run("variables", "set", number, value)
    for name in ("out.json", "out.yaml"):
        project.run("variables", "export", name)
        other = Project(tmp_path / name)
        other.run("variables", "import", project.root / name)
        assert [row["val"] for row in other.json("variables", "list", "--show-values")] == values


def test_existing_variables_are_overwritten_skipped_or_refused(project):
    project.run("variables", "set", "a", "old")
    project.write({"in.json": '{"a": "new", "b": [1, {"é": null}]}'})
    project.run("variables", "import", "in.json", "-a", "fail", status=2)
    assert project.json("variables", "list") == [{"key": "a"}]
    assert project.json("variables", "import", "in.json", "-a", "skip") == {"imported": 1, "skipped": 1}
    assert project.json("variables", "get", "b") == '[1, {"é": null}]'
    project.run("variables", "import", "in.json")
    assert project.json("variables", "get", "a") == "new"


@pytest.mark.parametrize(
    ("kind", "name", "content", "message"),
    [
        ("variables", "in.json", '{"a": "hunter2",\n"b": }', "line 2"),
        ("variables", "in.yaml", "a: 1\nb: [hunter2", "in.yaml: line"),
        ("variables", "in.env", "a=1\nhunter2", "line 2"),
        ("variables", "in.json", '{"a": "hunter2"}'.encode("utf-16"), "UTF-8"),
        ("connections", "in.json", '{"a": "http://h", "b": {"pasword": "hunter2"}}', "pasword"),
        ("pools", "in.json", '{"a": {"slots": 1}, "b": {"description": ""}}', "'b'"),
    ],
)
def test_a_bad_file_imports_nothing_and_shows_no_secret(project, kind, name, content, message):
    before = project.write({name: content}).json(kind, "list")
    errors = project.run(kind, "import", name, status=2).stderr
    assert message in errors
    assert "hunter2" not in errors
    assert project.json(kind, "list") == before
