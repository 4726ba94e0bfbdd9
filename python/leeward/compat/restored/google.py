from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from airflow.providers.google.cloud.operators.bigquery import BigQueryInsertJobOperator

# Arguments that are fields of the job's query, under BigQuery's names.
_QUERY_FIELDS = {
    "allow_large_results": "allowLargeResults",
    "flatten_results": "flattenResults",
    "udf_config": "userDefinedFunctionResources",
    "maximum_billing_tier": "maximumBillingTier",
    "maximum_bytes_billed": "maximumBytesBilled",
    "schema_update_options": "schemaUpdateOptions",
    "time_partitioning": "timePartitioning",
    "range_partitioning": "rangePartitioning",
    "encryption_configuration": "destinationEncryptionConfiguration",
}


class BigQueryExecuteQueryOperator(BigQueryInsertJobOperator):
    """Builds a query job from separate arguments. Its result is the job's id, or a list for a list of queries."""

    template_fields: Sequence[str] = ("sql", "destination_dataset_table", "labels", "query_params")
    template_ext: Sequence[str] = (".sql",)

    def __init__(
        self,
        *,
        sql: str | list[str],
        destination_dataset_table: str | None = None,
        write_disposition: str = "WRITE_EMPTY",
        create_disposition: str = "CREATE_IF_NEEDED",
        use_legacy_sql: bool = True,
        priority: str = "INTERACTIVE",
        query_params: list[Any] | None = None,
        labels: dict[str, str] | None = None,
        cluster_fields: list[str] | None = None,
        api_resource_configs: dict[str, Any] | None = None,
        bigquery_conn_id: str | None = None,
        **kwargs: Any,
    ) -> None:
        query = {field: kwargs.pop(name) for name, field in _QUERY_FIELDS.items() if name in kwargs}
        if bigquery_conn_id:
            kwargs["gcp_conn_id"] = bigquery_conn_id
        super().__init__(**{**kwargs, "configuration": {}, "deferrable": False})
        self.sql = sql
        self.destination_dataset_table = destination_dataset_table
        self.query_params = query_params
        self.labels = labels
        self._api_resource_configs = api_resource_configs or {}
        self._dispositions = {"writeDisposition": write_disposition, "createDisposition": create_disposition}
        clustering = cluster_fields and {"fields": cluster_fields}
        self._query = {**query, "useLegacySql": use_legacy_sql, "priority": priority, "clustering": clustering}

    def job_configuration(self, sql: str, default_project: str | None) -> dict[str, Any]:
        query = {**self._query, "query": sql, "queryParameters": self.query_params}
        if self.destination_dataset_table:
            *project, dataset, table = self.destination_dataset_table.replace(":", ".").rsplit(".", 2)
            destination = {"projectId": "".join(project) or default_project, "datasetId": dataset, "tableId": table}
            query.update(self._dispositions, destinationTable=destination)
        query.update(self._api_resource_configs.get("query", {}))
        given = {field: value for field, value in query.items() if value not in (None, {}, [], ())}
        return {**self._api_resource_configs, "query": given, "labels": self.labels or {}}

    def execute(self, context: Any) -> Any:
        from airflow.providers.google.cloud.hooks.bigquery import BigQueryHook

        project = self.project_id or BigQueryHook(gcp_conn_id=self.gcp_conn_id).project_id
        job_ids = []
        for sql in [self.sql] if isinstance(self.sql, str) else self.sql:
            self.configuration, self.job_id = self.job_configuration(sql, project), None
            job_ids.append(super().execute(context))
        return job_ids[0] if isinstance(self.sql, str) else job_ids
