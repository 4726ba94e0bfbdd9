"""Sends mail, by the native email operator unless `[email] email_backend` names another way."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Optional, Union

from airflow.configuration import conf
from airflow.exceptions import AirflowException
from leeward import host

if TYPE_CHECKING:
    from email.message import Message

Addresses = Union[str, Iterable[str]]
Files = Optional[Iterable[Union[str, "os.PathLike[str]"]]]


def get_email_address_list(addresses: Addresses | None) -> list[str]:
    if isinstance(addresses, str):
        return [address.strip() for address in re.split("[,;]", addresses) if address.strip()]
    return list(addresses or ())


def send_email(to: Addresses, subject: str, html_content: str, files: Files = None, **options: Any) -> None:
    """Takes the options of `send_email_smtp`."""
    backend = conf.getimport("email", "email_backend")
    if backend is not send_email_smtp:
        options["conn_id"] = options.get("conn_id") or conf.get("email", "email_conn_id")
        options["from_email"] = options.get("from_email") or conf.get("email", "from_email", fallback=None)
    backend(", ".join(get_email_address_list(to)), subject, html_content, files=files, **options)


def send_email_smtp(
    to: Addresses,
    subject: str,
    html_content: str,
    files: Files = None,
    dryrun: bool = False,
    cc: Addresses | None = None,
    bcc: Addresses | None = None,
    mime_subtype: str = "mixed",
    mime_charset: str = "utf-8",
    conn_id: str | None = None,
    from_email: str | None = None,
    custom_headers: Mapping[str, Any] | None = None,
    **_: Any,
) -> None:
    if dryrun:
        return
    message = {
        "to": get_email_address_list(to),
        "cc": get_email_address_list(cc),
        "bcc": get_email_address_list(bcc),
        "from_email": from_email,
        "subject": str(subject),
        "html_content": str(html_content),
        "files": [os.path.abspath(file) for file in files or ()],
        "custom_headers": {name: str(value) for name, value in (custom_headers or {}).items()},
        "mime_subtype": mime_subtype,
        "mime_charset": mime_charset,
        "conn_id": conn_id,
    }
    try:
        host.call("native", operator="email", arguments=message)
    except host.HostError as error:
        raise AirflowException(str(error)) from None


def build_mime_message(
    mail_from: str | None,
    to: Addresses,
    subject: str,
    html_content: str,
    files: Files = None,
    cc: Addresses | None = None,
    bcc: Addresses | None = None,
    mime_subtype: str = "mixed",
    mime_charset: str = "utf-8",
    custom_headers: Mapping[str, Any] | None = None,
) -> tuple[Message, list[str]]:
    """A message and all its recipients, for providers that send it themselves."""
    from email.message import EmailMessage
    from email.utils import formatdate
    from pathlib import Path

    visible, copied, hidden = map(get_email_address_list, (to, cc, bcc))
    headers = {"Subject": subject, "From": mail_from, "To": ", ".join(visible), "Cc": ", ".join(copied)}
    message = EmailMessage()
    for name, value in {**headers, "Date": formatdate(), **(custom_headers or {})}.items():
        if value:
            message[name] = value
    message.set_content(html_content, subtype="html", charset=mime_charset, cte="base64")
    message.make_mixed()
    for path in map(Path, files or ()):
        content = path.read_bytes()
        message.add_attachment(content, "application", "octet-stream", filename=path.name, cid=f"<{path.name}>")
    message.set_type(f"multipart/{mime_subtype}")
    return message, [*visible, *copied, *hidden]
