"""The Postgres, SQLite and common-sql providers, against real databases."""

import json
from secrets import token_hex


def test_postgres_runs_under_old_and_new_names(project, run_dag, providers, postgres):
    project.env["AIRFLOW_CONN_WAREHOUSE"] = postgres
    project.write({"dags/sql/fill.sql": "insert into {{ params.table }} values ('{{ ds }}', %(amount)s)"})
    ended = run_dag(
        """
        from airflow.decorators import task
        from airflow.hooks.base_hook import BaseHook
        from airflow.hooks.postgres_hook import PostgresHook
        from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator, SQLValueCheckOperator
        from airflow.providers.common.sql.sensors.sql import SqlSensor
        from airflow.providers.postgres.operators.postgres import PostgresOperator

        @task
        def through_hook(params):
            hook = PostgresHook(postgres_conn_id="warehouse")
            hook.insert_rows(params["table"], [("2024-03-02", 5)])
            print("password", BaseHook.get_connection("warehouse").password)
            return [type(BaseHook.get_hook("warehouse")).__name__, hook.get_first("select current_user")[0]]

        table, common = "{{ params.table }}", {"conn_id": "warehouse"}
        (
            PostgresOperator(task_id="create", sql=f"create table {table} (day text, amount int)")
            >> PostgresOperator(task_id="fill", sql="sql/fill.sql", parameters={"amount": 7})
            >> through_hook()
            >> SqlSensor(task_id="sensor", sql=f"select count(*) from {table}", **common)
            >> SQLValueCheckOperator(task_id="check", sql=f"select sum(amount) from {table}", pass_value=12, **common)
            >> SQLExecuteQueryOperator(task_id="read", sql=f"select min(day) from {table}", **common)
            >> PostgresOperator(task_id="setting", sql="show work_mem", runtime_parameters={"work_mem": "7MB"})
        )
        """,
        dag_arguments=f"default_args={{'postgres_conn_id': 'warehouse'}}, params={{'table': 't{token_hex(4)}'}}",
    )
    assert set(ended.states.values()) == {"success"}
    assert ended.values["through_hook"] == ["PostgresHook", "tester"]
    assert "2024-03-01" in json.dumps(ended.values["read"])
    assert "7MB" in json.dumps(ended.values["setting"])
    assert "password ***" in ended.log
    assert "pg-s3cret" not in ended.log


def test_sqlite_branches_and_checks(project, run_dag, providers, tmp_path):
    project.env["AIRFLOW_CONN_SQLITE_DEFAULT"] = json.dumps({"conn_type": "sqlite", "host": str(tmp_path / "data.db")})
    ended = run_dag(
        """
        from airflow.operators.empty import EmptyOperator
        from airflow.providers.common.sql.operators.sql import BranchSQLOperator, SQLCheckOperator
        from airflow.providers.sqlite.operators.sqlite import SqliteOperator

        fill = SqliteOperator(task_id="fill", sql=["create table t (n int)", "insert into t values (1)"])
        fill >> SQLCheckOperator(task_id="failing_check", sql="select n - 1 from t", conn_id="sqlite_default")
        branch = BranchSQLOperator(
            task_id="branch",
            sql="select n from t",
            conn_id="sqlite_default",
            follow_task_ids_if_true=["some"],
            follow_task_ids_if_false=["none"],
        )
        fill >> branch >> [EmptyOperator(task_id="some"), EmptyOperator(task_id="none")]
        """,
        status=1,
    )
    assert ended.states == {
        "fill": "success",
        "failing_check": "failed",
        "branch": "success",
        "some": "success",
        "none": "skipped",
    }
