"""Jitted functions that are made of a component's own methods."""

from __future__ import annotations

import functools
import operator
import warnings
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from alongside._errors import InvalidArgumentError
from alongside.gym import _actions
from alongside.gym._component import ComponentBatch
from alongside.gym._inside.frames import Field
from alongside.gym._inside.trees import place
from alongside.gym._jitted import arrays, info
from alongside.gym._jitted.functions import Jittable, jittable


def build(batch: ComponentBatch, fields: tuple[Field, ...]) -> Jittable:
    own = {path: form for path, *form in batch.info_fields()}
    for path, *form in fields:
        if own.get(path) != form:
            known = [
                f"{place('info', key)}: {dtype}{list(shape)}" for key, (dtype, shape) in own.items()
            ]
            raise InvalidArgumentError(
                f"the environment has no `{place('info', path)}` of {form[0]}{list(form[1])}; "
                f"it has {', '.join(known) or 'none'}"
            )
    paths = [path for path, *_ in fields]
    devices = () if batch.devices == 1 else (batch.devices,)
    spec = jax.ShapeDtypeStruct((*devices, batch.frames.layout.itemsize), np.uint8)
    methods = batch.object.xla(step=spec, observe=spec)

    def recv(handle: jax.Array) -> tuple[jax.Array, Any]:
        """Gives the handle, and what the latest `send`, `step` or reset brought."""
        handle, frame = methods.observe(handle)
        return handle, _timestep(batch, paths, frame)

    def send(handle: jax.Array, actions: Any, env_id: Any = None) -> jax.Array:
        """Steps every environment, and gives the handle."""
        stepped: jax.Array = methods.step(handle, _encode(batch, actions, env_id))[0]
        return stepped

    def step(handle: jax.Array, actions: Any, env_id: Any = None) -> tuple[jax.Array, Any]:
        """As `recv(send(handle, actions))`, in one call."""
        handle, frame = methods.step(handle, _encode(batch, actions, env_id))
        return handle, _timestep(batch, paths, frame)

    def async_reset(handle: jax.Array, mask: Any = None, seed: Any = None) -> jax.Array:
        """As `reset`, but leaves the observations for `recv`."""
        if mask is None and seed is None and batch.has_unused_seeds:
            warnings.warn(
                "a component's jitted reset does not take the keyword `seed`, so it starts the "
                "episodes after those that the seed gave\n  help: pass `seed` to the reset",
                stacklevel=2,
            )
        return _reset(methods.reset, handle, *arrays.reset_operands(batch.count, mask, seed))

    def reset(handle: jax.Array, mask: Any = None, seed: Any = None) -> tuple[jax.Array, Any]:
        """Starts an episode where `mask` is true. Gives the handle, observations and info."""
        handle, frame = methods.observe(async_reset(handle, mask, seed))
        observations, *_, given = _timestep(batch, paths, frame)
        return handle, (observations, info.without_finals(given))

    return jittable(methods.handle, recv, send, step, reset, async_reset)


def _reset(method: Any, handle: jax.Array, mask: Any, seed: Any = None) -> jax.Array:
    """A call's lists have a fixed length, so each chosen environment gets a call of its own."""
    count = len(mask)
    if seed is not None:
        most = np.iinfo(jax.dtypes.canonicalize_dtype(np.int64)).max - count
        if isinstance(seed, np.ndarray) and not 0 <= seed.min() <= seed.max() <= most:
            raise InvalidArgumentError(f"under `jit`, a seed must be from 0 to {most}, not {seed}")
        seed = jnp.asarray(seed)
        if not seed.ndim:
            # One that does not fit wraps around to a negative seed, which the call refuses.
            seed = jnp.where(seed.astype(int) < 0, -1, seed.astype(int) + jnp.arange(count))
    (chosen,) = jnp.nonzero(mask, size=count)

    def reset_one(nth: jax.Array, handle: jax.Array) -> jax.Array:
        number = chosen[nth]
        made: jax.Array = method(handle, [(number, None if seed is None else seed[number])], [])[0]
        return made

    last: jax.Array = jax.lax.fori_loop(0, jnp.sum(mask), reset_one, handle)
    return last


