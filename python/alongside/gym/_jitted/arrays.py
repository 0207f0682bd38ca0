"""Arrays to and from the bytes of a jitted call."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from alongside._arrays import tensors
from alongside._errors import InvalidArgumentError


def is_traced(*values: Any) -> bool:
    return any(isinstance(leaf, jax.Array) for leaf in jax.tree.leaves(values))


def operand(value: Any) -> Any:
    """JAX's array on all devices, or else NumPy's, whose 64 bits JAX must not narrow."""
    array = replicated(jnp.asarray(value)) if is_traced(value) else tensors.as_numpy(value)
    return array.astype(np.float32) if array.dtype.name == "bfloat16" else array


def replicated(array: jax.Array) -> jax.Array:
    """Along explicit axes, JAX gathers nothing of its own accord."""
    sharding = jax.typeof(array).sharding
    if not any(sharding.spec):
        return array
    whole: jax.Array = jax.sharding.reshard(array, sharding.update(spec=jax.P()))
    return whole


def to_bytes(array: Any) -> Any:
    """A vector."""
    if isinstance(array, np.ndarray):
        return np.frombuffer(array.astype(array.dtype.name).tobytes(), np.uint8)
    if array.dtype == np.bool_:
        array = array.astype(np.uint8)
    return jax.lax.bitcast_convert_type(array, np.uint8).reshape(-1)


def from_bytes(data: jax.Array, dtype: Any, shape: tuple[int, ...]) -> jax.Array:
    dtype = np.dtype(dtype)
    if jax.dtypes.canonicalize_dtype(dtype) != dtype:
        raise InvalidArgumentError(
            f"the environments give {dtype}, which JAX would narrow\n  help: set `jax_enable_x64`"
        )
    if dtype.itemsize == 1:
        return data.reshape(shape).astype(dtype)
    return jax.lax.bitcast_convert_type(data.reshape(*shape, dtype.itemsize), dtype)


def reset_operands(count: int, mask: Any, seed: Any) -> list[Any]:
    """The mask, and the seeds if there are any."""
    mask = operand(np.ones(count, np.bool_) if mask is None else mask)
    if mask.dtype != np.bool_ or mask.shape != (count,):
        raise InvalidArgumentError(
            f"`mask` must be bool[{count}], but is {mask.dtype}{list(mask.shape)}"
        )
    if seed is None:
        return [mask]
    seed = operand(seed)
    if seed.dtype.kind not in "iu" or seed.shape not in ((), (count,)):
        raise InvalidArgumentError(
            f"`seed` must be an integer, or one for each of the {count} environments, "
            f"but is {seed.dtype}{list(seed.shape)}"
        )
    return [mask, seed]
