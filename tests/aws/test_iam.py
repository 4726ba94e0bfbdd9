"""The roles, on an emulator that enforces them."""

import re

import pytest

from harness.aws import AwsHome
from harness.emulator import started_ministack
from harness.stack import Stack, packaged_template

pytestmark = pytest.mark.aws

DAGS = """
    import os
    from pathlib import Path

    from airflow.sdk import DAG, Variable, task

    with DAG("roles_UNIQUE", default_args={"retries": 1, "retry_delay": 1}):
        @task
        def write(ti=None):
            assert ti.try_number == 2
            Path("data.txt").write_text("followed")
            Variable.set("seen", "yes")
            return ["x" * 500_000, "y"]

        @task
        def read(text):
            return [len(text), Path("data.txt").read_text()]

        @task(retries=0)
        def reach():
            import boto3
            from botocore.exceptions import ClientError

            def outcome(call, **arguments):
                try:
                    call(**arguments)
                except ClientError as error:
                    return error.response["Error"]["Code"]
                return "allowed"

            scan = boto3.client("dynamodb").scan
            return [outcome(scan, TableName=name) for name in os.environ["TABLES"].split()]

        read.expand(text=write()) >> reach()
"""


def test_a_run_ends_with_roles_enforced_and_tasks_are_denied_the_engine_s_tables(project, tmp_path):
    with started_ministack(tmp_path) as emulator:
        everything = (
            '{"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": "dynamodb:*", "Resource": "*"}]}'
        )
        policy = emulator.client("iam").create_policy(PolicyName="wide", PolicyDocument=everything)["Policy"]["Arn"]
        emulator.client("dynamodb").create_table(
            TableName="mine",
            BillingMode="PAY_PER_REQUEST",
            KeySchema=[{"AttributeName": "id", "KeyType": "HASH"}],
            AttributeDefinitions=[{"AttributeName": "id", "AttributeType": "S"}],
        )
        # MiniStack ignores the exec wrapper, but its functions can find Python on this machine.
        template = packaged_template().replace("Runtime: python3.13", "Runtime: provided.al2023")
        # It also gives a secret's name where CloudFormation gives its ARN.
        arn = r'\1 !Sub "arn:aws:secretsmanager:${AWS::Region}:${AWS::AccountId}:secret:${\2}-*"'
        template = re.sub(r"(Resource:| -) !Ref (EncryptionKey|AdminPassword)", arn, template)
        # And it has an action of its own for a batch, which on AWS sqs:SendMessage covers.
        template = template.replace("[sqs:SendMessage,", "[sqs:SendMessage, sqs:SendMessageBatch,")
        stack = Stack(emulator, "roles", template).deploy(TaskPolicyArns=policy)

        home = AwsHome(project, stack)
        project.env["TABLES"] = f"mine {stack.resource('Table')} {stack.resource('AccountsTable')}"
        home.deploy({"dags/roles.py": DAGS, "requirements.txt": "boto3"})
        run = home.api.trigger(home.id("roles")).wait()
        assert run.xcom("read", map_index=0) == [500_000, "followed"]
        assert run.xcom("reach") == ["allowed", "AccessDeniedException", "AccessDeniedException"]
        stack.tick()
