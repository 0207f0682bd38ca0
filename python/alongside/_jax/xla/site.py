"""What is fixed about a call when it is traced. The handlers have the same, in Rust."""

from __future__ import annotations

from typing import Any, Literal, NamedTuple


class Partitioning(NamedTuple):
    """How an array is spread over a call's devices."""

    kind: Literal["whole", "each", "rows", "mesh"]
    axes: tuple[tuple[str, int], ...] = ()
    """The name and the size of each axis of the mesh."""
    dims: tuple[tuple[str, ...], ...] = ()
    """For each axis of the array, those of the mesh that split it."""


WHOLE = Partitioning("whole")
"""One value for all devices."""
EACH = Partitioning("each")
"""A value for each device, stacked along a new first axis."""
ROWS = Partitioning("rows")
"""Split along the first axis."""


class BufferSpec(NamedTuple):
    """An operand or a result, as a whole."""

    dtype: str
    shape: tuple[int, ...]
    partitioning: Partitioning


Choice = int | str | tuple[Any, ...]
"""What a type leaves open: a list's length or a case's index, a string, or a result's keys."""


class Site(NamedTuple):
    """A call in a compiled program. It names no object."""

    fingerprint: int
    class_name: str
    method: int
    devices: int | None
    """The length of the list of devices, or None for a single device."""
    beside: bool
    """Whether each of JAX's devices has only its own part of each array."""
    spanning: bool
    """Whether its devices are in several processes."""
    operands: tuple[BufferSpec, ...]
    results: tuple[BufferSpec, ...]
    argument_choices: tuple[Choice, ...]
    result_choices: tuple[Choice, ...]
    mapped: bool
    """Whether it is inside `shard_map`, where no array is a part of a larger one."""
