"""Renders templates that only look names up, such as `{{ ds }}` and `{{ params.table }}`.

Most templates are of this kind, and a process that has imported Jinja is a third dearer to fork. Whatever is in
doubt, and every failure, is left to Jinja.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

_NAME = "[A-Za-z][A-Za-z0-9_]*"
_LOOKUP = re.compile(rf"\{{\{{ *({_NAME}(?:\.{_NAME})*) *\}}\}}")
# Words of Jinja's own, which are not looked up.
_RESERVED = frozenset(("true", "false", "none", "True", "False", "None", "not", "self"))
# Looking into these has no effect, so Jinja can do it again. A Variable, say, would be read twice.
_INERT = frozenset(("params", "dag_run", "dag", "task", "ti", "task_instance"))
_PRINTED = (str, int, float, bool, type(None))
_LONGEST = 1024 * 1024


class Verbatim(str):
    """Text that looks like a template, and is not one."""

    __slots__ = ()


def has_template(text: str) -> bool:
    return "{" in text and ("{{" in text or "{%" in text or "{#" in text)


def pieces_of(text: str) -> list[str] | None:
    """Literal text and lookups in turn. `None` if the template needs Jinja."""
    pieces = _LOOKUP.split(text.removesuffix("\n"))
    for literal in pieces[::2]:
        if "\r" in literal or literal.endswith("{") or has_template(literal):
            return None
    for lookup in pieces[1::2]:
        name, dot, _ = lookup.partition(".")
        if name in _RESERVED or (dot and name not in _INERT):
            return None
    return pieces


def render(text: str, context: Mapping[str, Any]) -> str | None:
    """`None` if the template needs Jinja."""
    pieces, size = pieces_of(text), len(text)
    if pieces is None:
        return None
    for at in range(1, len(pieces), 2):
        name, *path = pieces[at].split(".")
        try:
            value = context[name]
            for step in path:
                # Jinja's sandbox has rules for looking into functions and classes.
                if callable(value):
                    return None
                value = getattr(value, step) if hasattr(value, step) else value[step]
        except Exception:
            return None
        if type(value) not in _PRINTED:
            return None
        pieces[at] = str(value)
        if (size := size + len(pieces[at])) > _LONGEST:
            return None
    return "".join(pieces)
