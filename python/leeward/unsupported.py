"""Refusals of the Airflow features that Leeward lacks."""

from __future__ import annotations


class Unsupported(NotImplementedError):
    def __init__(self, feature: str, instead: str) -> None:
        super().__init__(f"Leeward does not support {feature}. {instead}")
