"""The Amazon provider on LocalStack, with no `aws_default` defined."""

import io
import json
import secrets
import zipfile

import pytest


@pytest.fixture
def name(project, localstack):
    """Of the test's own bucket, queue or function."""
    project.env |= localstack.env
    return f"providers-{secrets.token_hex(4)}"


def test_s3_and_sqs(run_dag, providers, localstack, name):
    queue = localstack.client("sqs").create_queue(QueueName=name)["QueueUrl"]
    ended = run_dag(
        """
        from airflow.contrib.hooks.aws_hook import AwsHook
        from airflow.decorators import task
        from airflow.hooks.S3_hook import S3Hook
        from airflow.providers.amazon.aws.operators.s3 import S3CreateBucketOperator, S3CreateObjectOperator
        from airflow.providers.amazon.aws.operators.s3_copy_object import S3CopyObjectOperator
        from airflow.providers.amazon.aws.operators.sqs import SqsPublishOperator
        from airflow.providers.amazon.aws.sensors.s3_key import S3KeySensor
        from airflow.providers.amazon.aws.sensors.s3_prefix import S3PrefixSensor
        from airflow.providers.amazon.aws.sensors.sqs import SqsSensor

        bucket, queue = "{{ params.bucket }}", "{{ params.queue }}"

        @task
        def read(params, ti):
            listed = AwsHook().get_client_type("s3").list_objects_v2(Bucket=params["bucket"])["KeyCount"]
            message = ti.xcom_pull("receive", key="messages")[0]["Body"]
            return [S3Hook().read_key("out/copy", params["bucket"]), listed, message]

        (
            S3CreateBucketOperator(task_id="bucket", bucket_name=bucket)
            >> S3CreateObjectOperator(task_id="put", s3_bucket=bucket, s3_key="in/day", data="{{ ds }}")
            >> S3CopyObjectOperator(
                task_id="copy", source_bucket_key=f"s3://{bucket}/in/day", dest_bucket_key=f"s3://{bucket}/out/copy"
            )
            >> S3KeySensor(task_id="key", bucket_name=bucket, bucket_key="out/copy")
            >> S3PrefixSensor(task_id="prefix", bucket_name=bucket, prefix="out")
            >> SqsPublishOperator(task_id="send", sqs_queue=queue, message_content="loaded {{ ds }}")
            >> SqsSensor(task_id="receive", sqs_queue=queue, poke_interval=0.1)
            >> read()
        )
        """,
        dag_arguments=f"params={ {'bucket': name, 'queue': queue} }",
    )
    assert ended.values["read"] == ["2024-03-01", 2, "loaded 2024-03-01"]


def test_lambda_invocation(run_dag, providers, localstack, name):
    code = io.BytesIO()
    with zipfile.ZipFile(code, "w") as archive:
        archive.writestr("main.py", "def handle(event, context):\n    return {'seen': event}\n")
    functions = localstack.client("lambda")
    functions.create_function(
        FunctionName=name,
        Runtime="python3.12",
        Handler="main.handle",
        Role="arn:aws:iam::000000000000:role/unused",
        Code={"ZipFile": code.getvalue()},
        Timeout=60,
    )
    try:
        functions.get_waiter("function_active_v2").wait(FunctionName=name)
        ended = run_dag(
            """
            from airflow.providers.amazon.aws.operators.lambda_function import LambdaInvokeFunctionOperator

            LambdaInvokeFunctionOperator(task_id="invoke", function_name="{{ params.name }}", payload='"{{ ds }}"')
            """,
            dag_arguments=f"params={ {'name': name} }",
        )
    finally:
        functions.delete_function(FunctionName=name)
    assert json.loads(ended.values["invoke"]) == {"seen": "2024-03-01"}


def test_secrets_manager_as_the_secrets_backend(project, run_dag, providers, localstack, name):
    manager = localstack.client("secretsmanager")
    manager.create_secret(Name=f"{name}/connections/shop", SecretString="postgres://reader:kept-s3cret@db/shop")
    manager.create_secret(Name=f"{name}/variables/stage", SecretString="production")
    prefixes = {"connections_prefix": f"{name}/connections", "variables_prefix": f"{name}/variables"}
    project.env |= {
        "AIRFLOW__SECRETS__BACKEND": "airflow.providers.amazon.aws.secrets.secrets_manager.SecretsManagerBackend",
        "AIRFLOW__SECRETS__BACKEND_KWARGS": json.dumps(prefixes),
        "AIRFLOW_VAR_SIDE": "north",
    }
    ended = run_dag(
        """
        from airflow.operators.bash import BashOperator

        command = "echo {{ conn.shop.password }}; echo {{ conn.shop.login }} {{ var.value.stage }} {{ var.value.side }}"
        BashOperator(task_id="read", bash_command=command)
        """
    )
    assert ended.values["read"] == "reader production north"
    assert "kept-s3cret" not in ended.log
