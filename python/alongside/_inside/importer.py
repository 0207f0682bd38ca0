"""Imports modules from `files`, as bytecode wherever there is some."""

from __future__ import annotations

import importlib.machinery as machinery
import importlib.util
import marshal
import sys
from types import CodeType, ModuleType
from typing import Any

from alongside._inside import files

# componentize-py names each native library by its path below the folder that it was given.
_LINKED_BELOW = "/0"

bytecode: dict[Any, bytes] = {}
"""The user's own code, marshalled: what the host passed in, and what has been compiled since."""


def install() -> None:
    sys.meta_path.insert(sys.meta_path.index(machinery.PathFinder), _Finder())


def compile_once(source: str | bytes, filename: str, line: int = 1, flags: int = 0) -> CodeType:
    """Compiles a text that starts at `line` of its file, unless an earlier instance has."""
    key = filename, line, hash(source)
    if key in bytecode:
        code: CodeType = marshal.loads(bytecode[key])
        return code
    padded = "\n" * (line - 1) + source if isinstance(source, str) else source
    compiled: CodeType = compile(padded, filename, "exec", flags, dont_inherit=True)
    bytecode[key] = marshal.dumps(compiled)
    return compiled


class _Finder:
    """Finds modules and packages. It leaves namespace packages to Python's own finder."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        last = name.rpartition(".")[2]
        for folder in sys.path if path is None else path:
            for stem in (f"{folder}/{last}/__init__", f"{folder}/{last}"):
                for suffix, loader in _LOADERS:
                    file = stem.replace("//", "/") + suffix
                    if files.size(file) is not None:
                        return importlib.util.spec_from_file_location(
                            name, file, loader=loader(name, file)
                        )
        return None

    def invalidate_caches(self) -> None:
        pass


class _SourceLoader(machinery.SourceFileLoader):
    def get_data(self, path: Any) -> bytes:
        data = files.read(path)
        if data is None:
            with open(path, "rb") as file:
                return file.read()
        return data

    def get_code(self, fullname: str) -> CodeType:
        compiled = files.read(self.path + files.BYTECODE)
        if compiled is None:
            return compile_once(self.get_data(self.path), self.path)
        code: CodeType = marshal.loads(compiled)
        return code


class _ExtensionLoader(machinery.ExtensionFileLoader):
    def create_module(self, spec: machinery.ModuleSpec) -> ModuleType:
        linked = machinery.ModuleSpec(spec.name, self, origin=_LINKED_BELOW + self.path)
        module = super().create_module(linked)
        module.__file__ = self.path
        return module


_LOADERS: list[tuple[str, Any]] = [
    *((suffix, _ExtensionLoader) for suffix in machinery.EXTENSION_SUFFIXES),
    (".py", _SourceLoader),
]
