"""Assets, which Airflow 2 calls datasets, and conditions on them."""

from __future__ import annotations

import os
from typing import Any

from leeward.codec.display import display
from leeward.unsupported import Unsupported


class BaseAsset:
    def __and__(self, other: BaseAsset) -> AssetAll:
        return AssetAll(self, other)

    def __or__(self, other: BaseAsset) -> AssetAny:
        return AssetAny(self, other)

    def describe_condition(self) -> dict[str, Any]:
        """The engine's `AssetCondition`."""
        return {"asset": self.describe()}

    def describe(self) -> dict[str, Any]:
        """The engine's `Asset`."""
        raise NotImplementedError


def _checked(what: str, text: Any) -> str:
    text = os.fspath(text) if isinstance(text, os.PathLike) else text
    if not isinstance(text, str) or not text.strip():
        raise ValueError(f"An asset's {what} must be a string that is not empty, not {text!r}")
    return text


def _normal_uri(uri: str) -> str:
    """Two spellings of one place are one asset, and a password in either is never stored."""
    if "://" not in uri:
        return uri
    from urllib.parse import parse_qsl, urlencode, urlsplit, urlunsplit

    parts = urlsplit(uri)
    if parts.scheme.startswith("x-"):
        return uri
    query = urlencode(sorted(parse_qsl(parts.query)))
    return urlunsplit((parts.scheme, parts.netloc.rpartition("@")[2], parts.path.rstrip("/") or "/", query, ""))


class Asset(BaseAsset):
    asset_type = "asset"

    def __init__(
        self,
        name: str | None = None,
        uri: str | None = None,
        *,
        group: str | None = None,
        extra: dict[str, Any] | None = None,
        watchers: list[Any] | None = None,
        access_control: AssetAccessControl | None = None,
    ) -> None:
        if watchers:
            raise Unsupported("asset watchers", "Post the asset's events to the REST API, or use a sensor.")
        self.uri = _normal_uri(_checked("name or URI", name if uri is None else uri))
        self.name = self.uri if name is None or uri is None else _checked("name", name)
        self.group = group or self.asset_type
        self.extra = extra or {}
        self.watchers: list[Any] = []

    @staticmethod
    def ref(*, name: str | None = None, uri: str | None = None) -> Asset:
        return Asset(name, uri)

    def describe(self) -> dict[str, Any]:
        return {"name": self.name, "uri": self.uri, "group": self.group, "extra": display(self.extra) or None}

    def serialize(self) -> dict[str, Any]:
        return {"name": self.name, "uri": self.uri, "group": self.group, "extra": self.extra}

    @staticmethod
    def deserialize(data: dict[str, Any], version: int) -> Asset:
        return Asset(**data)

    def __fspath__(self) -> str:
        return self.uri

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Asset) and self.name == other.name

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(name={self.name!r}, uri={self.uri!r})"


class Dataset(Asset):
    asset_type = "dataset"

    def __init__(self, uri: str | None = None, extra: dict[str, Any] | None = None, **kwargs: Any) -> None:
        super().__init__(uri=uri, extra=extra, **kwargs)


class Model(Asset):
    asset_type = "model"


class AssetAlias(BaseAsset):
    """Stands for whichever assets a task attaches to it while it runs."""

    def __init__(self, name: str, *, group: str = "asset") -> None:
        self.name = _checked("name", name)
        self.group = group

    def describe(self) -> dict[str, Any]:
        return {"name": self.name, "group": self.group, "is_alias": True}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, AssetAlias) and self.name == other.name

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        return f"AssetAlias(name={self.name!r})"


class AssetAccessControl:
    """Rules between teams. There are no teams here, so they have no effect, as on an Airflow with one team."""

    def __init__(self, **rules: Any) -> None:
        vars(self).update(rules)


class AssetWatcher:
    def __init__(self, name: str, trigger: Any) -> None:
        self.name = name
        self.trigger = trigger


class _Condition(BaseAsset):
    _word: str

    def __init__(self, *objects: BaseAsset) -> None:
        for part in objects:
            if not isinstance(part, BaseAsset):
                raise TypeError(f"A condition on assets cannot include {part!r}")
        # Flat, so that a long `a & b & c ...` does not nest as deep as it is long.
        self.objects: list[BaseAsset] = []
        for part in objects:
            self.objects.extend(part.objects if isinstance(part, type(self)) else [part])

    def describe_condition(self) -> dict[str, Any]:
        return {self._word: [part.describe_condition() for part in self.objects]}


class AssetAll(_Condition):
    _word = "all"


class AssetAny(_Condition):
    _word = "any"
