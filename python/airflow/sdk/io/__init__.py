"""Paths in object stores."""

from airflow.sdk.io.path import ObjectStoragePath as ObjectStoragePath
from airflow.sdk.io.path import get_fs as get_fs
