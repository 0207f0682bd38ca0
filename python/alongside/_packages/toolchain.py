"""The compiler and the Python that build packages, fetched once into the cache."""

from __future__ import annotations

import hashlib
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from alongside._packages.cache import locked
from alongside._packages.steps import Log, say

TOOLS = Path(__file__).parent / "tools"
"""Scripts that the toolchain's own Python runs, and the files that they use."""

_INSTALLER = "py-rattler==0.30.0"
# The guest's own version, for its headers. The build with a GIL.
_PYTHON = ["python ==3.14.0 *_cp314", "pip ==26.2.1"]
_PROGRAMS = [
    "ziglang==0.17.1",  # clang and lld 22, with the headers of WASI and libc++.
    "componentize-py==0.25.1",  # The libraries that a guest runs with.
    "build==1.6.1",
    "ninja==1.13.2",
]
_SYSROOT_SOURCES = ["sysroot.py", "cc.sh", "runtime.c"]
_NETWORK = "the toolchain comes from PyPI and conda-forge; check that both can be reached"


@dataclass(frozen=True)
class Toolchain:
    folder: Path

    @property
    def python(self) -> Path:
        return self.folder / "python/bin/python"

    @property
    def sysroot(self) -> Path:
        return self.folder / "sysroot"

    def script(self, name: str, *arguments: str | Path) -> list[str | Path]:
        """The command that runs one of `TOOLS`."""
        return [self.python, "-u", "-B", "-P", "-s", TOOLS / name, *arguments]


def fetch(home: Path) -> Toolchain:
    """The toolchain under `home`, which is made if it is not whole."""
    digest = hashlib.sha256(repr([_PYTHON, _PROGRAMS]).encode())
    for name in _SYSROOT_SOURCES:
        digest.update((TOOLS / name).read_bytes())
    toolchain = Toolchain(home / "toolchains" / digest.hexdigest()[:16])
    # Its programs hold their own paths, so it is made in place, and this file comes last.
    whole = toolchain.folder / "whole"
    with locked(home / "locks/toolchain", lambda: say("Waiting for the toolchain")):
        if not whole.exists():
            say(f"Fetching the toolchain into {toolchain.folder}")
            shutil.rmtree(toolchain.folder, ignore_errors=True)
            _make(toolchain, Log(home / "logs/toolchain.log"))
            whole.touch()
    return toolchain


def _make(toolchain: Toolchain, log: Log) -> None:
    installer = toolchain.folder / "installer"
    log.run(
        "make a virtual environment",
        [sys.executable, "-m", "venv", installer],
        "install Python's `venv` module, or set ALONGSIDE_PYTHON to a Python that has it",
    )
    python = installer / "bin/python"
    pip = ["-m", "pip", "install", "--only-binary", ":all:"]
    log.run(f"install {_INSTALLER}", [python, *pip, _INSTALLER], _NETWORK)
    log.run(
        "install Python 3.14",
        [python, "-I", TOOLS / "conda.py", toolchain.folder / "python", installer, *_PYTHON],
        _NETWORK,
    )
    shutil.rmtree(installer)
    log.run("install the compiler", [toolchain.python, "-s", *pip, *_PROGRAMS], _NETWORK)
    log.run(
        "set up the guest's headers and libraries",
        toolchain.script("sysroot.py", toolchain.sysroot),
        "run the command again; if it fails again, report it with the log",
    )
