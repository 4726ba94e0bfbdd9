from __future__ import annotations

from typing import Any

from airflow.providers.snowflake.transfers.copy_into_snowflake import CopyFromExternalStageToSnowflakeOperator


class S3ToSnowflakeOperator(CopyFromExternalStageToSnowflakeOperator):
    def __init__(self, *, s3_keys: list[str] | None = None, **kwargs: Any) -> None:
        super().__init__(files=s3_keys, **kwargs)
