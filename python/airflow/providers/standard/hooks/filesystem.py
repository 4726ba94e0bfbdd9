from __future__ import annotations

import os
from typing import Any

from airflow.sdk.bases.hook import BaseHook


class FSHook(BaseHook):
    """A folder, named by the `path` in a Connection's extra."""

    conn_name_attr = "fs_conn_id"
    default_conn_name = "fs_default"
    conn_type = "fs"
    hook_name = "File (path)"

    def __init__(self, fs_conn_id: str = default_conn_name, **kwargs: Any) -> None:
        connection_id = kwargs.pop("conn_id", fs_conn_id)
        super().__init__(**kwargs)
        self.conn = self.get_connection(connection_id)
        self.basepath: str = self.conn.extra_dejson.get("path", "")

    def get_conn(self) -> None:
        pass

    def get_path(self) -> str:
        return self.basepath

    def test_connection(self) -> tuple[bool, str]:
        found = os.path.exists(self.basepath)
        return found, f"The path {self.basepath!r} {'exists' if found else 'does not exist'}."
