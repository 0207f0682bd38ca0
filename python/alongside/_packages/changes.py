"""Adds packages to the store, and removes them."""

from __future__ import annotations

import hashlib
import os
import shutil
import tempfile
from pathlib import Path

from alongside._packages import numpy_port, store, symbols, wheels
from alongside._packages.cache import locked, make_private
from alongside._packages.errors import PackageError, RefusedError
from alongside._packages.store import Package
from alongside._packages.toolchain import Toolchain


def home() -> Path:
    """The folder of the store, the toolchain, the wheels that were built, and the logs."""
    location = store.location()
    if location is None:
        raise PackageError(
            "packages are kept in the cache, which an empty ALONGSIDE_CACHE_DIR turns off",
            "unset that variable, or set it to a folder",
        )
    return location.parent


def install(wheel: Path, toolchain: Toolchain, *, keep_tests: bool = False) -> Package:
    """Puts `wheel` in the store, in place of any other version. A refusal changes nothing."""
    location = home() / "store"
    make_private(location)
    with tempfile.TemporaryDirectory(dir=home(), prefix="adding-") as scratch:
        unpacked = Path(scratch, "package")
        unpacked.mkdir()
        name, version = wheels.unpack(wheel, unpacked)
        if name == "numpy":
            numpy_port.check_build(unpacked)
            if not keep_tests:
                numpy_port.trim(unpacked)
        symbols.check(name, unpacked, toolchain.sysroot / "lib")
        digest = _digest(unpacked)
        folder = location / f"{name}-{version}-{digest}"
        with locked(home() / "locks/store"):
            before = store.installed().get(name)
            if not folder.is_dir() or _digest(folder) != digest:
                _discard(folder)
                unpacked.rename(folder)
            link = Path(scratch, "link")
            link.symlink_to(folder.name)
            link.replace(location / name)
            if before and before.folder != folder:
                _discard(before.folder)
    return Package(name, version, folder, digest)


def remove(names: list[str]) -> list[Package]:
    """Removes all of them, or none."""
    with locked(home() / "locks/store"):
        installed = store.installed()
        wanted = list(dict.fromkeys(map(store.normalize, names)))
        if unknown := [name for name in wanted if name not in installed]:
            raise RefusedError(
                f"no package has been added as {', '.join(map(repr, unknown))}",
                "`alongside packages list` shows those that have",
            )
        for name in wanted:
            (home() / "store" / name).unlink()
            _discard(installed[name].folder)
        return [installed[name] for name in wanted]


def _digest(folder: Path) -> str:
    digest = hashlib.sha256()
    for path in sorted(folder.rglob("*")):
        if path.is_file():
            content = path.read_bytes()
            digest.update(os.fsencode(f"\0{path.relative_to(folder)}\0{len(content)}\0") + content)
    return digest.hexdigest()[:32]


def _discard(folder: Path) -> None:
    """Moves it away first, so that a reader finds it whole or not at all."""
    if folder.exists():
        with tempfile.TemporaryDirectory(dir=home(), prefix="removing-") as scratch:
            shutil.move(folder, scratch)
