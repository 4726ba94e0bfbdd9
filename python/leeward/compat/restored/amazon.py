from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from airflow.providers.amazon.aws.hooks.base_aws import AwsBaseHook
from airflow.providers.amazon.aws.hooks.lambda_function import LambdaHook
from airflow.providers.amazon.aws.hooks.s3 import S3Hook

from airflow.sdk.bases.sensor import BaseSensorOperator


class AwsHook(AwsBaseHook):
    """Names its service in each call, and not when it is made."""

    def get_client_type(self, client_type: str, region_name: str | None = None, config: Any = None) -> Any:
        hook = AwsBaseHook(self.aws_conn_id, self._verify, region_name, client_type=client_type, config=config)
        return hook.conn

    def get_resource_type(self, resource_type: str, region_name: str | None = None, config: Any = None) -> Any:
        hook = AwsBaseHook(self.aws_conn_id, self._verify, region_name, resource_type=resource_type, config=config)
        return hook.conn


class AwsLambdaHook(LambdaHook):
    """Is made for one function."""

    def __init__(
        self,
        function_name: str,
        region_name: str | None = None,
        log_type: str = "None",
        qualifier: str = "$LATEST",
        invocation_type: str = "RequestResponse",
        **kwargs: Any,
    ) -> None:
        super().__init__(region_name=region_name, **kwargs)
        self._invocation = {
            "function_name": function_name,
            "log_type": log_type,
            "qualifier": qualifier,
            "invocation_type": invocation_type,
        }

    def invoke_lambda(self, payload: str | bytes) -> Any:
        return super().invoke_lambda(payload=payload, **self._invocation)


class S3PrefixSensor(BaseSensorOperator):
    """Waits until every prefix has something under it."""

    template_fields: Sequence[str] = ("prefix", "bucket_name")

    def __init__(
        self,
        *,
        bucket_name: str,
        prefix: str | list[str],
        delimiter: str = "/",
        aws_conn_id: str = "aws_default",
        verify: str | bool | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.bucket_name = bucket_name
        self.prefix = [prefix] if isinstance(prefix, str) else prefix
        self.delimiter = delimiter
        self.aws_conn_id = aws_conn_id
        self.verify = verify

    def poke(self, context: Any) -> bool:
        hook = S3Hook(aws_conn_id=self.aws_conn_id, verify=self.verify)
        return all(hook.check_for_prefix(prefix, self.delimiter, self.bucket_name) for prefix in self.prefix)
