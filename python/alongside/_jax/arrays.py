"""JAX's arrays and shardings. This module is imported only once one of them has been met."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import jax
import numpy as np
from jax.extend.core.primitives import convert_element_type_p
from numpy.typing import NDArray

from alongside import _native
from alongside._arrays import tensors
from alongside._arrays.sharding import NamedSharding, Sharding, SingleDeviceSharding
from alongside._errors import InvalidArgumentError
from alongside._jax import keys
from alongside._jax.detect import is_partly_foreign

if TYPE_CHECKING:
    from alongside._arrays.array import Array
    from alongside._cluster.context import Context

if jax.__version_info__ < (0, 10):
    raise ImportError(
        f"Alongside needs JAX 0.10 or later, which needs Python 3.11, but this is {jax.__version__}"
        "\n  help: upgrade JAX, or pass its arrays through `numpy.asarray`"
    )


def from_jax_sharding(sharding: Any) -> Sharding:
    """One of JAX's shardings as ours, still on JAX's devices."""
    if isinstance(sharding, jax.sharding.NamedSharding):
        return NamedSharding(sharding.mesh, sharding.spec, sharding.memory_kind)
    if len(sharding.device_set) == 1:
        (device,) = sharding.device_set
        return SingleDeviceSharding(device, sharding.memory_kind)
    raise InvalidArgumentError(
        f"JAX's {type(sharding).__name__} has no mesh\n"
        "  help: give the array a `NamedSharding` with `jax.device_put`"
    )


def to_jax_sharding(context: Context, sharding: Sharding) -> jax.sharding.Sharding:
    """One of our shardings as JAX's, on the devices beside ours. A list becomes a mesh."""
    ids = context.resolve(sharding).devices()
    beside = context.pairing or jax.local_devices()
    if max(ids) >= len(beside):
        raise InvalidArgumentError(
            f"device {max(ids)} has no JAX device beside it: JAX has {len(beside)}\n"
            "  help: say where the array should go, as in `to_jax(jax.devices()[0])`"
        )
    devices = np.array([beside[device_id] for device_id in ids], dtype=object)
    nearby = devices[0].client.local_devices()[0]
    known_kinds = {memory.kind for memory in nearby.addressable_memories()}
    kind = sharding.memory_kind if sharding.memory_kind in known_kinds else None
    if isinstance(sharding, SingleDeviceSharding):
        return _alone(devices[0], kind)
    if isinstance(sharding, NamedSharding):
        ours = sharding.mesh
        types = tuple(jax.sharding.AxisType[name.capitalize()] for name in ours.axis_types)
        mesh = jax.sharding.Mesh(devices.reshape(ours.devices.shape), ours.axis_names, types)
        return jax.NamedSharding(mesh, jax.P(*sharding.spec), memory_kind=kind)
    return jax.NamedSharding(
        jax.sharding.Mesh(devices, ("devices",)), jax.P("devices"), memory_kind=kind
    )


def plain_array(array: Any) -> Any:
    """The array itself, or the integers inside an array of random keys."""
    if isinstance(array, jax.core.Tracer):
        raise InvalidArgumentError(
            "it is being traced, so it has no value yet\n"
            "  help: inside `jax.jit`, use the functions from `obj.xla()`"
        )
    if array.is_deleted():
        raise InvalidArgumentError("JAX has deleted it, or it was donated")
    return jax.random.key_data(array) if _is_key(array.dtype) else array


def plain_type(like: Any) -> tuple[Sequence[int], Any]:
    """The shape and dtype that `plain_array` gives."""
    if _is_key(like.dtype):
        like = jax.eval_shape(jax.random.key_data, like)
    return like.shape, like.dtype


def lies_as(context: Context, array: Any, sharding: _native.Sharding) -> bool:
    """Whether each of the array's shards is already beside the device that `sharding` gives it."""
    array, pairing = plain_array(array), {*(context.pairing or ())}
    theirs = array.sharding.devices_indices_map(array.shape)
    ours = dict(zip(sharding.devices(), sharding.regions(array.shape), strict=True))
    return len(theirs) == len(ours) and all(
        device in pairing and ours.get(context.id_of(device)) == region(index, array.shape)
        for device, index in theirs.items()
    )


def within_reach(context: Context, array: Any, sharding: _native.Sharding) -> Any:
    """The array, moved by JAX to where `sharding` wants it if this process lacks some of it."""
    array = plain_array(array)
    if not is_partly_foreign(array) or lies_as(context, array, sharding):
        return array
    return _moved(array, to_jax_sharding(context, context.sharding(sharding)))


def to_numpy(array: Any) -> NDArray[Any]:
    """The whole value of one of JAX's arrays, with no copy of it left behind."""
    return np.asarray(downloading(array))


