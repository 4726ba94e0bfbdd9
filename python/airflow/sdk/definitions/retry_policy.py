"""Policies that decide from a task's exception whether and when it is retried."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import timedelta
from enum import Enum
from typing import Any

from leeward.lazy import import_name


class RetryAction(Enum):
    RETRY = "retry"
    FAIL = "fail"
    DEFAULT = "default"


@dataclass(frozen=True)
class RetryDecision:
    action: RetryAction = RetryAction.DEFAULT
    retry_delay: timedelta | None = None
    reason: str | None = None

    @staticmethod
    def fail(reason: str | None = None) -> RetryDecision:
        return RetryDecision(RetryAction.FAIL, None, reason)

    @staticmethod
    def retry(delay: timedelta | None = None, reason: str | None = None) -> RetryDecision:
        return RetryDecision(RetryAction.RETRY, delay, reason)

    @staticmethod
    def default() -> RetryDecision:
        return RetryDecision()


class RetryPolicy:
    """It can end a task's retries early, but cannot add to them."""

    def evaluate(self, exception: BaseException, try_number: int, max_tries: int, context: Any = None) -> RetryDecision:
        raise NotImplementedError


@dataclass
class RetryRule:
    exception: Any
    action: RetryAction = RetryAction.RETRY
    retry_delay: timedelta | None = None
    reason: str | None = None
    match_subclasses: bool = True

    def matches(self, error: BaseException) -> bool:
        for named in self.exception if isinstance(self.exception, list) else [self.exception]:
            try:
                kind = import_name(named) if isinstance(named, str) else named
            except (ImportError, AttributeError):
                # What cannot be imported cannot have been raised.
                continue
            if isinstance(error, kind) if self.match_subclasses else type(error) is kind:
                return True
        return False


@dataclass
class ExceptionRetryPolicy(RetryPolicy):
    rules: list[RetryRule]
    default: RetryAction = RetryAction.DEFAULT

    def evaluate(self, exception: BaseException, try_number: int, max_tries: int, context: Any = None) -> RetryDecision:
        rule = next((rule for rule in self.rules if rule.matches(exception)), None)
        return RetryDecision(rule.action, rule.retry_delay, rule.reason) if rule else RetryDecision(self.default)
