"""The standard library and each package as an archive, with bytecode from the guest's own Python.

Compiling takes much memory for a moment, which an image would keep. So it has a run of its own.
"""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from alongside._builder import cache, componentize
from alongside._builder.errors import BuildError, MissingToolError
from alongside._builder.locations import is_native, walk
from alongside._builder.selection import Package
from alongside._inside import archive, files

_WORLD = b"package local:component;\nworld guest {}\n"

# It goes on where an earlier run has trapped, past the file that was too deep for that run's stack.
_COMPILER = b"""\
import marshal, os, warnings

warnings.simplefilter("ignore")
LEFT_OUT = {"__pycache__", "ensurepip", "idlelib", "site-packages", "tkinter", "turtledemo", "venv"}
if os.path.isdir("/0/trees/python"):
    for folder, inner, names in os.walk("/python"):
        inner[:] = [name for name in inner if name not in LEFT_OUT and "config-" not in name]
        os.makedirs("/0/trees" + folder, exist_ok=True)
        for name in names:
            path = f"{folder}/{name}"
            with open(path, "rb") as old, open("/0/trees" + path, "wb") as new:
                new.write(old.read())
for folder, inner, names in os.walk("/0/trees"):
    inner[:] = [name for name in inner if name != "tests"]
    for path in [f"{folder}/{name}" for name in names if name.endswith(".py")]:
        if not os.path.exists(path + ".code"):
            with open(path, "rb") as source, open(path + ".code", "wb") as code:
                try:
                    filename = path.removeprefix("/0/trees")
                    code.write(marshal.dumps(compile(source.read(), filename, "exec", 0, True)))
                except Exception:
                    pass
"""


def fingerprint(package: Package) -> str:
    """Changes whenever one of the package's files does."""
    location = package.location
    if location.kind == "added":  # The name of its folder has a hash of its content.
        return cache.key(location)
    stats = [(name, os.stat(path)) for name, path in location.files()]
    return cache.key(package, [(name, stat.st_size, stat.st_mtime_ns) for name, stat in stats])


def archives(packages: list[Package], kept: cache.Cache) -> list[bytes]:
    """The standard library's archive, and then each package's."""
    recipe = (
        componentize.version(),
        Path(__file__).read_bytes(),
        Path(archive.__file__).read_bytes(),
    )
    wanted: dict[str, Package | None] = {f"{cache.key(recipe)}.files": None}
    wanted |= {f"{cache.key(recipe, fingerprint(each))}.files": each for each in packages}
    found = {name: kept.get(name) for name in wanted}
    if missing := {name: wanted[name] for name, entry in found.items() if entry is None}:
        found |= {name: kept.put(name, made) for name, made in _pack(missing)}
    return [cache.content(entry or b"") for entry in found.values()]


def _pack(missing: dict[str, Package | None]) -> Iterator[tuple[str, bytes]]:
    with tempfile.TemporaryDirectory(prefix="alongside-") as name:
        folder = Path(name)
        trees = folder / "app/trees"
        given = [(f"app/{componentize.APP}.py", _COMPILER), ("wit/guest.wit", _WORLD)]
        componentize.write(folder, given)
        contents = {entry: dict(_contents(each)) for entry, each in missing.items() if each}
        for each in contents.values():
            componentize.write(
                trees, ((path[1:], each[path]) for path in each if path.endswith(".py"))
            )
        if None in missing.values():
            (trees / "python").mkdir(parents=True)
        _compile(folder)

        for entry, package in missing.items():
            if package is None:
                library = walk(trees / "python", files.LIBRARY)
                packed = {
                    path: file.read_bytes() for path, file in library if file.suffix != ".code"
                }
            else:
                packed = contents[entry]
            for path in list(packed):
                code = trees / f"{path[1:]}.code"
                if path.endswith(".py") and code.is_file() and code.stat().st_size:
                    packed[path + files.BYTECODE] = code.read_bytes()
            yield entry, archive.write(packed.items(), compress=True)


def _compile(folder: Path) -> None:
    done = 0
    while True:
        try:
            componentize.run(folder)
            return
        except BuildError as error:
            before, done = done, len(list(folder.rglob("*.code")))
            if done == before or isinstance(error, MissingToolError):
                raise


def _contents(package: Package) -> Iterator[tuple[str, bytes]]:
    for name, path in package.location.files():
        inside = f"{files.PACKAGES}/{name}"
        if not is_native(path):
            yield inside, path.read_bytes()
        elif package.location.kind == "added":  # It is linked, and only has to be found.
            yield inside, b""
        else:
            stem = path.name.partition(".")[0]
            reason = f"`{stem}` is native code; run `{package.command}`"
            yield f"{os.path.dirname(inside)}/{stem}.so{files.LEFT_OUT}", reason.encode()
    if package.metadata is not None and package.metadata.is_dir():
        for name, path in walk(package.metadata, package.metadata.name):
            yield f"{files.PACKAGES}/{name}", path.read_bytes()
