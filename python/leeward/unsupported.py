"""Refusals of the Airflow features that Leeward lacks."""

from __future__ import annotations


class Unsupported(NotImplementedError):
    def __init__(self, feature: str, instead: str) -> None:
        super().__init__(f"Leeward does not support {feature}. {instead}")


class Missing:
    """Stands for an object of such a feature, and refuses as soon as it is used."""

    def __init__(self, feature: str, instead: str) -> None:
        self._refusal = Unsupported(feature, instead)

    def __getitem__(self, name: object) -> None:
        raise self._refusal

    def __getattr__(self, name: str) -> None:
        raise AttributeError(name) if name.startswith("_") else self._refusal
