"""The XCom back end, of which there is only one."""

from airflow.sdk.bases.xcom import BaseXCom

XCom = BaseXCom
