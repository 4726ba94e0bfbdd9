"""Gives a class its `log`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from leeward.log import logger

if TYPE_CHECKING:
    import logging


class LoggingMixin:
    _logger_name: str | None = None
    _log_config_logger_name: str | None = None

    def __init__(self, context: Any = None) -> None:
        super().__init__()

    @classmethod
    def logger(cls) -> logging.Logger:
        return logger(f"{cls.__module__}.{cls.__name__}")

    @property
    def log(self) -> logging.Logger:
        own = vars(self).get("_log")
        if own is not None:
            return own
        name = self._logger_name or f"{type(self).__module__}.{type(self).__name__}"
        parent = self._log_config_logger_name
        return logger(f"{parent}.{name}" if parent else name)

    @log.setter
    def log(self, own: logging.Logger) -> None:
        self._log = own
