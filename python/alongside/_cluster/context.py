"""What all that belongs to one cluster shares, and the native module's way back into Python."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, Literal, Protocol

from alongside import _native
from alongside._arrays import tensors
from alongside._arrays.array import Array
from alongside._arrays.mesh import Mesh, PartitionSpec, own_id
from alongside._arrays.sharding import Sharding, as_mesh, lengths
from alongside._calls import values as plain_values
from alongside._calls.future import Future
from alongside._cluster.device import Device, is_device
from alongside._cluster.events import Dispatcher
from alongside._errors import InvalidArgumentError
from alongside._jax import keys
from alongside._jax.detect import is_foreign, is_jax

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from alongside._jax.transfers import Transfers

# The ids that a call was told to run on: None if it was not told, and False inside a `per_device`.
Named = tuple[int, ...] | Literal[False] | None


class Hosts(Protocol):
    """Hosts that were started for one cluster. They end when they are stopped or dropped."""

    def stop(self) -> None: ...


# A compiled program keeps its cluster open, though nothing in Python may refer to that any more.
_KEPT: set[Hosts] = set()


class Context:
    """A cluster, with the JAX device that each of its devices is beside, if there are any."""

    def __init__(
        self, native: _native.Cluster, events: Dispatcher, pairing: Sequence[Any] | None
    ) -> None:
        self.native = native
        self.events = events
        self.pairing = None if pairing is None else tuple(pairing)
        self.hosts: Hosts | None = None
        self.scripts: dict[int, list[Any]] = {}
        """The loaded Python functions that others may share globals with, by their module."""
        self.records = plain_values.Records()
        self._ids = {device: nth for nth, device in enumerate(self.pairing or ())}
        self.foreign = frozenset(nth for device, nth in self._ids.items() if is_foreign(device))
        """The ids of the devices that other processes of the job run."""

    @functools.cached_property
    def jax_transfers(self) -> Transfers:
        """Moves JAX's arrays to and from this cluster. Asking for it imports JAX."""
        from alongside._jax.transfers import Transfers

        return Transfers()

    def keep_hosts(self) -> None:
        """Has the cluster's own hosts, if it has any, outlive every reference to it."""
        if self.hosts is not None:
            _KEPT.add(self.hosts)

    def close(self) -> None:
        """See `Cluster.close`."""
        try:
            self.native.close()
            self.log_output()
        finally:
            if self.hosts is not None:
                _KEPT.discard(self.hosts)
                self.hosts.stop()

    def id_of(self, device: Any) -> int:
        """Our id for one of our devices, or for the JAX device that it is beside."""
        its_own = own_id(device)
        if isinstance(device, Device):
            return its_own
        if device not in self._ids:
            raise InvalidArgumentError(
                f"no device of the cluster is beside JAX's {device!r}\n"
                "  help: make the cluster with `Cluster.beside(jax.devices())`"
            )
        return self._ids[device]

    def placement(self, where: Any) -> int | tuple[int, ...]:
        """The id of one device, or those of several, or of a mesh's or a sharding's."""
        if is_device(where):
            return self.id_of(where)
        if isinstance(where, Sharding) or is_jax(where, "sharding.Sharding"):
            ids = tuple(self.resolve(where).devices())
        elif isinstance(where, Mesh) or is_jax(where, "sharding.Mesh"):
            ids = tuple(map(self.id_of, where.devices.flat))
        elif isinstance(where, Iterable) and not isinstance(where, str | bytes):
            ids = tuple(map(self.id_of, getattr(where, "flat", where)))
        else:
            raise InvalidArgumentError(
                f"expected a device or a list of them, such as `cluster.devices`, but got {where!r}"
            )
        return ids

    def resolve(self, where: Any) -> _native.Sharding:
        """A sharding, a device or a list of devices, as a sharding by this cluster's ids."""
        if is_jax(where, "sharding.Sharding"):
            from alongside._jax import arrays as jax_arrays

            where = jax_arrays.from_jax_sharding(where)
        if isinstance(where, Sharding):
            return where._resolve(self.id_of)
        if isinstance(where, Mesh) or is_jax(where, "sharding.Mesh"):
            raise InvalidArgumentError("a mesh alone is not a sharding: use `NamedSharding`")
        if isinstance(where, PartitionSpec) or is_jax(where, "sharding.PartitionSpec"):
            raise InvalidArgumentError(
                f"{where!r} alone is not a sharding: use `NamedSharding(mesh, {where!r})`"
            )
        ids = self.placement(where)
        return _native.Sharding.single(ids) if isinstance(ids, int) else _native.Sharding.split(ids)

    def spec(self, like: Any) -> _native.Spec:
        """The spec of anything that has a shape and a dtype."""
        shape, dtype = like.shape, like.dtype
        if is_jax(like, "Array") or is_jax(like, "ShapeDtypeStruct"):
            from alongside._jax import arrays as jax_arrays

            shape, dtype = jax_arrays.plain_type(like)
        sharding = getattr(like, "sharding", None)
        resolved = None if sharding is None else self.resolve(sharding)
        weak_type = bool(getattr(like, "weak_type", False))
        spec = _native.Spec(tensors.dtype_name(dtype), lengths(shape), resolved, weak_type)
        return spec.labelled(keys.label(like))

    # The rest is called by the native module. A hook that cannot convert an argument gives a
    # description of it, so that the error can say where it lay and what was expected.

    def tensor_argument(
        self, value: Any, named: Named, borrow: bool
    ) -> _native.Array | _native.Tensor | str:
        if isinstance(value, Future):
            value = value._as_argument()
        if isinstance(value, Array):
            return value._native
        try:
            if self.pairing is not None and named is not False and is_jax(value, "Array"):
                placed = self.jax_transfers.argument(self, value, named, borrow)
                if placed is not None:
                    return placed
            if not (tensors.is_array_like(value) or isinstance(value, _TENSOR_LIKE)):
                return plain_values.describe(value)
            array = tensors.as_numpy(value)
            # An `__array__` may fill the same buffer again for the next argument.
            is_stable = isinstance(value, type(array)) or is_jax(value, "Array")
            return tensors.from_numpy(array, borrow and is_stable)
        except InvalidArgumentError as error:
            return f"{plain_values.describe(value)}: {_one_line(error)}"

    def mesh_argument(self, value: Any, _: Named) -> _native.Mesh | str:
        if not (isinstance(value, Mesh) or is_jax(value, "sharding.Mesh")):
            return plain_values.describe(value)
        return as_mesh(value)._resolve(self.id_of)

    def sharding_argument(self, value: Any, _: Named) -> _native.Sharding | str:
        try:
            return self.resolve(value)
        except InvalidArgumentError as error:
            return f"{plain_values.describe(value)}: {_one_line(error)}"

    simplify = staticmethod(plain_values.simplify)
    variant = plain_values.Variant

    def describe(self, value: Any) -> str:
        advice = "; inside `jax.jit`, use the functions from `obj.xla()`"
        return plain_values.describe(value) + (advice if is_jax(value, "core.Tracer") else "")

    def record(self, name: str, fields: tuple[str, ...], values: list[Any]) -> Any:
        return self.records.of(name, fields)._make(values)

    def array(self, native: _native.Array) -> Array:
        return Array._wrap(native, self)

    def tensor(self, native: _native.Tensor) -> NDArray[Any]:
        return tensors.to_numpy(native)

    def mesh(self, native: _native.Mesh) -> Mesh:
        return Mesh._wrap(native)

    def sharding(self, native: _native.Sharding) -> Sharding:
        return Sharding._wrap(native)

    def log_output(self) -> None:
        self.events.log_output()


# A string is left out: one that is given for a tensor is far more likely a path, given by mistake.
_TENSOR_LIKE = (bool, int, float, complex, list, tuple, range, memoryview, bytearray)


def _one_line(error: Exception) -> str:
    return str(error).replace("\n  help:", ";")
