"""A path like pathlib's, in any store that fsspec or a provider can reach."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterable, Iterator
from importlib import import_module
from pathlib import PurePosixPath
from types import SimpleNamespace
from typing import Any

from leeward.signatures import parameters_of

_LOCAL = ("", "file", "local")


def get_fs(scheme: str, conn_id: str | None = None, storage_options: dict[str, Any] | None = None) -> Any:
    """A provider's file system for the scheme, which knows Connections, or else fsspec's own."""
    from airflow.providers_manager import ProvidersManager

    for name in () if scheme in _LOCAL else ProvidersManager().filesystem_module_names:
        module = import_module(name)
        if scheme in module.schemes:
            takes_options = len(parameters_of(module.get_fs).positional) > 1
            return module.get_fs(conn_id, storage_options or {}) if takes_options else module.get_fs(conn_id)
    if conn_id and scheme not in _LOCAL:
        raise ValueError(f"No provider serves {scheme}:// with a Connection. Add its provider to the requirements.")
    return import_module("fsspec").filesystem(scheme or "file", **(storage_options or {}))


class ObjectStoragePath:
    """The user's name in a URL, as in `s3://aws_default@bucket/key`, is a Connection's id."""

    protocol: str
    conn_id: str | None
    storage_options: dict[str, Any]

    def __init__(self, *parts: Any, protocol: str | None = None, conn_id: str | None = None, **options: Any) -> None:
        first: Any = parts[0] if parts else ""
        if isinstance(first, ObjectStoragePath):
            protocol, conn_id = first.protocol, conn_id or first.conn_id
            first, options = first.path, {**first.storage_options, **options}
        first = os.fspath(first)
        if "://" in first:
            protocol, _, first = first.partition("://")
            if "@" in first.partition("/")[0]:
                named, _, first = first.partition("@")
                conn_id = conn_id or named
        if protocol and protocol not in _LOCAL:
            first = first.lstrip("/")
        self.protocol = protocol or ""
        self.conn_id = conn_id
        self.storage_options = options
        self._pure = PurePosixPath(first, *parts[1:])
        self._fs: Any = None

    def _at(self, path: Any) -> ObjectStoragePath:
        other = type(self)(path, protocol=self.protocol, conn_id=self.conn_id, **self.storage_options)
        other._fs = self._fs
        return other

    def _each_at(self, paths: Iterable[str]) -> Iterator[ObjectStoragePath]:
        return (self._at(path) for path in paths if path.strip("/") != self.path.strip("/"))

    def __getattr__(self, name: str) -> Any:
        if name in ("name", "stem", "suffix", "suffixes", "parts", "match"):
            return getattr(self._pure, name)
        if name in ("joinpath", "with_name", "with_stem", "with_suffix"):
            return lambda *arguments: self._at(getattr(self._pure, name)(*arguments))
        if name in ("exists", "size", "checksum", "ukey", "sign", "read_block", "read_bytes", "write_bytes"):
            return lambda *arguments, **options: getattr(self.fs, name)(self.path, *arguments, **options)
        raise AttributeError(f"An ObjectStoragePath has no attribute {name!r}")

    @property
    def fs(self) -> Any:
        if self._fs is None:
            self._fs = get_fs(self.protocol, self.conn_id, self.storage_options)
        return self._fs

    @property
    def path(self) -> str:
        return str(self._pure)

    @property
    def bucket(self) -> str:
        return self.path.partition("/")[0]

    container = bucket

    @property
    def key(self) -> str:
        return self.path.partition("/")[2]

    @property
    def parent(self) -> ObjectStoragePath:
        return self._at(self._pure.parent) if self.key or not self.protocol else self

    def __truediv__(self, part: Any) -> ObjectStoragePath:
        return self._at(self._pure / part)

    def relative_to(self, other: Any) -> PurePosixPath:
        return self._pure.relative_to(ObjectStoragePath(other).path)

    def is_dir(self) -> bool:
        return bool(self.fs.isdir(self.path))

    def is_file(self) -> bool:
        return bool(self.fs.isfile(self.path))

    def stat(self) -> Any:
        info = self.fs.info(self.path)
        modified = self.fs.modified(self.path).timestamp() if info["type"] == "file" else 0
        return SimpleNamespace(st_size=info["size"], st_mtime=modified)

    def iterdir(self) -> Iterator[ObjectStoragePath]:
        return self._each_at(self.fs.ls(self.path, detail=False))

    def glob(self, pattern: str) -> Iterator[ObjectStoragePath]:
        return self._each_at(self.fs.glob(f"{self.path}/{pattern}"))

    def rglob(self, pattern: str) -> Iterator[ObjectStoragePath]:
        return self.glob(f"**/{pattern}")

    def open(self, mode: str = "r", **options: Any) -> Any:
        return self.fs.open(self.path, mode, **options)

    def read_text(self, encoding: str = "utf-8") -> str:
        return str(self.read_bytes().decode(encoding))

    def write_text(self, data: str, encoding: str = "utf-8") -> None:
        self.write_bytes(data.encode(encoding))

    def touch(self) -> None:
        self.fs.touch(self.path, truncate=not self.exists())

    def mkdir(self, mode: int = 0o777, parents: bool = False, exist_ok: bool = False) -> None:
        self.fs.makedirs(self.path, exist_ok=exist_ok)

    def unlink(self, missing_ok: bool = False) -> None:
        if not missing_ok or self.exists():
            self.fs.rm_file(self.path)

    def rmdir(self, recursive: bool = False) -> None:
        self.fs.rm(self.path, recursive=True) if recursive else self.fs.rmdir(self.path)

    def copy(self, dst: Any, recursive: bool = False) -> None:
        target = ObjectStoragePath(dst)
        if self.is_dir():
            if not recursive:
                raise IsADirectoryError(f"{self} is a folder, so it needs recursive=True")
            for file in self._each_at(self.fs.find(self.path)):
                file.copy(target / file.relative_to(self))
            return
        target = target / self.name if target.is_dir() else target
        if target == self:
            raise shutil.SameFileError(f"{self} cannot be copied onto itself")
        if target.protocol in _LOCAL:
            target.parent.mkdir(exist_ok=True)
        with self.open("rb") as source, target.open("wb") as sink:
            shutil.copyfileobj(source, sink)

    def move(self, path: Any, recursive: bool = False) -> None:
        self.copy(path, recursive)
        self.fs.rm(self.path, recursive=recursive)

    def rename(self, target: Any) -> ObjectStoragePath:
        self.fs.mv(self.path, ObjectStoragePath(target).path, recursive=self.is_dir())
        return self._at(ObjectStoragePath(target).path)

    replace = rename

    def serialize(self) -> dict[str, Any]:
        return {"url": self.as_uri(), "conn_id": self.conn_id, "options": self.storage_options}

    @classmethod
    def deserialize(cls, data: dict[str, Any], version: int) -> ObjectStoragePath:
        return cls(data["url"], conn_id=data["conn_id"], **data["options"])

    def as_uri(self) -> str:
        return f"{self.protocol}://{self.path}" if self.protocol else self.path

    def __fspath__(self) -> str:
        return self.path if self.protocol in _LOCAL else self.as_uri()

    def __str__(self) -> str:
        return f"{self.protocol}://{self.conn_id}@{self.path}" if self.conn_id and self.protocol else self.as_uri()

    def __repr__(self) -> str:
        return f"ObjectStoragePath({str(self)!r})"

    def _identity(self) -> tuple[str, str]:
        return ("", os.path.abspath(self.path)) if self.protocol in _LOCAL else (self.protocol, self.path)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ObjectStoragePath) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())
