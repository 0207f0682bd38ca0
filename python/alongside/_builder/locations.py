"""Where a top-level module lies on this machine, and which files it has."""

from __future__ import annotations

import functools
import importlib.util
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from alongside._packages import store

# A guest's Python may be newer than this one.
_STANDARD = sys.stdlib_module_names | {"annotationlib", "compression", "tomllib", "_zstd"}

_NATIVE = (".so", ".pyd", ".dylib", ".dll")


class Location(NamedTuple):
    kind: Literal["own", "installed", "added"]
    """The user's own, one that pip installed, or one of `alongside packages add`."""
    name: str
    paths: tuple[Path, ...]
    """Its one file, or its folders: several for a namespace package."""

    def files(self) -> Iterator[tuple[str, Path]]:
        """Each file, with its path below the folder that the module lies in."""
        for path in self.paths:
            if path.is_dir():
                yield from walk(path, self.name)
            else:
                yield self.name + "".join(path.suffixes), path

    def module(self, name: str) -> Path | None:
        """The file of one of its modules: the source, or else the native code."""
        *folders, last = name.split(".")[1:] or [""]
        for path in self.paths:
            if not path.is_dir():
                return None if last else path
            folder = path.joinpath(*folders)
            sources = [folder / last / "__init__.py", *([folder / f"{last}.py"] if last else [])]
            natives = (file for file in _natives_in(folder) if file.name.startswith(f"{last}."))
            if found := next((file for file in sources if file.is_file()), None) or next(
                natives, None
            ):
                return found
        return None


class Locator:
    def __init__(self) -> None:
        self.added = store.installed()
        self._added_modules = {
            entry.partition(".")[0]: package.folder / entry
            for package in self.added.values()
            for entry in os.listdir(package.folder)
            if entry.endswith((".py", ".so")) or entry.isidentifier()
        }
        self.find = functools.cache(self._find)

    def _find(self, name: str) -> Location | Literal["standard"] | None:
        if name == "alongside":
            return "standard"
        try:
            spec = None if name == "__main__" else importlib.util.find_spec(name)
        except ValueError:  # It has been imported, and has no spec.
            spec = None
        places = [] if spec is None else spec.submodule_search_locations or [spec.origin or ""]
        paths = tuple(Path(os.path.abspath(place)) for place in places if os.path.exists(place))
        is_installed = any(_is_for_packages(path.parent) for path in paths)
        library = Path(os.__file__).parent
        if name in _STANDARD and (is_installed or not paths or paths[0].is_relative_to(library)):
            return "standard"
        # A plain folder of that name, as in a project's root, is no reason to do without it.
        is_own = paths and not is_installed and spec is not None and spec.origin is not None
        if name in self._added_modules and not is_own:
            return Location("added", name, (self._added_modules[name],))
        return Location("installed" if is_installed else "own", name, paths) if paths else None


def walk(folder: Path, name: str) -> Iterator[tuple[str, Path]]:
    """The files below `folder`, in order, but for hidden ones and Python's caches."""
    with os.scandir(folder) as entries:
        shown = [entry for entry in entries if not entry.name.startswith((".", "__pycache__"))]
    for entry in sorted(shown, key=lambda entry: entry.name):
        if entry.is_file():
            yield f"{name}/{entry.name}", Path(entry.path)
        elif entry.is_dir() and not (entry.is_symlink() and _leads_back(Path(entry.path))):
            yield from walk(Path(entry.path), f"{name}/{entry.name}")


def is_native(path: Path) -> bool:
    return path.suffix in _NATIVE or ".so." in path.name


def _leads_back(link: Path) -> bool:
    return any(parent.resolve().is_relative_to(link.resolve()) for parent in link.parents)


def _natives_in(folder: Path) -> list[Path]:
    return sorted(filter(is_native, folder.iterdir())) if folder.is_dir() else []


def _is_for_packages(folder: Path) -> bool:
    """Whether pip installs into it."""
    return folder.name in ("site-packages", "dist-packages") or any(folder.glob("*.dist-info"))
