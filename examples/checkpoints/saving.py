"""Which device writes what, to which file."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

import jax
import numpy as np
from blocks import Block
from manifest import CheckpointError, Entry, Piece, named_leaves

import alongside

# The safetensors crate counts a tensor's bits, and a file's bytes, in a guest's 32-bit `usize`.
PIECE_BYTES = 256 << 20
FILE_BYTES = 2 << 30


@dataclass
class Excerpt:
    """Consecutive elements of the call's shard number `shard`, from the element `first` on."""

    key: str
    shard: int
    first: int
    shape: tuple[int, ...]


@dataclass
class File:
    name: str
    excerpts: list[Excerpt] = field(default_factory=list)


@dataclass
class Call:
    """Arrays that lie on the same devices, and the files that each of those writes of them."""

    arrays: list[alongside.Array] = field(default_factory=list)
    files: dict[alongside.Device, list[File]] = field(default_factory=dict)


class Plan:
    """Has a tree's arrays on the cluster, and gives each distinct shard to one of its holders."""

    def __init__(self, cluster: alongside.Cluster, tree: Any) -> None:
        self.calls: dict[frozenset[alongside.Device], Call] = defaultdict(Call)
        self.entries: dict[str, Entry] = {}
        self.file_bytes: dict[str, int] = {}
        self._device_bytes: Counter[alongside.Device] = Counter()
        for name, leaf in named_leaves(tree).items():
            array = _placed(cluster, name, leaf)
            pieces = self._assign(name, array)
            self.entries[name] = Entry(array.dtype.name, array.shape, prng_of(leaf), pieces)

    def _assign(self, name: str, array: alongside.Array) -> list[Piece]:
        call = self.calls[frozenset(array.sharding.devices)]
        call.arrays.append(array)
        holders = defaultdict(list)
        for device, index in array.sharding.devices_indices_map(array.shape).items():
            call.files.setdefault(device, [])
            holders[Block.of(index, array.shape)].append(device)
        pieces = []
        for shard, devices in holders.items():
            for first, block in shard.split(PIECE_BYTES // array.dtype.itemsize):
                writer = min(devices, key=self._device_bytes.__getitem__)
                file = self._room(call.files[writer], writer, block.size * array.dtype.itemsize)
                key = f"{name}{block}"
                file.excerpts.append(Excerpt(key, len(call.arrays) - 1, first, block.shape))
                pieces.append(Piece(file.name, key, block))
        return pieces

    def _room(self, files: list[File], device: alongside.Device, size_bytes: int) -> File:
        if not files or self.file_bytes[files[-1].name] + size_bytes > FILE_BYTES:
            files.append(File(f"device-{device.id}.{len(self.file_bytes)}.safetensors"))
            self.file_bytes[files[-1].name] = 0
        self.file_bytes[files[-1].name] += size_bytes
        self._device_bytes[device] += size_bytes
        return files[-1]


def prng_of(leaf: Any) -> str | None:
    """The name of the dtype, if the leaf holds JAX's random keys."""
    dtype = getattr(leaf, "dtype", np.bool_)
    return str(dtype) if jax.numpy.issubdtype(dtype, jax.dtypes.prng_key) else None


def _placed(cluster: alongside.Cluster, name: str, leaf: Any) -> alongside.Array:
    """The leaf on the cluster's devices: where it already is, or beside JAX's, or on the first."""
    try:
        if isinstance(leaf, alongside.Array):
            array = leaf
        else:
            array = cluster.put(leaf, None if isinstance(leaf, jax.Array) else cluster.devices[0])
    except alongside.InvalidArgumentError as error:
        hint = "\n  help: JAX's arrays need a cluster that is `beside` their devices"
        raise CheckpointError(f"{name!r}: {error}{hint * isinstance(leaf, jax.Array)}") from None
    if array.dtype.kind in "OT" or array.dtype == np.complex128:
        raise CheckpointError(f"{name!r} is of {array.dtype}, which safetensors cannot hold")
    if array.is_deleted():
        raise CheckpointError(f"{name!r} has been deleted")
    return array
