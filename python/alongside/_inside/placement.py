"""Meshes, shardings and a shard's place, as a Python guest sees them. Devices are ids."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from alongside._inside import device, ndarrays


class Place(NamedTuple):
    """Where a shard lies in its array."""

    whole_shape: tuple[int, ...]
    offset: tuple[int, ...]
    """The index in the whole array of the shard's first element."""
    replica: int
    """Which of the devices that hold this same part this one is, from 0."""


def place(shard: Any) -> Place:
    """Inside a guest, where this device's shard of an array lies in the whole array.

    Args:
        shard: An array argument of the present call, as it was given. Any other array, such as a
            slice or a copy of an argument, is taken to be a whole array.

    Returns:
        A named tuple. `whole_shape` is the shape of the whole array. `offset` is the index there
            of the shard's first element. `replica` is this device's number, from 0, among the
            devices that hold the same shard.
    """
    handle = getattr(shard, "_handle", None) or ndarrays.source_of(shard)
    if handle is None:
        return Place(tuple(shard.shape), (0,) * len(shard.shape), 0)
    whole_shape, offset, replica = handle.place()
    return Place(tuple(whole_shape), tuple(offset), replica)


@dataclass(frozen=True)
class Mesh:
    """Devices on named axes. They are listed in row-major order."""

    devices: tuple[int, ...]
    axis_names: tuple[str, ...]
    axis_sizes: tuple[int, ...]
    axis_types: tuple[str, ...]

    @property
    def shape(self) -> dict[str, int]:
        """Each axis's size, by its name."""
        return dict(zip(self.axis_names, self.axis_sizes, strict=True))

    @property
    def size(self) -> int:
        """How many devices there are."""
        return len(self.devices)

    @property
    def coordinates(self) -> tuple[int, ...] | None:
        """This device's index along each axis, if it is in the mesh."""
        if device.id() not in self.devices:
            return None
        position, sizes = self.devices.index(device.id()), self.axis_sizes
        return tuple(position // math.prod(sizes[nth + 1 :]) % n for nth, n in enumerate(sizes))

    @property
    def _description(self) -> Any:
        return self.devices, self.axis_names, self.axis_sizes, self.axis_types


@dataclass(frozen=True)
class Sharding:
    """A way to spread an array over devices."""

    devices: tuple[int, ...]
    mesh: Mesh | None
    spec: tuple[Any, ...]
    """For each leading axis of an array, the mesh axes that split it. Empty without a mesh."""
    memory_kind: str
    _blocks: tuple[tuple[int, ...], ...] = field(repr=False)
    """For each device, which piece it holds of each leading axis."""
    _lengths: tuple[int, ...] | None = field(repr=False)
    """The rows of each device, where shards of other lengths were joined."""
    _description: str = field(repr=False)

    @property
    def shard_count(self) -> int:
        """How many distinct shards there are. Replicas count once."""
        return len(set(self._blocks))

    @property
    def shard_number(self) -> int | None:
        """Which of the distinct shards this device holds, if it is one of the devices."""
        if device.id() not in self.devices:
            return None
        return sorted(set(self._blocks)).index(self._blocks[self._position()])

    @property
    def replica(self) -> int | None:
        """Which of the devices that hold this device's shard this one is, from 0."""
        if device.id() not in self.devices:
            return None
        return self._blocks[: self._position()].count(self._blocks[self._position()])

    def region(self, shape: Sequence[int]) -> tuple[slice, ...]:
        """This device's part of an array of this shape, as an index for NumPy."""
        block, region = self._blocks[self._position()], [slice(0, length) for length in shape]
        for axis, nth in enumerate(block):
            count = max(each[axis] for each in self._blocks) + 1
            size, extra = divmod(shape[axis] if axis < len(shape) else -1, count)
            lengths = self._lengths or [size + (each < extra) for each in range(count)]
            if size < 0 or (extra and self.mesh) or sum(lengths) != shape[axis]:
                raise ValueError(f"axis {axis} of {tuple(shape)} cannot be split by {self}")
            region[axis] = slice(sum(lengths[:nth]), sum(lengths[: nth + 1]))
        return tuple(region)

    def _position(self) -> int:
        if device.id() not in self.devices:
            raise ValueError(f"device {device.id()} is not among {list(self.devices)}")
        return self.devices.index(device.id())
