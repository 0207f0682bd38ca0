"""Where a jitted call runs, and how its arrays lie there."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterable, Sequence
from typing import Any

import jax
import numpy as np
from jax.sharding import AbstractMesh, AxisType, Mesh

from alongside._arrays.sharding import SplitSharding
from alongside._cluster.device import Device
from alongside._errors import InvalidArgumentError
from alongside._jax.xla.site import EACH, ROWS, WHOLE, BufferSpec, Partitioning


@dataclasses.dataclass(frozen=True)
class Placement:
    """A list of devices, or any single one."""

    ids: tuple[int, ...] | None
    beside: tuple[Any, ...] | None
    """JAX's device beside each, if the cluster is paired."""
    spanning: bool = False
    """Whether other processes run some of them."""

    @property
    def count(self) -> int | None:
        return None if self.ids is None else len(self.ids)

    @property
    def replicated(self) -> Partitioning:
        """How a tensor lies that every device has whole."""
        return WHOLE if self.ids is None else Partitioning("mesh", (("devices", len(self.ids)),))

    def partitioning(self, shape: tuple[int, ...], sharding: Any) -> Partitioning:
        """How an array lies, given a sharding of ours or of JAX's, or None."""
        if self.ids is None:
            return WHOLE
        mesh = getattr(sharding, "mesh", None)
        if mesh is None:
            self._check_order(sharding.devices if isinstance(sharding, SplitSharding) else sharding)
            return ROWS if shape else self.replicated
        axes = tuple(mesh.shape.items())
        if isinstance(mesh, AbstractMesh):
            given, wanted = [mesh.size], [len(self.ids)]
        else:
            paired = self.beside if isinstance(mesh, Mesh) else None
            given = [device.id for device in mesh.devices.flat]
            wanted = [device.id for device in paired] if paired else list(self.ids)
        if given != wanted:
            what = "size" if isinstance(mesh, AbstractMesh) else "devices"
            raise InvalidArgumentError(
                f"a spec's mesh has the {what} {given}, but the call's has {wanted}\n"
                "  help: call `.on(...)` with the mesh's devices, in its order"
            )
        dims = (
            (names,) if isinstance(names, str) else tuple(names or ()) for names in sharding.spec
        )
        return Partitioning("mesh", axes, tuple(dims))

    def _check_order(self, devices: Any) -> None:
        """A split over a list of devices is always over the call's, so it must name those."""
        if not isinstance(devices, list | tuple):
            return
        ours = [Device(device_id) for device_id in self.ids or ()]
        if list(devices) not in (ours, list(self.beside or ())):
            raise InvalidArgumentError(
                f"a spec is split over {list(devices)}, but the call runs on {ours}\n"
                "  help: call `.on(...)` with the spec's devices, in their order"
            )

    def typed_sharding(self, array: Any) -> Any:
        """An array's sharding, if its type says all about it and it is for these devices."""
        sharding = jax.typeof(array).sharding
        explicit = sharding.mesh.are_all_axes_explicit and sharding.mesh.size == self.count
        return sharding if explicit else None

    def participants(
        self, buffers: Sequence[BufferSpec], arrays: Iterable[Any]
    ) -> tuple[Mesh | AbstractMesh | None, bool]:
        """The mesh that runs a call, and whether each of its devices keeps to its own parts."""
        meshes = [
            jax.sharding.get_abstract_mesh(),
            *(jax.typeof(array).sharding.mesh for array in arrays),
        ]
        found = next((mesh for mesh in meshes if mesh.size > 1), None)
        if not self.beside or len(self.beside) == 1 or (found and found.size != self.count):
            self._check_gathering(f"the program's mesh must have the call's {self.count} devices")
            return found, False
        # With nothing to shard, a mesh of our own would only clash with one that the program has.
        if not (found or self.spanning) and all(
            buffer.partitioning in (WHOLE, EACH) for buffer in buffers
        ):
            return None, False

        split = {buffer.partitioning.axes for buffer in buffers if any(buffer.partitioning.dims)}
        if found and (not split or found.explicit_axes):
            axes, types = found.shape_tuple, found.axis_types
        else:
            axes = min(split, default=(("devices", len(self.beside)),))
            types = (AxisType.Auto,) * len(axes)
        if split - {axes}:
            meshes = [dict(shape) for shape in sorted({*split, axes})]
            raise InvalidArgumentError(f"the call's arrays must share one mesh, but have {meshes}")
        names, sizes = zip(*axes, strict=True)
        # JAX has no uneven shards, so it cannot have left such an array in parts.
        if any(
            buffer.partitioning == ROWS and buffer.shape[0] % math.prod(sizes) for buffer in buffers
        ):
            self._check_gathering(f"each first axis must divide evenly among {self.count} devices")
            return found, False
        return Mesh(np.reshape(self.beside, sizes), names, axis_types=types), True

    def _check_gathering(self, rule: str) -> None:
        """Gathering the operands makes the call from one process, which must run all of it."""
        if self.spanning:
            raise InvalidArgumentError(f"in a call that spans processes, {rule}")
