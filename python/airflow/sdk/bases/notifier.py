"""Callbacks that have templates."""

from __future__ import annotations

import copy
from typing import Any

from airflow.sdk.definitions._internal.templater import Templater
from airflow.utils.log.logging_mixin import LoggingMixin


class BaseNotifier(LoggingMixin, Templater):
    """Subclasses write `notify`."""

    context: Any = None

    def __init__(self, context: Any = None) -> None:
        super().__init__()
        self.context = context or {}

    def _update_context(self, context: Any) -> Any:
        """A notifier's templates can use its own fields."""
        context.update({name: getattr(self, name) for name in self.template_fields})
        return context

    def render_template_fields(self, context: Any, jinja_env: Any = None) -> None:
        jinja_env = jinja_env or self.get_template_env(context.get("dag"))
        self._do_render_template_fields(self, self.template_fields, context, jinja_env, set())

    def notify(self, context: Any) -> None:
        import asyncio

        asyncio.run(self.async_notify(context))

    async def async_notify(self, context: Any) -> None:
        raise NotImplementedError(f"{type(self).__name__} has no notify method")

    def __call__(self, *args: Any) -> None:
        if len(args) == 1:
            context = copy.copy(args[0])
        else:
            context = dict(zip(("dag", "task_list", "blocking_task_list", "slas", "blocking_tis"), args))
        # One notifier serves many tasks, so its templates must outlast this call.
        notifier = copy.copy(self)
        notifier.render_template_fields(notifier._update_context(context))
        notifier.notify(context)
