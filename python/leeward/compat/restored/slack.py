from __future__ import annotations

from typing import Any

import airflow.providers.slack  # noqa: F401 - its absence is reported with the package to add

from airflow.sdk.bases.hook import BaseHook
from airflow.sdk.bases.operator import BaseOperator
from airflow.sdk.log import mask_secret


class SlackWebhookOperator(BaseOperator):
    """Airflow 1.10's, which posts to an HTTP Connection's host followed by a token."""

    template_fields = ("webhook_token", "message", "attachments", "blocks", "channel", "proxy")

    def __init__(
        self,
        *,
        http_conn_id: str | None = None,
        webhook_token: str | None = None,
        message: str = "",
        attachments: list[Any] | None = None,
        blocks: list[Any] | None = None,
        channel: str | None = None,
        username: str | None = None,
        icon_emoji: str | None = None,
        icon_url: str | None = None,
        link_names: bool = False,
        proxy: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        mask_secret(webhook_token)
        self.http_conn_id = http_conn_id
        self.webhook_token = webhook_token
        self.message = message
        self.attachments = attachments
        self.blocks = blocks
        self.channel = channel
        self.proxy = proxy
        self.appearance = {"username": username, "icon_emoji": icon_emoji, "icon_url": icon_url}
        self.link_names = link_names

    def _url(self) -> str:
        if not self.http_conn_id:
            return self.webhook_token or ""
        connection = BaseHook.get_connection(self.http_conn_id)
        token = self.webhook_token or connection.extra_dejson.get("webhook_token") or connection.password or ""
        base = connection.host or ""
        if "://" not in base:
            base = f"{connection.schema or 'https'}://{base}"
        if connection.port:
            base = f"{base}:{connection.port}"
        return f"{base.rstrip('/')}/{token.lstrip('/')}".rstrip("/")

    def execute(self, context: Any) -> None:
        from slack_sdk import WebhookClient

        parts = {"attachments": self.attachments, "blocks": self.blocks, "channel": self.channel, **self.appearance}
        given = {name: value for name, value in {**parts, "link_names": self.link_names}.items() if value}
        reply = WebhookClient(self._url(), proxy=self.proxy).send_dict({"text": self.message, **given})
        if reply.status_code != 200:
            raise RuntimeError(f"Slack refused the message with status {reply.status_code}: {reply.body}")
