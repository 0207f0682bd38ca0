"""Every instance starts from one image of memory. This seeds again what seeded itself in it."""

from __future__ import annotations

import contextlib
import gc
import os
import pickle
import random
import sys
from collections.abc import Iterator
from typing import Any

_python: dict[int, random.Random] = {}
_numpy: list[Any] = []
_renewals = 0
_first_states: list[Any] | None = None


@contextlib.contextmanager
def watching() -> Iterator[None]:
    """Notes the generators that are made without a seed, and not given a state afterwards."""
    generator: Any = random.Random
    seed, setstate, urandom = generator.seed, generator.setstate, os.urandom
    entropies: set[int] = set()

    def noting_seed(self: random.Random, a: Any = None, version: int = 2) -> None:
        _python.pop(id(self), None)
        if a is None:
            _python[id(self)] = self
        seed(self, a, version)

    def noting_setstate(self: random.Random, state: Any) -> None:
        _python.pop(id(self), None)
        setstate(self, state)

    def noting_urandom(size: int) -> bytes:  # NumPy's entropy comes through here.
        drawn = urandom(size)
        entropies.add(int.from_bytes(drawn, "big"))
        return drawn

    generator.seed, generator.setstate = noting_seed, noting_setstate
    vars(random)["_urandom"] = noting_urandom
    try:
        yield
    finally:
        generator.seed, generator.setstate = seed, setstate
        vars(random)["_urandom"] = urandom
    if numpy := sys.modules.get("numpy.random"):
        _numpy.extend(
            found
            for found in gc.get_objects()
            if issubclass(type(found), numpy.BitGenerator)
            and found is not numpy.get_bit_generator()
            and isinstance(entropy := getattr(found.seed_seq, "entropy", None), int)
            and entropy in entropies
        )


def reseed() -> None:
    for seed in (random.seed, *(generator.seed for generator in _python.values())):
        seed(int.from_bytes(os.urandom(32), "big"))
    if numpy := sys.modules.get("numpy.random"):
        numpy.seed(memoryview(os.urandom(32)).cast("I").tolist())
    for bits in _numpy:
        bits.__init__()


def renew() -> bool:
    """Reseeds, unless the user's modules have used the generators. It says whether it did.

    Those modules run between its first two uses in one memory.
    """
    global _renewals, _first_states
    _renewals += 1
    if _renewals == 2 and _first_states != _states():
        return False
    reseed()
    _first_states = _states() if _renewals == 1 else None
    return True


def _states() -> list[Any]:
    states: list[Any] = [random.getstate(), *(each.getstate() for each in _python.values())]
    if numpy := sys.modules.get("numpy.random"):
        states.append(pickle.dumps([numpy.get_state(False), *(bits.state for bits in _numpy)]))
    return states
