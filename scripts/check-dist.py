#!/usr/bin/env python3
"""Checks that wheels and sdists hold the files that git tracks for them, and no others.

A wheel must also hold the licence notices of its crates, and a description without relative links.

scripts/check-dist.py dist/*
"""

import argparse
import re
import subprocess
import sys
import tarfile
import zipfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

ROOT = Path(__file__).resolve().parents[1]
PACKAGE = "python/alongside"
CRATES = ["arrays", "protocol", "transport", "host", "controller", "cli", "xla"]
NATIVE_MODULE = "alongside/_native.abi3.so"
WHEEL_TAG = "-cp310-abi3-manylinux_2_28_"

NOTICES = "licenses/LICENSE-THIRD-PARTY.txt"
# A crate of the native module, and one of each module that runs inside a sandbox.
NOTICED_CRATES = ["wasmtime", "wit-bindgen", "libzstd-rs-sys"]

# maturin rewrites these, to leave out the crates that an sdist lacks.
MANIFESTS = {"Cargo.toml", "Cargo.lock", "pyproject.toml"}

MAX_SDIST_BYTES = 5 << 20
MAX_WHEEL_BYTES = 100_000_000  # PyPI's limit for one file.


def tracked(*paths: str) -> dict[str, Path]:
    """The tracked files under `paths`, by their names. A link to a folder gives all of its own."""
    listed = subprocess.check_output(["git", "ls-files", "-z", *paths], cwd=ROOT, text=True)
    files: dict[str, Path] = {}
    for name in filter(None, listed.split("\0")):
        if (ROOT / name).is_dir():
            folder = (ROOT / name).resolve().relative_to(ROOT).as_posix()
            files |= {name + key.removeprefix(folder): it for key, it in tracked(folder).items()}
        else:
            files[name] = ROOT / name
    return files


def differences(found: dict[str, bytes], wanted: dict[str, Path], made: set[str]) -> Iterator[str]:
    """`made` names the files that the build makes, whose content is not known."""
    for name in sorted(wanted.keys() | found.keys() | made):
        if name not in found:
            yield f"it lacks {name}"
        elif name not in wanted and name not in made:
            yield f"it should not hold {name}"
        elif name not in wanted or PurePosixPath(name).name in MANIFESTS:
            continue
        elif found[name] != wanted[name].read_bytes():
            yield f"its {name} differs from the checkout's"


def check_sdist(path: Path) -> Iterator[str]:
    with tarfile.open(path) as archive:
        opened = {member.name: archive.extractfile(member) for member in archive}
        found = {name.partition("/")[2]: file.read() for name, file in opened.items() if file}
    python = [PACKAGE, "python/src", "python/Cargo.toml"]
    sources = tracked(*CRATES, *python, *MANIFESTS, "README.md", "DESCRIPTION.md", "LICENSE")
    tests = tuple(f"{crate}/{folder}/" for crate in CRATES for folder in ["tests", ".fuzz"])
    wanted = {name: file for name, file in sources.items() if not name.startswith(tests)}
    yield from differences(found, wanted, {"PKG-INFO"})
    if path.stat().st_size > MAX_SDIST_BYTES:
        yield f"it is larger than {MAX_SDIST_BYTES} bytes"


def check_wheel(path: Path) -> Iterator[str]:
    with zipfile.ZipFile(path) as archive:
        found = {name: archive.read(name) for name in archive.namelist() if name[-1] != "/"}
    metadata = "-".join(path.name.split("-")[:2]) + ".dist-info"
    wanted = {name.removeprefix("python/"): file for name, file in tracked(PACKAGE).items()}
    wanted[f"{metadata}/licenses/LICENSE"] = ROOT / "LICENSE"
    made = {f"{metadata}/{name}" for name in ["METADATA", "RECORD", "WHEEL", "entry_points.txt"]}
    made |= {name for name in found if name.startswith(f"{metadata}/sboms/")}
    yield from differences(found, wanted, made | {NATIVE_MODULE, f"{metadata}/{NOTICES}"})
    notices = found.get(f"{metadata}/{NOTICES}", b"").decode()
    for crate in NOTICED_CRATES:
        if not re.search(rf"^{crate} \S+: LICENSE", notices, re.MULTILINE):
            yield f"it lacks the licence of the crate {crate}"
    description = found.get(f"{metadata}/METADATA", b"").decode()
    for link in re.findall(r"\]\((?!https://)([^)]*)\)", description):
        yield f"its description has the relative link {link}"
    if WHEEL_TAG not in path.name:
        yield f"its name lacks {WHEEL_TAG}"
    if path.stat().st_size > MAX_WHEEL_BYTES:
        yield f"it is larger than {MAX_WHEEL_BYTES} bytes"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    problems = [
        f"error: {path}: {problem}"
        for path in parser.parse_args().files
        for problem in (check_wheel if path.suffix == ".whl" else check_sdist)(path)
    ]
    for problem in problems:
        print(problem, file=sys.stderr)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
