"""The main commands of `airflowctl`, Airflow's own remote command line."""

import json
import os
import subprocess

from harness.server import ADMIN_PASSWORD


def test_main_commands(local_home, pipeline, tool, tmp_path):
    local_home.deploy(pipeline)
    api, etl = local_home.api, local_home.id("etl")
    # Debug mode keeps the token in a file, since a test machine has no keyring.
    env = os.environ | {"AIRFLOW_HOME": str(tmp_path), "AIRFLOW_CLI_DEBUG_MODE": "true"}

    def airflowctl(*arguments):
        command = [*tool("apache-airflow-ctl==0.1.5", "airflowctl"), *map(str, arguments)]
        done = subprocess.run(command, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    airflowctl("auth", "login", "--api-url", api.url, "--username", "admin", "--password", ADMIN_PASSWORD)
    assert etl in airflowctl("dags", "list")
    airflowctl("dags", "unpause", etl)
    airflowctl("dags", "trigger", etl, "--dag-run-id", "from_ctl")
    api.run(etl, "from_ctl").wait()
    assert "from_ctl" in airflowctl("dagrun", "list", "--dag-id", etl, "--state", "success")
    assert "return_value" in airflowctl("xcom", "get", etl, "from_ctl", "load", "return_value")

    exported = tmp_path / "variables.json"
    exported.write_text(json.dumps({"region": "eu-west"}))
    airflowctl("variables", "import", exported)
    assert "eu-west" in airflowctl("variables", "list")
    airflowctl("connections", "create", "--connection-id", "warehouse", "--conn-type", "postgres")
    assert api.get("connections/warehouse")["conn_type"] == "postgres"
    airflowctl("pools", "create", "--name", "narrow", "--slots", 3)
    assert "narrow" in airflowctl("pools", "list")
