"""Arrays that stay on their devices."""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING, Any

from alongside import _native as native_module
from alongside._arrays import dlpack, tensors
from alongside._arrays.sharding import Sharding, as_slices
from alongside._arrays.spec import ShapeDtypeStruct
from alongside._cluster.device import Device

if TYPE_CHECKING:
    import jax
    import numpy as np
    from numpy.typing import NDArray

    from alongside._cluster.context import Context


class Array:
    """An immutable array whose shards are kept on devices, from `Cluster.put` or from a call.

    `numpy.asarray` reads it: one replica of each shard is fetched, once, and the value is
    read-only. `print` draws which device holds what.
    """

    _native: native_module.Array
    _context: Context

    def __init__(self) -> None:
        raise TypeError("an Array comes from `Cluster.put` or from a call")

    @classmethod
    def _wrap(cls, native: native_module.Array, context: Context) -> Array:
        array = object.__new__(cls)
        array._native, array._context = native, context
        return array

    @functools.cached_property
    def _spec(self) -> ShapeDtypeStruct:
        return ShapeDtypeStruct._wrap(self._native.spec())

    @property
    def shape(self) -> tuple[int, ...]:
        """The length of each axis of the whole array."""
        return self._spec.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of its elements."""
        return self._spec.dtype

    @property
    def size(self) -> int:
        """How many elements it has."""
        return math.prod(self.shape)

    @property
    def ndim(self) -> int:
        """How many axes it has."""
        return len(self.shape)

    @property
    def weak_type(self) -> bool:
        """JAX's flag for an array that was made from a bare Python number."""
        return self._spec.weak_type

    @property
    def sharding(self) -> Sharding:
        """Which device holds what."""
        sharding: Sharding = self._spec.sharding
        return sharding

    @property
    def shards(self) -> list[Shard]:
        """Each device's part, in the sharding's order. No data is fetched until it is asked for."""
        return self._shards.copy()

    @functools.cached_property
    def _shards(self) -> list[Shard]:
        return [Shard(native) for native in self._native.shards()]

    @property
    def addressable_shards(self) -> list[Shard]:
        """The shards that this process can read: all of them, unless it is one of a JAX job's."""
        return [shard for shard in self.shards if shard.device.id not in self._context.foreign]

    def to_jax(self, sharding: Any = None) -> jax.Array:
        """The array in JAX, with each shard on the JAX device beside its own. Nothing is gathered.

        Shards of unequal lengths are refused, and so are 64-bit values that JAX, with x64 off,
        could not hold exactly. An array that was put or specified as random keys becomes keys.

        Args:
            sharding: Another of JAX's shardings or devices to give it, which does gather it.
        """
        return self._context.jax_transfers.to_jax(self, sharding)

    def block_until_ready(self) -> Array:
        """Waits until the call that promised it has ended, and raises that call's error.

        No data is fetched. `jax.block_until_ready` calls this too.
        """
        self._native.ready()
        return self

    def delete(self) -> None:
        """Frees its shards and its cached value. Calls already submitted are unharmed."""
        self._native.delete()

    def is_deleted(self) -> bool:
        """Whether it has been deleted. Its shape, dtype and sharding still read."""
        return self._native.is_deleted()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        import numpy as np

        value = tensors.to_numpy(self._native.read())
        if copy is False and dtype is not None and dtype != value.dtype:
            raise ValueError(f"reading {value.dtype} as {dtype} needs a copy")
        return np.array(value, dtype=dtype) if copy else np.asarray(value, dtype=dtype)

    def __dlpack__(self, **options: Any) -> Any:
        return dlpack.export(self.__array__(), options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return dlpack.CPU

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a scalar array has no length")
        return self.shape[0]

    def __bool__(self) -> bool:
        return bool(self.__array__())

    def __int__(self) -> int:
        return int(self.__array__())

    def __float__(self) -> float:
        return float(self.__array__())

    def __reduce__(self) -> Any:
        raise TypeError("an Array cannot leave its process; pickle `numpy.asarray(array)` instead")

    def __repr__(self) -> str:
        deleted = ", deleted" if self.is_deleted() else ""
        name = tensors.dtype_name(self.dtype)
        return f"Array({name}{list(self.shape)}, {self.sharding!r}{deleted})"

    def __str__(self) -> str:
        return str(self._native)


class Shard:
    """One device's part of an array."""

    __slots__ = ("_native",)

    def __init__(self, native: native_module.Shard) -> None:
        self._native = native

    @property
    def device(self) -> Device:
        """The device that holds it."""
        return Device(self._native.device())

    @property
    def index(self) -> tuple[slice, ...]:
        """Where it lies in the whole array."""
        return as_slices(self._native.index())

    @property
    def replica_id(self) -> int:
        """Which of the devices that hold this same part this one is, from 0."""
        return self._native.replica_id()

    @property
    def data(self) -> NDArray[Any]:
        """Its value, read-only, fetched from its device unless it has been read before."""
        return tensors.to_numpy(self._native.data())

    def __repr__(self) -> str:
        return f"Shard({self.device!r}, index={self.index}, replica_id={self.replica_id})"
