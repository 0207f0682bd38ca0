"""Modules that can be imported at run time, when the build's files are no longer there."""

from __future__ import annotations

import importlib.abc
import importlib.machinery
import importlib.util
import os
import sys
import zlib
from typing import Any

# These need a screen or a process, or are not a library.
_LEFT_OUT = {"ensurepip", "idlelib", "site-packages", "tkinter", "turtledemo", "venv"}


class Library(importlib.abc.InspectLoader):
    """Keeps sources, compressed, in memory that instances share until they write to it."""

    def __init__(self) -> None:
        self._modules: dict[str, tuple[str, bool, bytes]] = {}

    def add(self, folder: str, package: str = "") -> None:
        for entry in os.scandir(folder):
            stem = entry.name.removesuffix(".py")
            if entry.is_dir() and stem.isidentifier() and package + stem not in _LEFT_OUT:
                self._keep(package + stem, f"{entry.path}/__init__.py", is_package=True)
                self.add(entry.path, f"{package}{stem}.")
            elif stem != entry.name and stem != "__init__":
                self._keep(package + stem, entry.path, is_package=False)

    def install(self) -> None:
        sys.meta_path.insert(sys.meta_path.index(importlib.machinery.PathFinder), self)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in self._modules:
            return None
        origin, is_package, _ = self._modules[name]
        spec = importlib.machinery.ModuleSpec(name, self, origin=origin, is_package=is_package)
        spec.has_location = True
        return spec

    def get_source(self, fullname: str) -> str:
        return importlib.util.decode_source(zlib.decompress(self._modules[fullname][2]))

    def get_code(self, fullname: str) -> Any:
        origin = self._modules[fullname][0]
        return compile(self.get_source(fullname), origin, "exec", dont_inherit=True)

    def _keep(self, name: str, path: str, *, is_package: bool) -> None:
        source = b""
        if os.path.exists(path):
            with open(path, "rb") as file:
                source = file.read()
        self._modules.setdefault(name, (path, is_package, zlib.compress(source)))
