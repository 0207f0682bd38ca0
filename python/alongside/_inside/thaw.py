"""Every instance starts from one image of memory, made at build time. This renews what must differ.

componentize-py itself seeds the `random` module's own generator, and reads the environment.
"""

from __future__ import annotations

import contextlib
import functools
import random
import sys
import time
from collections.abc import Iterator
from typing import Any

_unseeded: dict[int, random.Random] = {}


def mend_clocks() -> None:
    """WASI has no processor time, and libc's stand-in would count from the build's start."""
    time.process_time, time.process_time_ns = time.monotonic, time.monotonic_ns


@contextlib.contextmanager
def watching_generators() -> Iterator[None]:
    """Notes the generators that are left to seed themselves."""
    seed = random.Random.seed

    def noting(self: random.Random, a: Any = None, version: int = 2) -> None:
        _unseeded.pop(id(self), None)
        if a is None:
            _unseeded[id(self)] = self
        seed(self, a, version)

    random.Random.seed = noting  # type: ignore[method-assign]
    try:
        yield
    finally:
        random.Random.seed = seed  # type: ignore[method-assign]


@functools.cache
def once() -> None:
    for generator in _unseeded.values():
        generator.seed()
    if logging := sys.modules.get("logging"):
        vars(logging)["_startTime"] = time.time_ns()
