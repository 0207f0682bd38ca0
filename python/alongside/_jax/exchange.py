"""Passing bytes between the processes of a JAX job, by JAX's own collectives."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from numpy.typing import NDArray

PIECE_BYTES = 16 << 20
"""How much each process sends at once. A device holds that much of all of theirs."""
_FIRST_BYTES = 1 << 10


def exchange(own: bytes, representatives: Sequence[Any]) -> list[bytes]:
    """What each process gave, where `representatives` has one of JAX's devices for each.

    All of those processes must call it, at the same place among their other collectives.
    """
    gather = _gatherer(tuple(representatives))
    # Most fit whole in the round that says how long they are.
    message = (8 + len(own)).to_bytes(8, "little") + own
    rounds = [gather(message[:_FIRST_BYTES], _FIRST_BYTES)]
    sizes = [int.from_bytes(first[:8], "little") for first in rounds[0]]
    # Few widths, since each is compiled.
    width = min(1 << max(sizes).bit_length(), PIECE_BYTES)
    for start in range(_FIRST_BYTES, max(sizes), width):
        rounds.append(gather(message[start : start + width], width))
    return [b"".join(pieces[nth] for pieces in rounds)[8:size] for nth, size in enumerate(sizes)]


@functools.cache
def _gatherer(representatives: tuple[Any, ...]) -> Callable[[bytes, int], list[bytes]]:
    mesh = jax.sharding.Mesh(np.array(representatives), ("processes",))
    rows = jax.NamedSharding(mesh, jax.P("processes"))
    replicate = jax.jit(lambda rows: rows, out_shardings=jax.NamedSharding(mesh, jax.P()))

    def gather(own: bytes, width: int) -> list[bytes]:
        row: NDArray[np.uint8] = np.frombuffer(own.ljust(width, b"\0"), np.uint8)[np.newaxis]
        # The caller may have a mesh of its own in force.
        with jax.set_mesh(mesh), jax.transfer_guard("allow"), jax.disable_jit(False):
            split = jax.make_array_from_callback((len(representatives), width), rows, lambda _: row)
            return [piece.tobytes() for piece in np.asarray(replicate(split))]

    return gather
