"""Jitted functions whose calls each take a plan and bytes, and give a frame of `_inside.frames`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium.vector import AutoresetMode

from alongside._errors import InvalidArgumentError
from alongside.gym import _actions
from alongside.gym._batch import Batch
from alongside.gym._inside import trees
from alongside.gym._inside.frames import Field, Plan
from alongside.gym._jitted import arrays, info
from alongside.gym._jitted.functions import Jittable, jittable


class Caller(Protocol):
    handle: jax.Array
    count: int
    """How many environments there are."""
    batch_size: int
    """How many of them a call's frames hold together."""
    frames: int
    """How many frames a call gives."""

    def prepare(self, plan: Plan) -> None:
        """Is called before tracing, for each size that a frame may have."""

    def __call__(self, handle: jax.Array, plan: Plan, operands: Any) -> tuple[jax.Array, Any, Any]:
        """Gives the handle, the frames, and the environments' ids unless those are all in order."""


class Direct:
    """Calls the sandboxes, with no Python on the way."""

    def __init__(self, batch: Batch) -> None:
        self._object, self.frames = batch.object, batch.devices
        self.count = self.batch_size = batch.count
        self._by_size: dict[int, Any] = {}

    def prepare(self, plan: Plan) -> None:
        lead = () if self.frames == 1 else (self.frames,)
        methods = self._object.xla(jitted=jax.ShapeDtypeStruct((*lead, plan.size), np.uint8))
        self.handle, self._by_size[plan.size] = methods.handle, methods.jitted

    def __call__(self, handle: jax.Array, plan: Plan, operands: Any) -> tuple[jax.Array, Any, Any]:
        handle, frames = self._by_size[plan.size](handle, plan.encode(), operands)
        return handle, frames, None


def expect_fixed_sizes(batch: Batch) -> None:
    for role, space in (("action", batch.action_space), ("observation", batch.observation_space)):
        for leaf in trees.leaves(space):
            if not leaf.is_array:
                raise InvalidArgumentError(
                    f"these environments cannot be jitted: `{leaf.name(role)}` is of {leaf.space}, "
                    "which no array can hold\n  help: step them outside `jit`, or add a wrapper"
                )


def build(batch: Batch, caller: Caller, fields: tuple[Field, ...], is_guessed: bool) -> Jittable:
    calls = _Calls(batch, caller, fields, is_guessed)

    def recv(handle: jax.Array) -> tuple[jax.Array, Any]:
        """Gives the handle, and what the latest `send`, `step` or reset brought."""
        return calls.run(handle, "recv", [])

    def send(handle: jax.Array, actions: Any, env_id: Any = None) -> jax.Array:
        """Steps the environments, and gives the handle."""
        return calls.run(handle, "send", calls.step_operands(actions, env_id))[0]

    def step(handle: jax.Array, actions: Any, env_id: Any = None) -> tuple[jax.Array, Any]:
        """As `recv(send(handle, actions))`, in one call."""
        return calls.run(handle, "step", calls.step_operands(actions, env_id))

    def reset(handle: jax.Array, mask: Any = None, seed: Any = None) -> tuple[jax.Array, Any]:
        """Starts an episode where `mask` is true. Gives the handle, observations and info."""
        if mask is not None and caller.batch_size < caller.count:
            raise InvalidArgumentError(
                "with `batch_size`, the results of a masked reset come from `recv`\n"
                "  help: call `async_reset` with the mask"
            )
        operands = arrays.reset_operands(caller.count, mask, seed)
        handle, (observations, *_, given) = calls.run(handle, "reset", operands)
        return handle, (observations, info.without_finals(given))

    def async_reset(handle: jax.Array, mask: Any = None, seed: Any = None) -> jax.Array:
        """As `reset`, but leaves the observations for `recv`."""
        return calls.run(handle, "async_reset", arrays.reset_operands(caller.count, mask, seed))[0]

    return jittable(caller.handle, recv, send, step, reset, async_reset)


class _Calls:
    def __init__(
        self, batch: Batch, caller: Caller, fields: tuple[Field, ...], is_guessed: bool
    ) -> None:
        self._caller, self._space = caller, batch.observation_space
        self._actions = _actions.Actions(batch.action_space)
        self._leaves = trees.leaves(batch.observation_space)
        rows, has_finals = (
            -(-caller.batch_size // caller.frames),
            batch.mode is AutoresetMode.SAME_STEP,
        )
        # Whether JAX has 64-bit types is known only once it traces.
        self._plans = {
            is_wide: Plan("", (), rows, has_finals, is_wide, fields, is_guessed).sized(self._leaves)
            for is_wide in (False, True)
        }
        for plan in self._plans.values():
            caller.prepare(plan)

    def step_operands(self, actions: Any, env_id: Any) -> list[Any]:
        ids = [] if env_id is None else [arrays.operand(env_id)]
        count = self._caller.count
        for given in ids:
            is_list = given.ndim == 1 and given.dtype.kind in "iu"
            if not is_list or (len(given) != count and self._caller.batch_size == count):
                raise InvalidArgumentError(
                    f"`env_id` must name each of the {count} environments once, "
                    f"but is {given.dtype}{list(given.shape)}"
                )
            count = len(given)
        operands = list(map(arrays.operand, self._actions.parts(actions)))
        with _actions.refusing():
            for check, array in zip(self._actions.checks, operands, strict=True):
                check.form(array, count)
        return operands + ids

    def run(
        self, handle: jax.Array, operation: str, operands: Sequence[Any]
    ) -> tuple[jax.Array, Any]:
        plan = self._plans[jax.dtypes.canonicalize_dtype(np.int64) == np.int64]._replace(
            operation=operation,
            operands=tuple((array.dtype.name, tuple(map(int, array.shape))) for array in operands),
        )
        parts = list(map(arrays.to_bytes, operands)) or [np.zeros(1, np.uint8)]
        joined = parts[0] if len(parts) == 1 else jnp.concatenate(parts)
        handle, frames, ids = self._caller(handle, plan, joined)
        return handle, self._timestep(plan, frames, ids)

    def _timestep(self, plan: Plan, frames: jax.Array, ids: Any) -> tuple[Any, ...]:
        count, devices = self._caller.batch_size, self._caller.frames
        each = frames.reshape(devices, -1)
        if count % devices:  # JAX has no uneven shards.
            each = arrays.replicated(each)
        made, start = [], 0
        for dtype, shape in plan.columns(self._leaves):
            stop = start + plan.rows * np.dtype(dtype).itemsize * math.prod(shape)
            column = arrays.from_bytes(each[:, start:stop], dtype, (devices, plan.rows, *shape))
            made.append(column.reshape(devices * plan.rows, *shape)[:count])
            start = stop
        (rewards, steps, terminated, truncated), columns = made[:4], iter(made[4:])
        paths = [path for path, *_ in plan.fields]
        observations, own = trees.build(self._space, columns), info.nested(paths, columns)
        given: dict[str, Any] = {}
        if plan.has_finals:
            ended, finals = terminated | truncated, trees.build(self._space, columns)
            final_info = {"elapsed_step": steps} | info.nested(paths, columns)
            given = dict(zip(info.FINAL_KEYS, (finals, ended, final_info, ended), strict=True))
            steps = jnp.where(ended, 0, steps)
        given |= {"env_id": jnp.arange(count, dtype=np.int32), "elapsed_step": steps} | own
        return (
            observations,
            rewards,
            terminated,
            truncated,
            given | ({} if ids is None else {"env_id": ids}),
        )
