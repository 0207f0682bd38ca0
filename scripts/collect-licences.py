#!/usr/bin/env python3
"""Prints the licence notices of the crates that a wheel links, from the crates' own files.

scripts/collect-licences.py >LICENSE-THIRD-PARTY.txt
"""

import json
import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
GUEST_TARGET = "wasm32-wasip2"
NOTICE_NAME = re.compile(r"(un)?licen[cs]e|copying|copyright|notice", re.IGNORECASE)
SOURCE_SUFFIXES = {".rs", ".c", ".h", ".py"}
RULE = "=" * 100

INTRODUCTION = """\
Alongside's native module, its modules for sandboxes and its bundled examples are built from the
crates below, and from Rust's standard library (MIT OR Apache-2.0). The list comes first. The text
of each notice follows once, under the names of all the files that hold it.
"""


def output(*command: str) -> str:
    return subprocess.check_output(command, cwd=ROOT, encoding="utf-8")


def linked(folder: str, target: str, *selection: str) -> Iterator[dict[str, Any]]:
    """Cargo's record of each crate that is linked into `folder`'s, apart from Alongside's own."""
    manifest = ["--locked", "--manifest-path", f"{folder}/Cargo.toml"]
    shown = ["--edges=normal,no-proc-macro", "--prefix=none", f"--target={target}", *selection]
    tree = output("cargo", "tree", *manifest, *shown)
    names = {tuple(line.split()[:2]) for line in tree.splitlines()}
    known = ["--format-version=1", f"--filter-platform={target}"]
    for crate in json.loads(output("cargo", "metadata", *manifest, *known))["packages"]:
        if crate["source"] and (crate["name"], f"v{crate['version']}") in names:
            yield crate


def notices(crate: dict[str, Any]) -> dict[str, str]:
    """The crate's notices by their paths, with those of any code that it has copied from others."""
    folder = Path(crate["manifest_path"]).parent
    return {
        file.relative_to(folder).as_posix(): file.read_text("utf-8", "replace").strip("\n")
        for file in sorted(folder.rglob("*"))
        if NOTICE_NAME.match(file.name) and file.suffix not in SOURCE_SUFFIXES and file.is_file()
    }


def main() -> int:
    crates = [
        *linked("python", output("rustc", "--print", "host-tuple").strip()),
        *linked("python/sandbox", GUEST_TARGET, "--workspace"),
        *linked("examples/guests", GUEST_TARGET, "--workspace"),
    ]
    by_name = {f"{crate['name']} {crate['version']}": crate for crate in crates}
    lines, files_by_text = [INTRODUCTION], defaultdict(list)
    for name, crate in sorted(by_name.items()):
        found = notices(crate)
        if not found and not crate["license"]:
            print(f"error: the crate {name} states no licence", file=sys.stderr)
            return 1
        lines.append(f"{name} ({crate['license'] or 'see its notice'})")
        if not found:
            lines.append("    This crate has no notice file.")
            lines += [
                f"    {credit}" for credit in [*crate["authors"], crate["repository"]] if credit
            ]
        for path, text in found.items():
            files_by_text[text].append(f"{name}: {path}")
    for text, files in files_by_text.items():
        lines += ["", RULE, *files, RULE, "", text]
    sys.stdout.buffer.write("\n".join([*lines, ""]).encode())
    return 0


if __name__ == "__main__":
    sys.exit(main())
