"""From a package's name to a WASI wheel, by way of its sdist."""

from __future__ import annotations

import email
import hashlib
import shutil
from pathlib import Path

from alongside._packages import numpy_port
from alongside._packages.cache import locked, make_private
from alongside._packages.steps import Log, say
from alongside._packages.toolchain import TOOLS, Toolchain

_CANNOT_BUILD = (
    "a guest has no operating system, threads or system libraries, so a package that needs them "
    "cannot be built; otherwise try another version, as NAME==VERSION, or a WASI wheel"
)


def wheel_of(name: str, version: str | None, toolchain: Toolchain, home: Path) -> Path:
    """The wheel of that version, or of the latest. It is built unless it has been kept."""
    kept = home / "wheels" / _recipe(name, toolchain) / name
    with locked(home / "locks" / f"build-{name}", lambda: say(f"Waiting for a build of {name}")):
        if version and (wheel := _find(kept / version)):
            return wheel
        say(f"Building {name} {version or '(the latest version)'}")
        log, folder = Log(home / "logs" / f"build-{name}.log"), home / "builds" / name
        # A failed build stays until the next, for whoever reads its log.
        shutil.rmtree(folder, ignore_errors=True)
        make_private(folder)
        log.run(
            f"download {name}",
            toolchain.script("download.py", folder / "source", name, version or ""),
            "check the name and the version, and that pip can reach its index",
        )
        kept /= version or _version(folder / "source")
        if not _find(kept):
            _build(name, folder, toolchain, log)
            make_private(kept.parent)
            shutil.rmtree(kept, ignore_errors=True)
            (folder / "wheel").rename(kept)
        shutil.rmtree(folder)
        [wheel] = kept.glob("*.whl")
        return wheel


def _build(name: str, folder: Path, toolchain: Toolchain, log: Log) -> None:
    constraints = []
    if name == "numpy":
        numpy_port.apply(folder / "source")
        constraints = numpy_port.BUILD_TOOLS
    command = toolchain.script("backend.py", toolchain.sysroot, folder, *constraints)
    log.run(f"compile {name}", command, _CANNOT_BUILD)


def _find(folder: Path) -> Path | None:
    return next(folder.glob("*.whl"), None)


def _version(source: Path) -> str:
    return str(email.message_from_bytes((source / "PKG-INFO").read_bytes())["Version"])


def _recipe(name: str, toolchain: Toolchain) -> str:
    """A hash of all that decides what is built from an sdist."""
    files = [TOOLS / "backend.py", *(numpy_port.files() if name == "numpy" else [])]
    digest = hashlib.sha256(toolchain.folder.name.encode())
    for file in files:
        digest.update(file.read_bytes())
    return digest.hexdigest()[:16]
