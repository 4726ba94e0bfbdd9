"""Supplies the user's modules: the text that a run started with, compiled only once."""

from __future__ import annotations

import linecache
import marshal
import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import decode_source, source_hash, spec_from_file_location
from types import CodeType, ModuleType

from leeward.process import libraries

_library_code = SourceFileLoader.get_code


class Sources:
    """Making one takes over this process's imports."""

    def __init__(self, kept: dict[str, str], bytecode_folder: str) -> None:
        #: By absolute path: those kept for the run, and those read since.
        self.texts = kept
        self.imports = libraries.Imports()
        #: Where modules were looked for in vain.
        self.missed: list[str] = []
        self._bytecode_folder = bytecode_folder

        def get_code(loader: SourceFileLoader, name: str) -> CodeType | None:
            path = os.fspath(loader.path)
            if not libraries.is_library(path):
                return self.code(os.path.abspath(path))
            self.imports.note(name, path)
            return _library_code(loader, name)

        # On the class, it also serves files that the user's code loads by their paths.
        SourceFileLoader.get_code = get_code  # type: ignore[method-assign,assignment]
        sys.meta_path.append(self)

    def text(self, path: str) -> str:
        if path not in self.texts:
            with open(path, "rb") as file:
                self.texts[path] = decode_source(file.read())
        return self.texts[path]

    def code(self, path: str) -> CodeType:
        text = self.text(path)
        _show_in_tracebacks(path, text)
        # The name covers the path, the version of Python and its options.
        name = source_hash(os.fsencode(f"{path}{sys.flags.optimize}")).hex()
        cached = os.path.join(self._bytecode_folder, name)
        code: CodeType
        try:
            with open(cached, "rb", buffering=0) as file:
                compiled_path, compiled_text, code = marshal.loads(file.read())
            if (compiled_path, compiled_text) == (path, text):
                return code
        except (OSError, EOFError, ValueError, TypeError):
            pass
        code = compile(text, path, "exec", dont_inherit=True)
        try:
            with open(draft := f"{cached}.{os.getpid()}", "wb") as output:
                marshal.dump((path, text, code), output)
            os.replace(draft, cached)
        except OSError:
            pass  # The cache only saves time.
        return code

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        """The last finder to be asked. It finds kept modules whose files have gone."""
        for folder in sys.path if path is None else path:
            stem = os.path.abspath(os.path.join(folder, name.rpartition(".")[2]))
            if libraries.is_library(stem):
                continue
            for file in (f"{stem}/__init__.py", f"{stem}.py"):
                if file in self.texts:
                    return spec_from_file_location(name, file)
            if any(file.startswith(stem + os.sep) for file in self.texts):
                namespace = ModuleSpec(name, None, is_package=True)
                namespace.submodule_search_locations = [stem]
                return namespace
            self.missed += (stem, f"{stem}.py")
        return None


def _show_in_tracebacks(path: str, text: str) -> None:
    """And in `inspect.getsource`. With no time in the entry, it is never checked against the disk."""
    lines = [f"{line}\n" for line in text.removesuffix("\n").split("\n")]
    linecache.cache[path] = (len(text), None, lines, path)