def _encode(batch: ComponentBatch, actions: Any, env_id: Any) -> Any:
    if not arrays.is_traced(actions, env_id):
        # As bytes, 64-bit constants reach the guest before JAX can narrow them.
        return batch.encode(actions, env_id)
    if batch.named_actions is None:
        actions = arrays.replicated(jnp.asarray(actions))
        batch.plain_actions.check(actions)
        is_wide = actions.dtype in batch.plain_actions.dtypes
        cast = actions if is_wide else _narrowed(actions, batch.plain_actions.is_discrete)
        return arrays.to_bytes(_in_order(cast, env_id))
    tree = batch.actions.build(
        [arrays.replicated(jnp.asarray(part)) for part in batch.actions.parts(actions)]
    )
    with _actions.refusing():
        for check in batch.actions.checks:
            check.form(check.leaf.of(tree), batch.count)
    parts = []
    for member in batch.named_actions.members:
        given = functools.reduce(operator.getitem, member.path, tree)
        if member.dtype.kind == "i" and given.dtype.kind not in "biu":
            raise InvalidArgumentError(f"`{place('actions', member.path)}` must be integers")
        cast = _in_order(_narrowed(given, member.dtype.kind == "i"), env_id)
        parts.append(arrays.to_bytes(cast).reshape(batch.count, -1))
    return jnp.concatenate(parts, axis=1).reshape(-1)


def _narrowed(actions: jax.Array, is_discrete: bool) -> jax.Array:
    if not is_discrete:
        return actions.astype(np.float32)
    limits = np.iinfo(np.int32)
    if not np.can_cast(actions.dtype, np.int32):  # What is too large must stay out of range.
        actions = jnp.clip(actions, limits.min if actions.dtype.kind == "i" else 0, limits.max)
    return actions.astype(np.int32)


def _in_order(actions: jax.Array, env_id: Any) -> jax.Array:
    """An environment that `env_id` leaves out gets an action that the guest refuses."""
    if env_id is None:
        return actions
    env_id = arrays.replicated(jnp.asarray(env_id))
    if env_id.dtype.kind not in "iu" or env_id.shape != actions.shape[:1]:
        raise InvalidArgumentError(
            f"`env_id` must name each of the {len(actions)} environments once, "
            f"but is {env_id.dtype}{list(env_id.shape)}"
        )
    missing = np.nan if actions.dtype.kind == "f" else np.iinfo(actions.dtype).min
    slots = jnp.full_like(actions, missing).at[env_id]
    return slots.set(actions, mode="drop", wrap_negative_indices=False)


def _timestep(batch: ComponentBatch, paths: list[Any], frame: jax.Array) -> tuple[Any, ...]:
    frames = batch.frames
    each = frame.reshape(frames.devices, -1)
    if frames.count % frames.devices:  # JAX has no uneven shards.
        each = arrays.replicated(each)
    columns = {
        name: frames.join(
            arrays.from_bytes(
                each[:, offset : offset + field.itemsize], field.base, (len(each), *field.shape)
            )
        )
        for name, (field, offset, *_) in (frames.layout.fields or {}).items()
    }

    def observations(name: str) -> Any:
        named = batch.named_observations
        return named.split(columns[name], arrays.from_bytes) if named else columns[name]

    def own(name: str, mask: jax.Array) -> dict[str, Any]:
        members = {member.path: member for member in (batch.info.members if batch.info else [])}
        made = []
        for _, dtype, shape, start, stop in map(members.__getitem__, paths):
            data = columns[name][:, start:stop] * mask[:, None]
            made += [arrays.from_bytes(data, dtype, (frames.count, *shape)), mask]
        return info.nested(paths, iter(made))

    steps, terminated, truncated = columns["steps"], columns["terminated"], columns["truncated"]
    given: dict[str, Any] = {"env_id": jnp.arange(frames.count, dtype=np.int32)}
    if len(columns["finals"]):
        ended = terminated | truncated
        given |= {
            "final_obs": observations("finals"),
            "_final_obs": ended,
            "final_info": {"elapsed_step": steps} | own("final_infos", ended),
            "_final_info": ended,
        }
        steps = jnp.where(ended, 0, steps)
    given |= {"elapsed_step": steps} | own("infos", jnp.ones_like(terminated))
    return observations("observations"), columns["rewards"], terminated, truncated, given
