"""An image: CPython, the standard library and one set of packages, imported already."""

from __future__ import annotations

import itertools
import json
import tempfile
from pathlib import Path
from typing import NamedTuple

from alongside._builder import cache, componentize, packing, patches, world
from alongside._builder.errors import BuildError
from alongside._builder.locations import is_native, walk
from alongside._builder.progress import Progress
from alongside._builder.selection import TIME_ZONES, Package
from alongside._inside import files
from alongside._packages import wasm

_PACKAGE = Path(__file__).parent.parent
_APP = b"from alongside._inside.start import start\n\nstart(globals())\n"
_RECIPE = "image packing patches instructions libc_files constants inlining hot_functions"
_FAILURES_SECTION = "alongside:import-failures"

# These load on first use, which would be in every instance.
_LAZY = {"numpy": ["numpy.fft", "numpy.linalg", "numpy.ma", "numpy.random", "numpy.typing"]}


class Standalone(NamedTuple):
    """A guest that is built into its image."""

    wit: str
    program: bytes


def build(
    packages: list[Package],
    kept: cache.Cache,
    progress: Progress,
    guest: Standalone | None = None,
) -> bytes:
    """The image, from the cache if the same one has been built before."""
    own = _own_files()
    recipe = [Path(__file__).with_name(f"{name}.py").read_bytes() for name in _RECIPE.split()]
    fingerprints = [packing.fingerprint(package) for package in packages]
    digest = cache.digest([*own.values(), *recipe, guest.program if guest else b""])
    name = f"{cache.key(componentize.version(), digest, fingerprints, guest and guest.wit)}.wasm"
    if image := kept.get(name):
        return image
    listed = ", ".join(sorted({package.distribution for package in packages} - {TIME_ZONES}))
    activity = "Building Python for guests" + f", with {listed}" * bool(listed)
    progress.begin(activity if guest is None else "Building a standalone Python component")
    with kept.building(on_wait=lambda: progress.begin("Waiting for another process's build")):
        return kept.get(name) or kept.put(name, _build(own, packages, kept, guest))


def check_imports(image: bytes, wanted: dict[str, str | None]) -> None:
    """Refuses a guest that needs a package which failed as the image imported it."""
    failures = json.loads(bytes(wasm.find_custom(image, _FAILURES_SECTION) or b"{}"))
    for module, chain in wanted.items():
        top = module.partition(".")[0]
        if chain is not None and top in failures:
            report, _, advice = failures[top].partition("\n  help: ")
            raise BuildError(
                f"{chain} uses `{top}`, which cannot be imported in a sandbox:\n{report}",
                advice or "do that work in the controller, and pass its result",
            )


def _build(
    own: dict[str, bytes], packages: list[Package], kept: cache.Cache, guest: Standalone | None
) -> bytes:
    parts = [*packing.archives(packages, kept), *([guest.program] if guest else [])]
    starts = [0, *itertools.accumulate(map(len, parts))][:-1]
    tops = [package.location.name for package in packages]
    plan = {
        "archives": starts[:-1] if guest else starts,
        "program": starts[-1] if guest else None,
        "imports": [*tops, *(name for top in tops for name in _LAZY.get(top, []))],
    }
    natives = (
        (f"app{files.PACKAGES}/{name}", path.read_bytes())
        for package in packages
        for name, path in package.location.files()
        if package.location.kind == "added" and is_native(path)
    )
    given = {
        f"app/{componentize.APP}.py": _APP,
        "app/archive": b"".join(parts),
        "app/plan.json": json.dumps(plan).encode(),
        "wit/guest.wit": (guest.wit if guest else world.EMPTY).encode(),
    }
    with tempfile.TemporaryDirectory(prefix="alongside-") as name:
        componentize.write(Path(name), itertools.chain(own.items(), given.items(), natives))
        component = componentize.run(Path(name))
        report = json.loads(Path(name, "app/report.json").read_bytes())
        whole = Path(name, "app/archive").read_bytes()  # The build has added to it.
    hooks = patches.StackHooks(*report["stack_hooks"])
    failures = wasm.custom_section(_FAILURES_SECTION, json.dumps(report["failures"]).encode())
    return patches.finish(component, whole, hooks) + failures


def _own_files() -> dict[str, bytes]:
    """The part of this package that goes into every image, by its paths in the build's folder."""
    paths = {
        "app/alongside/__init__.py": _PACKAGE / "_guest_api.py",
        "app/alongside/_colocated.py": _PACKAGE / "_colocated.py",
        **dict(walk(_PACKAGE / "_builder/wit", "wit/deps/guest")),
        **dict(walk(_PACKAGE / "_builder/wasi", "wit/deps")),
    }
    for name, path in walk(_PACKAGE / "_inside", "app/alongside/_inside"):
        paths[f"app/{path.name}" if is_native(path) else name] = path
    return {name: path.read_bytes() for name, path in paths.items()}
