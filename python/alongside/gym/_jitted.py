"""`VectorEnv.xla`: EnvPool's four, made of a batch's jittable methods."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from alongside._calls.object import Object
from alongside._errors import InvalidArgumentError
from alongside.gym._arguments import Actions
from alongside.gym._frames import Frames


class Jittable(NamedTuple):
    handle: jax.Array
    recv: Callable[..., Any]
    send: Callable[..., Any]
    step: Callable[..., Any]


def build(batch: Object, frames: Frames, expected: Actions) -> Jittable:
    devices = () if frames.devices == 1 else (frames.devices,)
    spec = jax.ShapeDtypeStruct((*devices, frames.layout.itemsize), np.uint8)
    methods = batch.xla(step=spec, observe=spec)

    def recv(handle: jax.Array) -> tuple[jax.Array, Any]:
        """Gives the handle, and what the latest `send`, `step` or reset brought."""
        handle, frame = methods.observe(handle)
        return handle, _timestep(frames, frame)

    def send(handle: jax.Array, actions: Any, env_id: Any = None) -> jax.Array:
        """Steps every environment, and gives the handle."""
        stepped: jax.Array = methods.step(handle, _encode(expected, actions, env_id))[0]
        return stepped

    def step(handle: jax.Array, actions: Any, env_id: Any = None) -> tuple[jax.Array, Any]:
        """As `recv(send(handle, actions))`, in one call."""
        handle, frame = methods.step(handle, _encode(expected, actions, env_id))
        return handle, _timestep(frames, frame)

    return Jittable(methods.handle, recv, send, step)


def _encode(expected: Actions, actions: Any, env_id: Any) -> Any:
    if not any(isinstance(leaf, jax.Array) for leaf in jax.tree.leaves((actions, env_id))):
        # As bytes, 64-bit constants reach the guest before JAX can narrow them.
        return expected.encode(actions if env_id is None else expected.in_order(actions, env_id))
    actions = _replicated(jnp.asarray(actions))
    expected.check(actions)
    if not expected.is_discrete:
        actions = actions.astype(np.float32)
    elif actions.dtype not in expected.dtypes:
        if actions.dtype in (np.uint32, np.uint64):  # What is too large must stay out of range.
            actions = jnp.minimum(actions, np.iinfo(np.int32).max)
        actions = actions.astype(np.int32)
    if env_id is not None:
        actions = _in_order(actions, _replicated(jnp.asarray(env_id)))
    return jax.lax.bitcast_convert_type(actions, np.uint8).reshape(-1)


def _in_order(actions: jax.Array, env_id: jax.Array) -> jax.Array:
    """An environment that `env_id` leaves out gets an action that the guest refuses."""
    if env_id.dtype.kind not in "iu" or env_id.shape != actions.shape[:1]:
        raise InvalidArgumentError(
            f"`env_id` must name each of the {len(actions)} environments once, "
            f"but is {env_id.dtype}{list(env_id.shape)}"
        )
    missing = np.nan if actions.dtype.kind == "f" else np.iinfo(actions.dtype).min
    slots = jnp.full_like(actions, missing).at[env_id]
    return slots.set(actions, mode="drop", wrap_negative_indices=False)


def _replicated(array: jax.Array) -> jax.Array:
    """Along explicit axes, JAX gathers nothing of its own accord."""
    sharding = jax.typeof(array).sharding
    if not any(sharding.spec):
        return array
    whole: jax.Array = jax.sharding.reshard(array, sharding.update(spec=jax.P()))
    return whole


def _timestep(frames: Frames, frame: jax.Array) -> tuple[Any, ...]:
    each = frame.reshape(frames.devices, -1)
    if frames.count % frames.devices:  # JAX has no uneven shards.
        each = _replicated(each)
    rewards, steps, observations, finals, terminated, truncated = (
        frames.join(_column(each, *field[:2])) for field in (frames.layout.fields or {}).values()
    )
    info: dict[str, Any] = {"env_id": jnp.arange(frames.count, dtype=np.int32)}
    if len(finals):
        ended = terminated | truncated
        info |= {"final_obs": finals, "final_info": {"elapsed_step": steps}, "_final_obs": ended}
        steps = jnp.where(ended, 0, steps)
    return observations, rewards, terminated, truncated, info | {"elapsed_step": steps}


def _column(each: jax.Array, field: np.dtype[Any], offset: int) -> jax.Array:
    dtype, shape = field.base, (len(each), *field.shape)
    if jax.dtypes.canonicalize_dtype(dtype) != dtype:
        raise InvalidArgumentError(
            f"the observations are {dtype}, which JAX would narrow\n  help: set `jax_enable_x64`"
        )
    column = each[:, offset : offset + field.itemsize]
    if dtype.itemsize == 1:
        return column.reshape(shape).astype(dtype)
    return jax.lax.bitcast_convert_type(column.reshape(*shape, dtype.itemsize), dtype)
