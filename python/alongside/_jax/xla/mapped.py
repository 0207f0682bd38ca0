"""Calls inside `shard_map`, where each of the mesh's devices has its own arguments and results.

The devices still make one call on the object together. The nth device of the mesh brings the
arguments of the call's nth device, as if each argument were a `per_device`.
"""

from __future__ import annotations

import math
from typing import Any

import jax

from alongside._errors import InvalidArgumentError
from alongside._jax.xla.placement import Placement
from alongside._jax.xla.site import EACH, BufferSpec


def is_inside(placement: Placement) -> bool:
    """Whether the call is inside `shard_map`. It refuses a mesh that does not suit the call."""
    mesh = jax.sharding.get_abstract_mesh()
    if not mesh.manual_axes:
        return False
    if not mesh.are_all_axes_manual:
        raise InvalidArgumentError(
            f"inside `shard_map`, all axes of the mesh must be manual, "
            f"not only {mesh.manual_axes}\n"
            "  help: leave out `axis_names`, or make the call outside, on the sharded arrays"
        )
    if mesh.size != (placement.count or 1):
        raise InvalidArgumentError(
            f"inside `shard_map`, each of the mesh's {mesh.size} devices calls its own instance, "
            f"but the object is on {placement.count or 1}\n"
            "  help: use `obj.on(mesh).xla()`"
        )
    # A single device that was named alone has nothing to share out.
    return placement.count is not None


def rank() -> Any:
    """This device's position in the mesh."""
    return jax.lax.axis_index(jax.sharding.get_abstract_mesh().axis_names)


def stacked(buffer: BufferSpec, count: int) -> BufferSpec:
    """The buffer of all devices. A tensor's spec is of one device's, unless a mesh splits it."""
    if buffer.partitioning == EACH:
        return buffer
    sizes, shape = dict(buffer.partitioning.axes), list(buffer.shape)
    for axis, names in enumerate(buffer.partitioning.dims):
        shape[axis] //= math.prod(sizes[name] for name in names)
    return BufferSpec(buffer.dtype, (count, *shape), EACH)


def varying(array: jax.Array) -> jax.Array:
    """Tells JAX that each device may have another value."""
    known = jax.typeof(array).manual_axis_type.varying
    axes = tuple(name for name in jax.sharding.get_abstract_mesh().axis_names if name not in known)
    marked: jax.Array = jax.lax.pcast(array, axes, to="varying")
    return marked
