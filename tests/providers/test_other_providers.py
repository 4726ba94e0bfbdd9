"""Providers whose services the tests cannot start: their operators must import, build and render."""

DAG = """
    from airflow import DAG
    from airflow.contrib.operators.bigquery_operator import BigQueryOperator
    from airflow.contrib.operators.gcs_to_bq import GoogleCloudStorageToBigQueryOperator
    from airflow.contrib.operators.ssh_operator import SSHOperator
    from airflow.decorators import task
    from airflow.operators.docker_operator import DockerOperator
    from airflow.providers.cncf.kubernetes.operators.kubernetes_pod import KubernetesPodOperator
    from airflow.providers.databricks.operators.databricks import DatabricksSubmitRunOperator
    from airflow.providers.google.cloud.operators.bigquery import BigQueryInsertJobOperator
    from airflow.providers.google.cloud.sensors.gcs import GCSObjectExistenceSensor
    from airflow.providers.mysql.hooks.mysql import MySqlHook
    from airflow.providers.mysql.operators.mysql import MySqlOperator
    from airflow.providers.sftp.operators.sftp import SFTPOperator
    from airflow.providers.snowflake.operators.snowflake import SnowflakeOperator, SnowflakeSqlApiOperator
    from airflow.providers.snowflake.transfers.s3_to_snowflake import S3ToSnowflakeOperator

    with DAG("built", schedule=None) as dag:
        BigQueryInsertJobOperator(task_id="job", configuration={"query": {"query": "select '{{ ds }}'"}})
        BigQueryOperator(task_id="query", sql="select 1", destination_dataset_table="d.t", use_legacy_sql=False)
        GoogleCloudStorageToBigQueryOperator(
            task_id="load", bucket="b", source_objects=["o"], destination_project_dataset_table="d.t"
        )
        GCSObjectExistenceSensor(task_id="object", bucket="b", object="o", deferrable=True)
        SnowflakeOperator(task_id="snowflake", sql="select 1", warehouse="small")
        SnowflakeSqlApiOperator(task_id="snowflake_api", sql="select 1")
        S3ToSnowflakeOperator(task_id="stage", s3_keys=["k"], table="t", stage="s", file_format="csv")
        MySqlOperator(task_id="mysql", sql="select 1")
        SSHOperator(task_id="ssh", ssh_conn_id="box", command="echo {{ ds }}")
        SFTPOperator(task_id="sftp", ssh_conn_id="box", local_filepath="a", remote_filepath="b")
        DatabricksSubmitRunOperator(task_id="databricks", notebook_task={"notebook_path": "/n"})
        DockerOperator(task_id="docker", image="busybox", command="echo {{ ds }}")
        KubernetesPodOperator(task_id="pod", image="busybox", env_vars={"DAY": "{{ ds }}"})

        @task.docker(image="python")
        def in_docker():
            return 1

        @task.kubernetes(image="python")
        def in_kubernetes():
            return 1

        in_docker() >> in_kubernetes()

    with DAG("inspected", schedule=None):

        @task
        def describe(**context):
            pod = dag.get_task("pod")
            pod.render_template_fields(context)
            return {
                "tasks": len(dag.tasks),
                "pod": pod.env_vars[0].value,
                "query": dag.get_task("query").job_configuration("select 1", "p")["query"],
                "snowflake": dag.get_task("snowflake").hook_params,
                "mysql": MySqlHook("shop").connection.host,
            }

        describe()
"""


def test_operators_build_and_render(project, current_providers):
    project.env["AIRFLOW_CONN_SHOP"] = "mysql://reader@127.0.0.1/shop"
    project.write({"dags/built.py": DAG, "leeward.toml": "import_timeout = 180"})
    [task] = project.json("dags", "test", "inspected", "2024-03-01")["tasks"]
    assert task["return_value"] == {
        "tasks": 15,
        "pod": "2024-03-01",
        "query": {
            "query": "select 1",
            "useLegacySql": False,
            "priority": "INTERACTIVE",
            "writeDisposition": "WRITE_EMPTY",
            "createDisposition": "CREATE_IF_NEEDED",
            "destinationTable": {"projectId": "p", "datasetId": "d", "tableId": "t"},
        },
        "snowflake": {"warehouse": "small"},
        "mysql": "127.0.0.1",
    }


def test_a_missing_provider_is_named(project):
    project.write(
        {
            "dags/old.py": "from airflow.operators.hive_operator import HiveOperator  # DAG",
            "dags/new.py": "from airflow.providers.postgres.operators.postgres import PostgresOperator  # DAG",
        }
    )
    errors = {
        error["filepath"][-6:]: error["error"] for error in project.json("dags", "list-import-errors", status=None)
    }
    assert "Add apache-airflow-providers-apache-hive to" in errors["old.py"]
    assert "Add apache-airflow-providers-postgres to" in errors["new.py"]
