"""Runs what every instance will, as an image is built, and leaves no trace of it.

Python fills its caches, and rewrites a function's instructions, in its first few runs. An instance
would otherwise copy a page of the shared memory for each such change.
"""

from __future__ import annotations

import linecache
import logging
import marshal
import pickle
import sys
import traceback

from alongside._inside import archive, files, importer, program, randomness, server
from alongside._inside.functions import Deferred
from alongside._inside.interface import MARSHAL_VERSION, Export, Function, Parameter, Type

_ROUNDS = 70
_FILENAME = "<warm-up>"
_SOURCE = """
class Sample:
    def __init__(self, x):
        self.x = [x + 1.0, 'y']
    def add(self, x):
        return x + len(self.x)
"""


def run() -> None:
    traceback.format_exception(ValueError())
    logging.root.setLevel(logging.INFO)  # What most programs ask for.
    stored, targets = _program(), dict(server.targets)

    def read(offset: int, length: int) -> bytes:
        return stored[offset : offset + length]

    for _ in range(_ROUNDS):
        randomness.reseed()
        server.run(files.Tree(archive.members(read), read))
        for path in ("sample.constructor", "sample.add"):
            if isinstance(why := server.call(marshal.dumps((path, 1), MARSHAL_VERSION), []), str):
                raise RuntimeError(why)
        del files.trees[0], sys.modules[program.MODULE], linecache.cache[_FILENAME]
    importer.bytecode.clear()
    server.forget(targets)


def _program() -> bytes:
    parameters = (Parameter("x", Type("int"), False, False),)
    functions = (
        Function("__init__", "constructor", "constructor", parameters, Type("none"), ""),
        Function("add", "add", "method", parameters, Type("int"), ""),
    )
    export = Export(Deferred(_sample), "sample", functions, "")
    steps: list[tuple[object, ...]] = [
        ("modules", [], []),
        ("log level", logging.INFO),
        ("at", _FILENAME, 1),
        ("define", "Sample", _SOURCE),
        ("bind", program.EXPORTS, pickle.dumps([export], protocol=5)),
        ("import", __name__),
        ("settings", {}),
    ]
    return archive.write([(program.STEPS, pickle.dumps(steps, protocol=5))], compress=False)


def _sample() -> object:
    return sys.modules[program.MODULE].Sample
