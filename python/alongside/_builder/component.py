"""From a guest's interface to its component, by way of componentize-py and a cache."""

from __future__ import annotations

import contextlib
import hashlib
import importlib.metadata
import os
import pickle
import shlex
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from alongside._builder import world
from alongside._builder.capture import Capture
from alongside._builder.errors import BuildError, MissingToolError
from alongside._builder.progress import progress
from alongside._inside.interface import Export

_SERIES = "0.25."
_PACKAGE = Path(__file__).parent.parent
_APP = b"from alongside._inside.start import start\n\nstart(globals())\n"
_KEPT_COMPONENTS = 32


def build(exports: list[Export], cache: Path | None) -> bytes:
    """The component, from `cache` if the same one has been built before."""
    files = inputs(exports)
    entry = cache and cache / "python" / f"{fingerprint(files)}.wasm"
    if entry:
        with contextlib.suppress(OSError):
            component = entry.read_bytes()
            with contextlib.suppress(OSError):
                entry.touch()
            return component + world.docs_section(exports)
    with progress(f"Building {', '.join(it.definition.__name__ for it in exports)}"):
        component = _componentize(files)
    if entry:
        with contextlib.suppress(OSError):  # A full or read-only cache costs only time.
            _keep(entry, component)
    return component + world.docs_section(exports)


def inputs(exports: list[Export]) -> dict[str, bytes]:
    """Every file that componentize-py is given, by its path."""
    text, capture = world.wit(exports), Capture(exports)
    copied = {
        "app/alongside/__init__.py": _PACKAGE / "_guest_api.py",
        "app/alongside/_colocated.py": _PACKAGE / "_colocated.py",
        **{f"app/alongside/_inside/{it.name}": it for it in _PACKAGE.glob("_inside/*.py")},
        **{f"app/modules/{name}": it for name, it in capture.modules.files.items()},
        **{f"wit/deps/guest/{it.name}": it for it in _PACKAGE.glob("_builder/wit/*.wit")},
    }
    return {
        **{name: path.read_bytes() for name, path in copied.items()},
        "app/alongside_exports.py": _APP,
        "app/steps.pickle": pickle.dumps(capture.steps, protocol=5),
        "wit/guest.wit": text.encode(),
    }


def fingerprint(files: dict[str, bytes]) -> str:
    """A hash of all that decides what is built."""
    digest = hashlib.sha256(_tool_version().encode())
    for name, content in sorted(files.items()):
        digest.update(os.fsencode(f"\0{name}\0{len(content)}\0") + content)
    return digest.hexdigest()


def _tool_version() -> str:
    try:
        version = importlib.metadata.version("componentize-py")
    except importlib.metadata.PackageNotFoundError:
        version = ""
    if not version.startswith(_SERIES):
        raise MissingToolError(
            f"a Python guest is built with componentize-py {_SERIES}x, "
            + (f"but {version} is installed" if version else "which is not installed"),
            _how_to_install(),
        )
    return version


def _how_to_install() -> str:
    python, wanted = shlex.quote(sys.executable), shlex.quote(f"componentize-py=={_SERIES}*")
    # pip refuses to install into a Python that the system's package manager has marked as its own.
    marker = Path(sysconfig.get_path("stdlib"), "EXTERNALLY-MANAGED")
    if sys.prefix != sys.base_prefix or not marker.exists():
        return f"run `{python} -m pip install {wanted}`"
    return f"run `{python} -m venv .venv && . .venv/bin/activate && pip install {wanted}`"


def _componentize(files: dict[str, bytes]) -> bytes:
    _tool_version()
    with tempfile.TemporaryDirectory(prefix="alongside-") as name:
        folder = Path(name)
        for path, content in files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(content)
        (folder / "app/modules").mkdir(exist_ok=True)
        # componentize-py adds the active environment's packages, which the fingerprint omits.
        (folder / "lib/site-packages").mkdir(parents=True)
        environment = {**os.environ, "VIRTUAL_ENV": name, "RUST_BACKTRACE": "0"}
        command = [sys.executable, "-c", "import componentize_py; componentize_py.script()"]
        command += ["-d", f"{name}/wit", "-w", "guest", "componentize", "alongside_exports"]
        command += ["-p", f"{name}/app", "-o", f"{name}/guest.wasm"]
        done = subprocess.run(
            command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, check=False
        )
        if done.returncode != 0:
            said = done.stderr.decode(errors="replace").split("AssertionError: ", 1)[-1]
            report = said.partition("\nCaused by:")[0].strip() or said.strip()
            raise BuildError(
                f"componentize-py could not load the guest:\n{report or done.returncode}",
                "its definitions and imports run at build time, in Python 3.14 under WASI, "
                "with no native modules, threads, processes or network",
            )
        return (folder / "guest.wasm").read_bytes()


def _keep(entry: Path, component: bytes) -> None:
    # A host uses the cache only if it is private.
    for folder in (entry.parent.parent, entry.parent):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=entry.parent) as scratch:
        whole = Path(scratch, entry.name)
        whole.write_bytes(component)
        whole.replace(entry)
    by_use = sorted(entry.parent.glob("*.wasm"), key=lambda it: it.stat().st_mtime)
    for stale in by_use[:-_KEPT_COMPONENTS]:
        stale.unlink()
