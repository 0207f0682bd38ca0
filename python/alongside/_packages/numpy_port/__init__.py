"""The edits that make NumPy in a guest give the answers that it gives on a 64-bit machine."""

from __future__ import annotations

import hashlib
import re
import shutil
from pathlib import Path

from alongside._packages.errors import PackageError, RefusedError
from alongside._packages.numpy_port import floats, integers, sorting, streams, traps
from alongside._packages.numpy_port.edits import MismatchError, Sources
from alongside._packages.store import Package

BUILD_TOOLS = ["cython==3.3.2", "meson-python==0.22.1"]

# A release that the edits happened to fit could still hold new code that needs one.
_VERSIONS = re.compile(r"2\.4\.[0-6]")
LATEST = "2.4.6"
_USE_LATEST = f"run `alongside packages add numpy=={LATEST}`"

_MARK = "numpy/_core/include/numpy/npy_guest.h"
_STAMPED = "_distributor_init.py"
_ONLY_FOR_TESTS_AND_BUILDS = [
    *("**/tests", "**/*.pyi", "_core/*_tests.*.so", "_core/_simd.*.so", "_core/include"),
    *("_core/lib", "random/lib", "random/_examples"),
]


def can_build(version: str) -> bool:
    return bool(_VERSIONS.fullmatch(version))


def check_version(version: str) -> None:
    if not can_build(version):
        raise RefusedError(
            f"NumPy {version} cannot be built for a guest; 2.4.0 to {LATEST} can",
            f"{_USE_LATEST}, and for the same answers on the host, `pip install numpy=={LATEST}`",
        )


def files() -> list[Path]:
    """Those that decide what is built."""
    return sorted(path for path in Path(__file__).parent.iterdir() if path.suffix in (".py", ".h"))


def apply(sdist: Path) -> None:
    """Edits the unpacked sources."""
    numpy = Sources(sdist / "numpy")
    try:
        # A library of this machine must not be found.
        Sources(sdist).rewrite(
            "meson.options", r"^(option\('(blas|lapack)', .*value: )'auto'", r"\1'none'"
        )
        integers.widen(numpy)
        floats.mend(numpy)
        sorting.add_kernel(numpy)
        streams.connect(numpy)
        traps.avoid(numpy)
        numpy.rewrite(_STAMPED, r"\Z", _stamp())
    except MismatchError as error:
        raise PackageError(f"cannot patch NumPy's sources: {error}", _USE_LATEST) from None


def _stamp() -> str:
    digest = hashlib.sha256(b"".join(file.read_bytes() for file in files()))
    return f"# Alongside's port {digest.hexdigest()[:16]}\n"


def why_outdated(package: Package) -> str | None:
    """What to tell the user, if this is a NumPy that was built with other edits than these."""
    if package.name != "numpy":
        return None
    stamped = package.folder / "numpy" / _STAMPED
    if not stamped.is_file() or stamped.read_bytes().endswith(_stamp().encode()):
        return None
    return (
        "NumPy for guests was built by another version of Alongside, and may be slower or lack "
        f"fixes; run `alongside packages add numpy=={package.version}`"
    )


def check_build(unpacked: Path) -> None:
    """Refuses a wheel that was built without the edits."""
    if not (unpacked / _MARK).exists():
        raise RefusedError(
            "this wheel of NumPy was not built by Alongside, so its integers would silently wrap "
            "at 32 bits",
            "run `alongside packages add numpy`",
        )


def trim(unpacked: Path) -> None:
    """Removes what would only make each image larger."""
    for pattern in _ONLY_FOR_TESTS_AND_BUILDS:
        for path in list((unpacked / "numpy").glob(pattern)):
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink(missing_ok=True)
