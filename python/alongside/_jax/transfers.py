"""Moving JAX's arrays to and from a cluster's devices.

Working out which shard goes where takes far longer than moving a small array. So that is done once
for each shape, dtype and sharding, and later arrays follow the same plan.
"""

from __future__ import annotations

import importlib
from collections.abc import Hashable
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import jax
import numpy as np

from alongside import _native
from alongside._arrays import tensors
from alongside._jax import arrays, keys

if TYPE_CHECKING:
    from alongside._arrays.array import Array
    from alongside._cluster.context import Context

try:
    # What `jax.device_put` ends in, after some 40 µs of Python for each shard. It is not public.
    _batched_device_put = importlib.import_module("jax._src.lib").xla_client.batched_device_put
except (ImportError, AttributeError):
    _batched_device_put = None

_MOST_PLANS = 1024

_Plan = TypeVar("_Plan")


class _FromJax(NamedTuple):
    spec: _native.Spec
    distinct: list[int]
    """The position of one replica of each shard, among JAX's addressable ones."""
    order: list[int]
    """For each of our devices, the position of its shard in `distinct`."""
    on_host: bool
    """Whether NumPy can read the shards where they are."""


class _ToJax(NamedTuple):
    aval: Any
    sharding: jax.sharding.Sharding
    devices: list[Any]
    needs_x64: bool


class Transfers:
    """One cluster's plans. It does not refer to the cluster, which must be free to go."""

    def __init__(self) -> None:
        self._from_jax: dict[Hashable, _FromJax] = {}
        self._to_jax: dict[Hashable, _ToJax] = {}

    def argument(
        self, context: Context, array: Any, named: tuple[int, ...] | None, borrow: bool
    ) -> _native.Array | None:
        """An argument as an array where it lies, or None if each device is to get it whole.

        As in JAX, one that was never placed goes wherever the call does.
        """
        plain = arrays.plain_array(array)
        if named is not None and not plain.committed:
            pairing = context.pairing or ()
            beside = [pairing[nth] for nth in sorted({*named}) if nth < len(pairing)]
            if [*plain.devices()] != beside:
                return None
        return self._put(context, array, plain, borrow)

    def put(self, context: Context, array: Any) -> _native.Array:
        """Waits for a JAX array, and copies each shard to the device beside it."""
        return self._put(context, array, arrays.plain_array(array), borrow=False)

    def to_jax(self, array: Array, wanted: Any) -> jax.Array:
        """See `Array.to_jax`."""
        if wanted is not None or _batched_device_put is None or array._native.label():
            return arrays.to_jax(array, wanted)
        spec, made = array._native.spec(), None
        plan = self._to_jax.get(spec)
        if plan is not None and _applies_now(plan):
            shards = [tensors.to_numpy(shard, True) for shard in array._native.read_shards()]
            made = _batched_device_put(plan.aval, plan.sharding, shards, plan.devices)
        if made is None:
            with jax.ensure_compile_time_eval():  # So that it works under `jit`, as a plan does.
                made = arrays.to_jax(array, None)
            if made.dtype == array.dtype:
                _remember(self._to_jax, spec, _plan_to_jax(array, made))
        return made

    def _put(self, context: Context, array: Any, plain: Any, borrow: bool) -> _native.Array:
        key = plain.sharding, array.aval
        plan = self._from_jax.get(key) or _remember(
            self._from_jax, key, _plan_from_jax(context, plain, keys.label(array))
        )
        shards = [*map(plain.addressable_data, plan.distinct)]
        if not plan.on_host:
            shards = [*map(arrays.downloading, shards)]
        # Each of JAX's copies goes as soon as ours is made.
        shards.reverse()
        copies = [tensors.from_numpy(np.asarray(shards.pop()), borrow) for _ in plan.distinct]
        return context.native.put_shards(plan.spec, [copies[nth] for nth in plan.order])


def _plan_from_jax(context: Context, array: Any, label: str | None) -> _FromJax:
    spec = context.spec(array).labelled(label)
    distinct: list[int] = []
    by_region: dict[Hashable, int] = {}
    by_id = {}
    for position, shard in enumerate(array.addressable_shards):
        region = tuple(arrays.region(shard.index, array.shape))
        if region not in by_region:
            by_region[region] = len(distinct)
            distinct.append(position)
        by_id[context.id_of(shard.device)] = by_region[region]
    ids = context.resolve(array.sharding).devices()
    order = [by_id[device_id] for device_id in ids if device_id not in context.foreign]
    on_host = all(arrays.is_host_memory(shard.data) for shard in array.addressable_shards)
    return _FromJax(spec, distinct, order, on_host)


def _plan_to_jax(array: Array, made: Any) -> _ToJax:
    beside = array._context.pairing or jax.local_devices()
    devices = [beside[shard.device.id] for shard in array.addressable_shards]
    needs_x64 = made.dtype.name in ("int64", "uint64", "float64", "complex128")
    return _ToJax(made.aval, made.sharding, devices, needs_x64)


def _applies_now(plan: _ToJax) -> bool:
    """A transfer guard would take the transfer for an implicit one, and x64 can be switched."""
    config: Any = jax.config
    is_guarded = config.jax_transfer_guard_host_to_device not in (None, "allow")
    return not is_guarded and (not plan.needs_x64 or bool(config.jax_enable_x64))


def _remember(plans: dict[Hashable, _Plan], key: Hashable, plan: _Plan) -> _Plan:
    if len(plans) >= _MOST_PLANS:
        plans.clear()
    plans[key] = plan
    return plan
