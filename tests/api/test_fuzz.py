"""Schemathesis makes requests from our own OpenAPI document. LEEWARD_TEST_EXAMPLES makes the run longer."""

import os
import subprocess

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


def test_no_request_gives_a_server_error_or_a_reply_off_its_schema(local_home, pipeline, tool, tmp_path):
    local_home.deploy(pipeline)
    api, etl = local_home.api, local_home.id("etl")
    api.trigger(etl, dag_run_id="known", logical_date="2024-01-01T00:00:00Z").wait()
    # With real ids most requests get past the 404. What would end those ids, or the caller, goes without.
    (tmp_path / "schemathesis.toml").write_text(
        f"""
        [[operations]]
        exclude-method = "DELETE"
        [operations.parameters]
        "path.dag_id" = "{etl}"
        "path.dag_run_id" = "known"
        "path.task_id" = "extract"
        "path.map_index" = -1
        "path.group_id" = "transform"
        "path.xcom_key" = "return_value"
        """
    )
    done = subprocess.run(
        [
            *tool("schemathesis==4.32.5", "schemathesis"),
            *["run", f"{api.url}/openapi.json", "--header", f"Authorization: Bearer {api.token}"],
            *["--checks", CHECKS, "--phases", "fuzzing", "--seed", "1", "--suppress-health-check", "all"],
            *["--max-examples", os.environ.get("LEEWARD_TEST_EXAMPLES", "8"), "--no-shrink", "--no-color"],
            *["--exclude-operation-id-regex", "^(sign_out|clean|put_retention)$"],
        ],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert api.get("me")["role"] == "admin"
