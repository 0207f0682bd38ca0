"""The hardware and the versions that a run's figures belong to."""

import os
import platform
import re
from importlib.metadata import version
from pathlib import Path

from peers import ROOT

_PACKAGES = ["NumPy", "JAX", "Ray", "EnvPool", "Gymnasium", "gymnax"]


def cores() -> int:
    return len(os.sched_getaffinity(0))


def describe() -> str:
    cpus = Path("/proc/cpuinfo").read_text()
    model = _find(r"^model name\s*: (.+)", cpus) or platform.machine()
    kind = "a virtual machine" if re.search(r"\bhypervisor\b", cpus) else "a machine"
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    lock = (ROOT / "Cargo.lock").read_text()
    versions = {
        "Linux": _find(r"^(\d+\.\d+)", platform.release()),
        "Alongside": _find(r'^name = "alongside"\nversion = "(.+)"', lock),
        "Wasmtime": _find(r'^name = "wasmtime"\nversion = "(.+)"', lock),
        "Rust": _find(r"^rustc (\S+)", os.environ["BENCH_RUSTC"]),
        "Python": platform.python_version(),
        **{name: version(name) for name in _PACKAGES},
    }
    listed = ", ".join(f"{name} {number}" for name, number in versions.items())
    return f"Measured on {kind} with {cores()} cores ({model}) and {memory:.0f} GiB: {listed}."


def _find(pattern: str, text: str) -> str | None:
    found = re.search(pattern, text, re.MULTILINE)
    return found[1] if found else None
