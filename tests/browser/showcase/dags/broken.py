from airflow.sdk import DAG

DAG("typo", shedule="@daily")