def downloading(array: Any) -> Any:
    """The array, with its transfer to the host begun.

    JAX keeps what it has read of an array for as long as that lives. So unless reading takes no
    copy, this is a new array on the same buffers.
    """
    if is_host_memory(array):
        return array
    buffers = [shard.data for shard in array.addressable_shards]
    alias = jax.make_array_from_single_device_arrays(array.shape, array.sharding, buffers)
    alias.copy_to_host_async()
    return alias


def is_host_memory(array: Any) -> bool:
    """Whether NumPy can read the array where it is."""
    device, *others = array.sharding.device_set
    return not others and device.platform == "cpu"


def to_jax(array: Array, wanted: Any) -> jax.Array:
    """See `Array.to_jax`."""
    if array.dtype.kind == "O":
        raise InvalidArgumentError(f"JAX has no arrays of {tensors.dtype_name(array.dtype)}")
    made = _by_shard(array) if wanted is None else _resharded(array, wanted)
    if not array.weak_type:
        return keys.restore(made, keys.label(array))
    # JAX has no public function that gives an array a weak type, but the primitive is public.
    weak: jax.Array = convert_element_type_p.bind(
        made, new_dtype=made.dtype, weak_type=True, sharding=None
    )
    return weak


def _by_shard(array: Array) -> jax.Array:
    shards = array.shards
    sizes = [[axis.stop - axis.start for axis in shard.index] for shard in shards]
    if any(size != sizes[0] for size in sizes):
        raise InvalidArgumentError(
            f"JAX needs shards of one shape, but these have {[size[0] for size in sizes]} rows\n"
            "  help: pad them, or gather them with `to_jax(sharding)`"
        )
    sharding = to_jax_sharding(array._context, array.sharding)
    beside = array._context.pairing or jax.local_devices()
    own = [beside[shard.device.id] for shard in array.addressable_shards]
    pieces = [
        jax.device_put(_narrowed(tensors.to_numpy(data)), _alone(device, sharding.memory_kind))
        for device, data in zip(own, array._native.read_shards(), strict=True)
    ]
    dtype = jax.dtypes.canonicalize_dtype(array.dtype)
    return jax.make_array_from_single_device_arrays(array.shape, sharding, pieces, dtype=dtype)


def _resharded(array: Array, wanted: Any) -> jax.Array:
    if isinstance(wanted, jax.Device):
        wanted = _alone(wanted, None)
    elif not isinstance(wanted, jax.sharding.Sharding):
        context = array._context
        wanted = to_jax_sharding(context, context.sharding(context.resolve(wanted)))
    try:
        wanted.shard_shape(array.shape)
    except (ValueError, IndexError) as error:
        raise InvalidArgumentError(f"the sharding does not fit {array.shape}: {error}") from error
    # Every process must take the same way, whichever shards it happens to hold.
    own = array._context.resolve(array.sharding)
    if not (own.is_replicated() or array._context.foreign.isdisjoint(own.devices())):
        return _moved(_by_shard(array), wanted)
    whole = _narrowed(np.asarray(array))
    if not wanted.is_fully_addressable:
        return jax.make_array_from_callback(array.shape, wanted, whole.__getitem__, whole.dtype)
    made: jax.Array = jax.device_put(whole, wanted)
    return made


def _moved(array: jax.Array, wanted: jax.sharding.Sharding) -> jax.Array:
    """An array that spans processes, resharded by all of them together."""
    if wanted.device_set != array.sharding.device_set:
        raise InvalidArgumentError(
            "an array that spans processes can be resharded only over the devices that it is on\n"
            "  help: give it a replicated sharding first, which every process can read"
        )
    try:
        moved: jax.Array = jax.device_put(array, wanted)
    except ValueError as error:
        raise InvalidArgumentError(f"the sharding does not fit {array.shape}: {error}") from error
    return moved


def _alone(device: Any, memory_kind: str | None) -> jax.sharding.Sharding:
    sharding: jax.sharding.Sharding = jax.sharding.make_single_device_sharding(
        device, memory_kind=memory_kind
    )
    return sharding


def _narrowed(value: NDArray[Any]) -> NDArray[Any]:
    """The value in the dtype that JAX would give it, if that loses nothing."""
    dtype = jax.dtypes.canonicalize_dtype(value.dtype)
    if dtype == value.dtype:
        return value
    with np.errstate(over="ignore"):
        narrowed = value.astype(dtype)
    if not np.array_equal(narrowed, value, equal_nan=value.dtype.kind in "fc"):
        raise InvalidArgumentError(
            f"JAX would narrow this {value.dtype} array to {dtype}, which changes its values\n"
            f"  help: turn on `jax_enable_x64`, or have the guest return {dtype}"
        )
    return narrowed


def _is_key(dtype: Any) -> bool:
    return not isinstance(dtype, np.dtype) and jax.numpy.issubdtype(dtype, jax.dtypes.prng_key)


def region(index: Sequence[slice], shape: Sequence[int]) -> list[tuple[int, int]]:
    """A shard's index as the start and the end on each axis."""
    return [part.indices(length)[:2] for part, length in zip(index, shape, strict=True)]
