"""Flags by which DAG files tell Airflow's releases apart."""

AIRFLOW_V_3_0_PLUS = True
AIRFLOW_V_3_1_PLUS = True
AIRFLOW_V_3_1_3_PLUS = True
AIRFLOW_V_3_2_PLUS = True
AIRFLOW_V_3_3_PLUS = True
AIRFLOW_V_3_4_PLUS = False
