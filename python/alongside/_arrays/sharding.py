"""Ways to spread an array over devices."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from alongside import _native
from alongside._arrays.mesh import IdOf, Mesh, PartitionSpec, own_id
from alongside._cluster.device import Device
from alongside._errors import InvalidArgumentError
from alongside._jax.detect import is_jax


class Sharding:
    """Which device holds what. `print` draws it."""

    __slots__ = ("_devices", "_native")

    def __init__(self, native: _native.Sharding, devices: Iterable[Any], kind: str | None) -> None:
        self._native = native if kind is None else native.with_memory_kind(kind)
        self._devices = tuple(devices)

    @staticmethod
    def _wrap(native: _native.Sharding) -> Sharding:
        made: Sharding
        if named := native.named_parts():
            return NamedSharding(
                Mesh._wrap(named[0]), PartitionSpec(*named[1]), native.memory_kind()
            )
        made = object.__new__(SingleDeviceSharding if native.is_single() else SplitSharding)
        Sharding.__init__(made, native, map(Device, native.devices()), None)
        return made

    @property
    def devices(self) -> list[Any]:
        """Its devices, in the order of an array's `shards`."""
        return list(self._devices)

    @property
    def memory_kind(self) -> str:
        """JAX's label: "device", "pinned_host" or "unpinned_host". Shards are in host memory."""
        return self._native.memory_kind()

    @property
    def is_fully_replicated(self) -> bool:
        """Whether every device holds the whole array."""
        return self._native.is_replicated()

    def devices_indices_map(self, shape: Sequence[int]) -> dict[Any, tuple[slice, ...]]:
        """Each device's part of an array of this shape."""
        regions = self._native.regions(lengths(shape))
        return {
            device: as_slices(region) for device, region in zip(self._devices, regions, strict=True)
        }

    def _resolve(self, id_of: IdOf) -> _native.Sharding:
        """The sharding by one cluster's ids, which for JAX's devices may not be their own."""
        if all(isinstance(device, Device) for device in self._devices):
            return self._native
        return self._renumbered(id_of).with_memory_kind(self.memory_kind)

    def _renumbered(self, id_of: IdOf) -> _native.Sharding:
        ids = [id_of(device) for device in self._devices]
        return (
            _native.Sharding.single(*ids)
            if self._native.is_single()
            else _native.Sharding.split(ids)
        )

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Sharding):
            return NotImplemented
        return self._native == other._native and self._devices == other._devices

    def __hash__(self) -> int:
        return hash(self._native)

    def __reduce__(self) -> tuple[Any, ...]:
        if not all(isinstance(device, Device) for device in self._devices):
            raise TypeError("a sharding of JAX's devices cannot be pickled")
        return _unpickle, (self._native.to_json(),)

    def __str__(self) -> str:
        return str(self._native)

    def _described(self, arguments: str) -> str:
        kind = "" if self.memory_kind == "device" else f", memory_kind={self.memory_kind!r}"
        return f"{type(self).__name__}({arguments}{kind})"


class SingleDeviceSharding(Sharding):
    """The whole array on one device."""

    __slots__ = ()

    def __init__(self, device: Any, memory_kind: str | None = None) -> None:
        super().__init__(_native.Sharding.single(own_id(device)), [device], memory_kind)

    def __repr__(self) -> str:
        return self._described(repr(self._devices[0]))


class SplitSharding(Sharding):
    """The first axis split over a list of devices, as `numpy.array_split` does.

    A result that was joined from shards of other lengths has one of these too, which keeps them.
    """

    __slots__ = ()

    def __init__(self, devices: Iterable[Any], memory_kind: str | None = None) -> None:
        devices = tuple(devices)
        super().__init__(_native.Sharding.split([*map(own_id, devices)]), devices, memory_kind)

    def __repr__(self) -> str:
        return self._described(repr(self.devices))


class NamedSharding(Sharding):
    """An array's axes split over a mesh's, by JAX's rules. Either may be JAX's own."""

    __slots__ = ("_mesh", "_spec")

    def __init__(self, mesh: Any, spec: Any, memory_kind: str | None = None) -> None:
        self._mesh, self._spec = as_mesh(mesh), _as_partition_spec(spec)
        native = _native.Sharding.named(self._mesh._native, self._spec._dims())
        super().__init__(native, self._mesh.devices.flat, memory_kind)

    @property
    def mesh(self) -> Mesh:
        """The devices."""
        return self._mesh

    @property
    def spec(self) -> PartitionSpec:
        """Which of the mesh's axes split each of the array's."""
        return self._spec

    def _renumbered(self, id_of: IdOf) -> _native.Sharding:
        return _native.Sharding.named(self._mesh._resolve(id_of), self._spec._dims())

    def __repr__(self) -> str:
        return self._described(f"{self._mesh!r}, {self._spec!r}")


def as_mesh(mesh: Any) -> Mesh:
    """Our mesh, or JAX's as ours."""
    if isinstance(mesh, Mesh):
        return mesh
    if is_jax(mesh, "sharding.Mesh"):
        return Mesh(mesh.devices, mesh.axis_names, mesh.axis_types)
    raise InvalidArgumentError(f"expected a mesh of devices, but got a `{type(mesh).__name__}`")


def _as_partition_spec(spec: Any) -> PartitionSpec:
    if isinstance(spec, PartitionSpec):
        return spec
    if not is_jax(spec, "sharding.PartitionSpec"):
        raise InvalidArgumentError(f"expected a partition spec, such as `P('x', None)`: {spec!r}")
    if getattr(spec, "unreduced", None):
        raise InvalidArgumentError(f"{spec} holds partial sums, which are not shards of an array")
    return PartitionSpec(*getattr(spec, "partitions", spec))


def lengths(shape: Iterable[Any]) -> tuple[int, ...]:
    """A shape, checked as far as the native module's integers need."""
    try:
        checked = tuple(length.__index__() for length in shape)
    except (TypeError, AttributeError):
        raise InvalidArgumentError(f"a shape is a sequence of integers, not {shape!r}") from None
    if not all(0 <= length < 1 << 63 for length in checked):
        raise InvalidArgumentError(f"the shape {checked} has a length that is out of range")
    return checked


def as_slices(region: Iterable[tuple[int, int]]) -> tuple[slice, ...]:
    """A region as an index for NumPy."""
    return tuple(slice(start, stop) for start, stop in region)


def _unpickle(text: str) -> Sharding:
    return Sharding._wrap(_native.Sharding.from_json(text))


# Stored pickles have this name.
_unpickle.__module__ = "alongside._sharding"
