"""Running componentize-py, which links CPython, runs a module in it, and keeps the memory."""

from __future__ import annotations

import importlib.metadata
import os
import shlex
import subprocess
import sys
import sysconfig
from collections.abc import Iterable
from pathlib import Path

from alongside._builder.errors import BuildError, MissingToolError

_SERIES = "0.25."

APP = "alongside_exports"
"""The module that is run. It is in `app/`, which the sandbox sees as `/0`, and may write to."""


def run(folder: Path) -> bytes:
    """Builds the world `guest` in `folder/wit` from `folder/app`."""
    version()
    # componentize-py adds the active environment's packages, which are not the guest's.
    (folder / "lib/site-packages").mkdir(parents=True, exist_ok=True)
    environment = {**os.environ, "VIRTUAL_ENV": str(folder), "RUST_BACKTRACE": "0"}
    command = [sys.executable, "-c", "import componentize_py; componentize_py.script()"]
    command += ["-d", f"{folder}/wit", "-w", "guest", "componentize", APP]
    command += ["-p", f"{folder}/app", "-o", f"{folder}/guest.wasm"]
    done = subprocess.run(
        command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, check=False
    )
    if done.returncode != 0:
        said = done.stderr.decode(errors="replace").split("AssertionError: ", 1)[-1]
        report = said.partition("\nCaused by:")[0].strip() or said.strip()
        raise BuildError(
            f"componentize-py could not load the guest:\n{report or done.returncode}",
            "imports run as it is built, in Python 3.14 under WASI, with no processes or network",
        )
    return (folder / "guest.wasm").read_bytes()


def write(folder: Path, files: Iterable[tuple[str, bytes]]) -> None:
    for path, content in files:
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)


def version() -> str:
    try:
        found = importlib.metadata.version("componentize-py")
    except importlib.metadata.PackageNotFoundError:
        found = ""
    if not found.startswith(_SERIES):
        raise MissingToolError(
            f"a Python guest is built with componentize-py {_SERIES}x, "
            + (f"but {found} is installed" if found else "which is not installed"),
            _how_to_install(),
        )
    return found


def _how_to_install() -> str:
    python, wanted = shlex.quote(sys.executable), shlex.quote(f"componentize-py=={_SERIES}*")
    # pip refuses to install into a Python that the system's package manager has marked as its own.
    marker = Path(sysconfig.get_path("stdlib"), "EXTERNALLY-MANAGED")
    if sys.prefix != sys.base_prefix or not marker.exists():
        return f"run `{python} -m pip install {wanted}`"
    return f"run `{python} -m venv .venv && . .venv/bin/activate && pip install {wanted}`"
