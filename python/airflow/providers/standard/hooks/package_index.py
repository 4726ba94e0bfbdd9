from __future__ import annotations

from typing import Any
from urllib.parse import quote, urlsplit

from airflow.sdk.bases.hook import BaseHook
from airflow.sdk.log import mask_secret


class PackageIndexHook(BaseHook):
    """An index of Python packages: its URL is the Connection's host."""

    conn_name_attr = "pi_conn_id"
    default_conn_name = "package_index_default"
    conn_type = "package_index"
    hook_name = "Package Index (Python)"

    def __init__(self, pi_conn_id: str = default_conn_name, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.pi_conn_id = pi_conn_id

    def get_conn(self) -> str:
        return self.get_connection_url()

    def get_connection_url(self) -> str:
        """The URL, with the Connection's login and password in it."""
        connection = self.get_connection(self.pi_conn_id)
        if not connection.host:
            raise ValueError(f"The Connection {self.pi_conn_id!r} needs the index's URL as its host.")
        if not connection.login:
            return connection.host
        url = urlsplit(connection.host)
        password = quote(connection.password or "", safe="")
        mask_secret(password)
        credentials = quote(connection.login, safe="") + (f":{password}" if password else "")
        return url._replace(netloc=f"{credentials}@{url.netloc.rpartition('@')[2]}").geturl()
