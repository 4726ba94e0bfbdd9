"""The operator that each database had before `SQLExecuteQueryOperator`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator


class _OneDatabaseOperator(SQLExecuteQueryOperator):
    def __init__(self, *, for_hook: Mapping[str, Any] | None = None, **kwargs: Any) -> None:
        given = {name: value for name, value in (for_hook or {}).items() if value}
        if given:
            kwargs["hook_params"] = {**given, **(kwargs.get("hook_params") or {})}
        super().__init__(**kwargs)

    def __getattr__(self, name: str) -> Any:
        """Subclasses read the Connection's id under its old name, such as `postgres_conn_id`."""
        if name.endswith("_conn_id") and "conn_id" in vars(self):
            return self.conn_id
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")


class PostgresOperator(_OneDatabaseOperator):
    def __init__(
        self,
        *,
        postgres_conn_id: str = "postgres_default",
        runtime_parameters: Mapping[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        options = " ".join(f"-c {name}={value}" for name, value in (runtime_parameters or {}).items())
        super().__init__(for_hook={"options": options}, **{"conn_id": postgres_conn_id, **kwargs})


class MySqlOperator(_OneDatabaseOperator):
    def __init__(self, *, mysql_conn_id: str = "mysql_default", **kwargs: Any) -> None:
        super().__init__(**{"conn_id": mysql_conn_id, **kwargs})


class SqliteOperator(_OneDatabaseOperator):
    def __init__(self, *, sqlite_conn_id: str = "sqlite_default", **kwargs: Any) -> None:
        super().__init__(**{"conn_id": sqlite_conn_id, **kwargs})


class MsSqlOperator(_OneDatabaseOperator):
    def __init__(self, *, mssql_conn_id: str = "mssql_default", **kwargs: Any) -> None:
        super().__init__(**{"conn_id": mssql_conn_id, **kwargs})


class OracleOperator(_OneDatabaseOperator):
    def __init__(self, *, oracle_conn_id: str = "oracle_default", **kwargs: Any) -> None:
        super().__init__(**{"conn_id": oracle_conn_id, **kwargs})


class JdbcOperator(_OneDatabaseOperator):
    def __init__(self, *, jdbc_conn_id: str = "jdbc_default", **kwargs: Any) -> None:
        super().__init__(**{"conn_id": jdbc_conn_id, **kwargs})


class TrinoOperator(_OneDatabaseOperator):
    def __init__(self, *, trino_conn_id: str = "trino_default", **kwargs: Any) -> None:
        super().__init__(**{"conn_id": trino_conn_id, **kwargs})


class VerticaOperator(_OneDatabaseOperator):
    def __init__(self, *, vertica_conn_id: str = "vertica_default", **kwargs: Any) -> None:
        super().__init__(**{"conn_id": vertica_conn_id, **kwargs})


class RedshiftSQLOperator(_OneDatabaseOperator):
    def __init__(self, *, redshift_conn_id: str = "redshift_default", **kwargs: Any) -> None:
        super().__init__(**{"conn_id": redshift_conn_id, **kwargs})


class SnowflakeOperator(_OneDatabaseOperator):
    def __init__(
        self,
        *,
        snowflake_conn_id: str = "snowflake_default",
        warehouse: str | None = None,
        database: str | None = None,
        role: str | None = None,
        schema: str | None = None,
        authenticator: str | None = None,
        session_parameters: Mapping[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        session = {
            "warehouse": warehouse,
            "database": database,
            "role": role,
            "schema": schema,
            "authenticator": authenticator,
            "session_parameters": session_parameters,
        }
        super().__init__(for_hook=session, **{"conn_id": snowflake_conn_id, **kwargs})

    def _process_output(self, results: list[Any], descriptions: list[Any]) -> list[Any]:
        """This operator gave each row as a dict."""
        return [
            [dict(zip([column[0] for column in columns], row)) for row in rows] if columns else rows
            for rows, columns in zip(results, descriptions)
        ]
