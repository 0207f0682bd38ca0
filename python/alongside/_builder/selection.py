"""The third-party packages of an image: those that are imported, and what they need in turn."""

from __future__ import annotations

import ast
import functools
import json
import os
import re
import sys
import warnings
from pathlib import Path
from typing import Any, NamedTuple

from alongside._builder import cache, imports
from alongside._builder.errors import BuildError
from alongside._builder.locations import Location, Locator, is_native
from alongside._builder.warning import warn
from alongside._packages import store
from alongside._packages.store import normalize

TIME_ZONES = "tzdata"

# Its native part is imported under an `if`, which hides that there is no way around it.
_ALWAYS_NATIVE = {"numpy"}

CONTROLLER_ONLY = {"jax", "jaxlib", "pandas", "ray", "scipy", "torch"}
"""Packages that `alongside packages add` cannot build, so that nobody is told to try."""


class Package(NamedTuple):
    """A top-level module, and the distribution that it is a part of, if that is known."""

    location: Location
    distribution: str
    version: str
    metadata: Path | None

    @property
    def command(self) -> str:
        """What builds it for guests."""
        pinned = self.version and _can_build(self.distribution, self.version)
        return f"alongside packages add {self.distribution}" + f"=={self.version}" * bool(pinned)


def select(wanted: dict[str, str | None], locator: Locator, kept: cache.Cache) -> list[Package]:
    """The packages for `Modules.third_party`, in the order of their names.

    Reading a large package's imports takes seconds, so the answer is kept until pip next runs.
    """
    if not wanted:
        return []
    folders = [folder for folder in sys.path if folder.endswith("-packages")]
    folders += [str(path.parent) for name in wanted for path in _paths(locator, name)]
    stamps = [
        (each, os.stat(each).st_mtime_ns) for each in sorted(set(folders)) if os.path.isdir(each)
    ]
    needs = sorted((name, bool(chain)) for name, chain in wanted.items())
    name = f"{cache.key(needs, stamps, locator.added, Path(__file__).read_bytes())}.json"
    entry = kept.get(name) or kept.put(name, json.dumps(_Search(locator).run(wanted)).encode())
    packages = []
    for top, distribution, version, metadata, on_host in json.loads(cache.content(entry)):
        if isinstance(location := locator.find(top), Location):
            packages.append(Package(location, distribution, version, metadata and Path(metadata)))
        if on_host not in (None, version):
            command = (
                f"alongside packages add {distribution}=={on_host}"
                if _can_build(distribution, on_host)
                else f"pip install {distribution}=={version}"
            )
            warn(
                f"guests have {distribution} {version}, but this program has {on_host}; for the "
                f"same answers, run `{command}`"
            )
        if top == "numpy" and top in locator.added:
            _warn_if_outdated(locator.added[top])
    return packages


def _can_build(distribution: str, version: str) -> bool:
    from alongside._packages import numpy_port

    return distribution != "numpy" or numpy_port.can_build(version)


def _warn_if_outdated(numpy: store.Package) -> None:
    from alongside._packages import numpy_port  # Only those who use NumPy wait for this.

    if why := numpy_port.why_outdated(numpy):
        warn(why)


def with_time_zones(packages: list[Package], locator: Locator) -> list[Package]:
    """Adds `tzdata`, where `zoneinfo` looks for the zones on a system that has none."""
    zones = locator.find(TIME_ZONES)
    if not isinstance(zones, Location) or any(each.location == zones for each in packages):
        return packages
    return [Package(zones, TIME_ZONES, "", None), *packages]


def modules_of(name: str, locator: Locator) -> list[str]:
    """The top-level modules of a distribution, unless `name` is a module's already."""
    if locator.find(name.partition(".")[0]) is not None:
        return [name]
    return _Search(locator).modules.get(normalize(name), [name])


def _paths(locator: Locator, module: str) -> tuple[Path, ...]:
    location = locator.find(module.partition(".")[0])
    return location.paths if isinstance(location, Location) else ()


