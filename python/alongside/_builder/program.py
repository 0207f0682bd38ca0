"""A guest's program: its steps and the user's own modules, as data for an image to run."""

from __future__ import annotations

import logging
import os
import pickle
import sys
from collections.abc import Iterator

from alongside._builder import changes
from alongside._builder.capture import Capture
from alongside._builder.locations import Location, is_native
from alongside._inside import archive, files
from alongside._inside.program import STEPS

# A project's package may hold a whole data set.
_MAX_DATA_BYTES = 64 << 20
_MAX_DATA_FILES = 10_000


def pack(capture: Capture) -> bytes:
    own = list(capture.modules.own.values())
    roots = list(dict.fromkeys(str(path.parent) for location in own for path in location.paths))
    steps = [
        ("modules", roots, [location.name for location in own]),
        ("script", os.path.basename(sys.argv[0]) if sys.argv else ""),
        ("log level", _log_level()),
        *capture.steps,
        ("settings", changes.settings()),
    ]
    members = [(STEPS, pickle.dumps(steps, protocol=5)), *_contents(own)]
    return archive.write(members, compress=False)


def _log_level() -> int:
    """The level that the script has set. If it has not set logging up, all but DEBUG is shown."""
    root = logging.getLogger()
    return root.level if root.handlers else min(root.level, logging.INFO)


def _contents(own: list[Location]) -> Iterator[tuple[str, bytes]]:
    """Each file, under the path that it has here, so that tracebacks name that."""
    found = [
        (os.path.join(path.parent, name), file)
        for location in own
        for path in location.paths
        for name, file in location._replace(paths=(path,)).files()
    ]
    yield from ((path, file.read_bytes()) for path, file in found if file.suffix == ".py")
    data = [(os.path.getsize(file), path, file) for path, file in found if file.suffix != ".py"]
    total = 0
    for nth, (size, path, file) in enumerate(sorted(data)):
        total += size
        if is_native(file):
            reason = "it is native code"
        elif total > _MAX_DATA_BYTES or nth >= _MAX_DATA_FILES:
            reason = "a class takes only so much of its packages' data; give it `read_dirs`"
        elif not os.access(file, os.R_OK):
            reason = "the controller may not read it"
        else:
            yield path, file.read_bytes()
            continue
        yield path + files.LEFT_OUT, reason.encode()
