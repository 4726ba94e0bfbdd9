from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from airflow.sdk.bases.operator import BaseOperator
from airflow.utils.email import Addresses, Files, send_email

if TYPE_CHECKING:
    from airflow.sdk import Context


class EmailOperator(BaseOperator):
    """Sends a mail through the `[smtp]` settings or a Connection. It needs no provider."""

    template_fields: Sequence[str] = ("to", "subject", "html_content", "files", "cc", "bcc", "from_email")
    template_fields_renderers = {"html_content": "html"}
    template_ext: Sequence[str] = (".html",)
    ui_color = "#e6faf9"

    def __init__(
        self,
        *,
        to: Addresses,
        subject: str,
        html_content: str,
        files: Files = None,
        cc: Addresses | None = None,
        bcc: Addresses | None = None,
        from_email: str | None = None,
        mime_subtype: str = "mixed",
        mime_charset: str = "utf-8",
        conn_id: str | None = None,
        custom_headers: dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.to = to
        self.subject = subject
        self.html_content = html_content
        self.files = files or []
        self.cc = cc
        self.bcc = bcc
        self.from_email = from_email
        self.mime_subtype = mime_subtype
        self.mime_charset = mime_charset
        self.conn_id = conn_id
        self.custom_headers = custom_headers

    def execute(self, context: Context) -> None:
        options = ("files", "cc", "bcc", "from_email", "mime_subtype", "mime_charset", "conn_id", "custom_headers")
        send_email(self.to, self.subject, self.html_content, **{name: getattr(self, name) for name in options})