class _NativeError(Exception):
    """An import leads to native code that has not been built for guests."""

    def explained(self, chain: str, imported: str) -> BuildError:
        package, native = self.args
        name = imported if imported in CONTROLLER_ONLY else package.location.name
        uses = f"{chain} uses " + f"`{imported}`, and so " * (imported != name) + f"`{name}`"
        if name in CONTROLLER_ONLY:
            return BuildError(
                f"{uses}, which cannot run in a sandbox",
                "keep the code that needs it in the controller; that includes base classes",
            )
        return BuildError(
            f"{uses}, which has native code ({native}) that is not built for guests yet",
            f"run `{package.command}`",
        )


class _Search:
    def __init__(self, locator: Locator) -> None:
        import importlib.metadata

        self._locator = locator
        self._chosen: dict[str, Location] = {}
        self._read: set[Path] = set()
        self._optional: list[str] = []
        self._distributions: dict[str, Any] = {}
        self._on_host: dict[str, str] = {}
        self.modules: dict[str, list[str]] = {}
        added = [str(package.folder) for package in locator.added.values()]
        # Later ones replace earlier ones, so the first on the path, and then those added, count.
        for folder in [*reversed(sys.path), *added]:
            for found in importlib.metadata.distributions(path=[folder]):
                name = normalize(found.metadata["Name"] or "")
                listed = found.read_text("RECORD") or found.read_text("top_level.txt") or ""
                tops = re.findall(r"(?m)^(?!__pycache__)(\w+)(?:/|\.py,|\.[\w.-]*so,|$)", listed)
                self.modules[name] = sorted(set(tops))
                self._distributions |= dict.fromkeys(tops, found)
                if folder not in added:
                    self._on_host[name] = found.version

    def run(self, wanted: dict[str, str | None]) -> list[Any]:
        for name, chain in wanted.items():
            if chain is None:
                self._optional.append(name)
                continue
            try:
                self._import(name)
            except _NativeError as error:
                raise error.explained(chain, name.partition(".")[0]) from None
        while self._optional:
            before = dict(self._chosen), set(self._read), self._optional[:-1]
            try:
                self._import(self._optional.pop())
            except _NativeError:
                self._chosen, self._read, self._optional = before
        packages = [self._package(location) for _, location in sorted(self._chosen.items())]
        return [
            (location.name, name, version, metadata and str(metadata), self._on_host.get(name))
            for location, name, version, metadata in packages
        ]

    def _import(self, name: str) -> None:
        """Adds what importing `name` cannot do without, and notes what it can."""
        top = name.partition(".")[0]
        location = self._locator.find(top)
        if not isinstance(location, Location):
            return
        if top not in self._chosen:
            if top in _ALWAYS_NATIVE and location.kind != "added":
                raise _NativeError(self._package(location), "its core")
            self._chosen[top] = location
            self._optional += self._requirements(top)
        for module in imports.prefixes(name):
            path = location.module(module)
            if path is None or path in self._read:
                continue
            self._read.add(path)
            if is_native(path) and location.kind != "added":
                raise _NativeError(self._package(location), path.name)
            for found in _imports_of(module, path):
                if found.needed:
                    self._import(found.name)
                else:
                    self._optional.append(found.name)

    def _requirements(self, top: str) -> list[str]:
        """The modules of what its distribution requires, which it may import at any time."""
        lines = getattr(self._distributions.get(top), "requires", None) or []
        names = [
            re.split(r"[^\w.-]", line)[0] for line in lines if "extra" not in line.partition(";")[2]
        ]
        return [module for name in names for module in self.modules.get(normalize(name), [])]

    def _package(self, location: Location) -> Package:
        found = self._distributions.get(location.name)
        if found is None:
            return Package(location, location.name, "", None)
        return Package(location, normalize(found.metadata["Name"]), found.version, found._path)


@functools.cache
def _imports_of(module: str, path: Path) -> list[imports.Import]:
    """What a module imports as it is itself imported."""
    package = module if path.name == "__init__.py" else module.rpartition(".")[0]
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse(b"" if is_native(path) else path.read_bytes())
    except (SyntaxError, RecursionError):  # The guest's own Python is the judge of that.
        return []
    return [found for found in imports.read(tree, package) if not found.deferred]
