"""Meshes and partition specs, as in JAX."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from alongside import _native
from alongside._cluster.device import Device, is_device
from alongside._errors import InvalidArgumentError

if TYPE_CHECKING:
    from numpy.typing import NDArray

IdOf = Callable[[Any], int]
Entry = str | Sequence[str] | None


def own_id(device: Any) -> int:
    """A device's id as its own library numbers it."""
    if not is_device(device):
        raise InvalidArgumentError(f"expected a device, such as `cluster.devices[0]`: {device!r}")
    if not isinstance(device.id, int) or not 0 <= device.id < 1 << 32:
        raise InvalidArgumentError(f"there is no device {device.id!r}")
    return device.id


class PartitionSpec(tuple[Entry, ...]):
    """For each leading axis of an array, the mesh axes that split it: a name, several, or None."""

    __slots__ = ()

    def __new__(cls, *entries: Entry) -> PartitionSpec:
        names = [_axis_names(entry) for entry in entries]
        return super().__new__(cls, (axes[0] if len(axes) == 1 else axes or None for axes in names))

    def __getnewargs__(self) -> tuple[Entry, ...]:
        return tuple(self)

    def __repr__(self) -> str:
        return f"P({', '.join(map(repr, self))})"

    def _dims(self) -> list[tuple[str, ...]]:
        return [_axis_names(entry) for entry in self]


def _axis_names(entry: object) -> tuple[str, ...]:
    if entry is None or isinstance(entry, str):
        return () if entry is None else (entry,)
    if isinstance(entry, tuple | list) and all(isinstance(name, str) for name in entry):
        return tuple(entry)
    raise InvalidArgumentError(f"a spec's entry is a name, a tuple of names or None: {entry!r}")


class Mesh:
    """Devices arranged on named axes.

    Args:
        devices: An array of devices, with one axis for each name.
        axis_names: The axes' names, outermost first.
        axis_types: For each axis, "auto", "explicit" or "manual", or JAX's `AxisType`.
    """

    __slots__ = ("_devices", "_native")

    def __init__(
        self, devices: Any, axis_names: str | Sequence[str], axis_types: Sequence[Any] | None = None
    ) -> None:
        import numpy as np

        self._devices: NDArray[Any] = np.array(devices, dtype=object)
        self._devices.flags.writeable = False
        names = _axis_names(axis_names)
        types = ["auto"] * len(names) if axis_types is None else axis_types
        if not len(names) == len(types) == self._devices.ndim:
            raise InvalidArgumentError(
                f"the devices have the shape {self._devices.shape}, which needs a name and a type "
                f"for each axis, but got {len(names)} names and {len(types)} types"
            )
        types = [str(getattr(kind, "name", kind)).lower() for kind in types]
        axes = list(zip(names, self._devices.shape, types, strict=True))
        self._native = _native.Mesh([own_id(device) for device in self._devices.flat], axes)

    @classmethod
    def _wrap(cls, native: _native.Mesh) -> Mesh:
        import numpy as np

        axes = native.axes()
        devices = np.array([Device(device_id) for device_id in native.devices()], dtype=object)
        shape = [size for _, size, _ in axes]
        return cls(devices.reshape(shape), [axis[0] for axis in axes], [axis[2] for axis in axes])

    @property
    def devices(self) -> NDArray[Any]:
        """The devices, with one axis for each name."""
        return self._devices

    @property
    def axis_names(self) -> tuple[str, ...]:
        """The axes' names, outermost first."""
        return tuple(self.shape)

    @property
    def axis_types(self) -> tuple[str, ...]:
        """How JAX treats each axis. It has no effect on what lies where."""
        return tuple(kind for _, _, kind in self._native.axes())

    @property
    def shape(self) -> dict[str, int]:
        """Each axis's size, by its name."""
        return {name: size for name, size, _ in self._native.axes()}

    @property
    def size(self) -> int:
        """How many devices there are."""
        return self._devices.size

    def _resolve(self, id_of: IdOf) -> _native.Mesh:
        """The mesh by one cluster's ids, which for JAX's devices may not be their own."""
        return _native.Mesh([id_of(device) for device in self._devices.flat], self._native.axes())

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Mesh):
            return NotImplemented
        return self._native == other._native and [*self._devices.flat] == [*other._devices.flat]

    def __hash__(self) -> int:
        return hash(self._native)

    def __reduce__(self) -> tuple[Any, ...]:
        return Mesh, (self._devices, self.axis_names, self.axis_types)

    def __repr__(self) -> str:
        return f"Mesh({self.shape}, devices={self._native.devices()})"
