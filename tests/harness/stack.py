"""A stack on an emulator, made by the real `sam deploy`."""

import json
import os
import re
import subprocess
import tempfile
import time
import zipfile
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from harness.api import Api
from harness.emulator import tool
from harness.project import LEEWARD, REPOSITORY

FUNCTIONS = ("scheduler", "dispatcher", "worker", "worker-large", "api")


def package(function):
    """Zips the function's debug build, in place of `sam build`, which would compile it all again."""
    binary = LEEWARD.with_name(f"leeward-{function}")
    assert binary.exists(), f"{binary} is missing: run cargo build --workspace"
    archive = binary.with_suffix(".zip")
    if not archive.exists() or archive.stat().st_mtime < binary.stat().st_mtime:
        with tempfile.TemporaryDirectory(dir=binary.parent) as folder:
            stripped, partial = Path(folder, "bootstrap"), Path(folder, "partial.zip")
            subprocess.run(["strip", "-o", stripped, binary], check=True)
            with zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as file:
                file.write(stripped, "bootstrap")
            partial.replace(archive)
    return archive


def packaged_template():
    template = (REPOSITORY / "template.yaml").read_text()
    return re.sub(r"CodeUri: functions/(\w+)", lambda found: f"CodeUri: {package(found[1])}", template)


class Stack:
    def __init__(self, emulator, name, template=None):
        self.template = template or packaged_template()
        self.emulator = emulator
        self.name = name

    def deploy(self, **parameters):
        """Makes or updates the stack."""
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "template.yaml").write_text(self.template)
            command = [tool("sam") / "sam", "deploy", "--config-file", REPOSITORY / "samconfig.toml"]
            command += ["--stack-name", self.name, "--no-progressbar", "--no-fail-on-empty-changeset"]
            if parameters:
                command += ["--parameter-overrides", *(f"{name}={value}" for name, value in parameters.items())]
            environment = os.environ | self.emulator.env | {"SAM_CLI_POLL_DELAY": "1"}
            result = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout[-5000:] + result.stderr
        for function in FUNCTIONS:
            waiter = self.emulator.client("lambda").get_waiter("function_active_v2")
            waiter.wait(FunctionName=f"{self.name}-{function}")
        return self

    def delete(self):
        self.emulator.client("cloudformation").delete_stack(StackName=self.name)

    @contextmanager
    def with_variables(self, added):
        """Adds `{function: {name: value}}` to the functions' environments, for a while."""
        client = self.emulator.client("lambda")

        def configure(environments):
            self.let_events_drain()
            for name, variables in environments.items():
                client.update_function_configuration(FunctionName=name, Environment={"Variables": variables})
            for name in environments:
                client.get_waiter("function_updated_v2").wait(FunctionName=name)
            # LocalStack's last poll for the old function, of 2 s, could still take a launch and lose it.
            time.sleep(2.5)

        added = {f"{self.name}-{function}": variables for function, variables in added.items()}
        usual = {
            name: client.get_function_configuration(FunctionName=name)["Environment"]["Variables"] for name in added
        }
        try:
            configure({name: usual[name] | added[name] for name in added})
            yield
        finally:
            configure(usual)

    def let_events_drain(self):
        """LocalStack kills a function to change it, and the events that it held block their group for minutes."""
        asked = {"QueueUrl": self.resource("EventsQueue"), "AttributeNames": ["All"]}
        sqs, deadline = self.emulator.client("sqs"), time.monotonic() + 10
        while time.monotonic() < deadline:
            found = sqs.get_queue_attributes(**asked)["Attributes"]
            if found["ApproximateNumberOfMessages"] == found["ApproximateNumberOfMessagesNotVisible"] == "0":
                return
            time.sleep(0.2)

    def resource(self, name):
        """The id of one of the template's resources."""
        found = self.emulator.client("cloudformation").describe_stack_resources(StackName=self.name)["StackResources"]
        return next(each["PhysicalResourceId"] for each in found if each["LogicalResourceId"] == name)

    @property
    def env(self):
        """Points `leeward deploy` and its like at this stack."""
        return self.emulator.env | {"LEEWARD_STACK": self.name}

    @cached_property
    def admin_password(self):
        secrets = self.emulator.client("secretsmanager")
        return secrets.get_secret_value(SecretId=self.resource("AdminPassword"))["SecretString"]

    @cached_property
    def api(self):
        url = f"{self.emulator.url}/_aws/execute-api/{self.resource('Gateway')}/leeward"
        return Api.signed_in(url, "admin", self.admin_password)

    def tick(self):
        """Runs the scheduler now, as the rule does each minute."""
        reply = self.emulator.client("lambda").invoke(FunctionName=f"{self.name}-scheduler", Payload="{}")
        assert "FunctionError" not in reply, reply["Payload"].read()

    @contextmanager
    def editing_deploy(self):
        """The record of the current deploy, for making it look as it would after a crash or an hour."""
        dynamodb, table = self.emulator.client("dynamodb"), self.resource("Table")
        item = dynamodb.get_item(TableName=table, Key={"pk": {"S": "stack"}, "sk": {"S": "deploy"}})["Item"]
        record = json.loads(item["v"]["B"])
        yield record["content"]
        dynamodb.put_item(TableName=table, Item=item | {"v": {"B": json.dumps(record).encode()}, "st": {"N": "1"}})

    def log_lines(self, function):
        """What a function has logged, as far as it is JSON."""
        pages = self.emulator.client("logs").get_paginator("filter_log_events")
        # LocalStack ignores the template's log group.
        events = pages.paginate(logGroupName=f"/aws/lambda/{self.name}-{function}").search("events[].message")
        return [json.loads(line) for event in events for line in event.splitlines() if line.startswith("{")]
