"""A pool inside `jit`. Which environments are ready, and what replaces one that has failed, is
decided by the controller, so these calls go through Python."""

from __future__ import annotations

import functools
import secrets
from typing import Any

import jax
import numpy as np
from jax.experimental import io_callback

from alongside._errors import DeletedError, InvalidArgumentError
from alongside.gym._inside import frames
from alongside.gym._inside.frames import Plan
from alongside.gym._pool import JITTED, Pool


class Callback:
    frames = 1

    def __init__(self, pool: Pool) -> None:
        self.count, self.batch_size = pool.count, pool.batch_size
        known = (key for key, other in JITTED.items() if other is pool)
        key = next(known, None) or secrets.token_bytes(12)
        JITTED[key] = pool
        with jax.ensure_compile_time_eval():
            self.handle = jax.device_put(np.frombuffer(key, np.uint32))
        self._kind = pool.kind

    def prepare(self, plan: Plan) -> None:
        pass

    def __call__(self, handle: jax.Array, plan: Plan, operands: Any) -> tuple[jax.Array, Any, Any]:
        specs = [
            jax.ShapeDtypeStruct(shape, dtype)
            for shape, dtype in [
                ((3,), np.uint32),
                ((plan.size,), np.uint8),
                ((plan.rows,), np.int32),
            ]
        ]
        handle, frame, ids = io_callback(
            functools.partial(self._answer, plan, {}), specs, handle, operands
        )
        return handle, frame, ids if self.batch_size < self.count else None

    def _answer(self, plan: Plan, kept: dict[str, Any], handle: Any, operands: Any) -> list[Any]:
        handle = np.asarray(handle)
        if (pool := JITTED.get(handle.tobytes())) is None:
            raise DeletedError("the handle's environments have been closed")
        if pool.kind != self._kind:
            raise InvalidArgumentError("the handle is of other environments than this function is")
        arrays = plan.unpack(np.asarray(operands).tobytes())
        if plan.operation in ("send", "step"):
            checks = pool.actions.checks
            columns = [check.widened(array) for check, array in zip(checks, arrays, strict=False)]
            env_id = arrays[-1] if len(arrays) > len(checks) else None
            pool.send(pool.actions.build(columns), env_id, is_jitted=True)
        elif plan.operation == "async_reset":
            pool.async_reset(frames.seeds(*arrays), None)
        if plan.operation in ("send", "async_reset"):
            if not pool.is_asynchronous:  # As where the environments are one object.
                pool.latest_rows()
            return [handle, np.zeros(plan.size, np.uint8), np.zeros(plan.rows, np.int32)]
        if plan.operation == "reset":
            ids, rows = pool.reset_rows(frames.seeds(*arrays), None)
        else:
            ids, rows = pool.recv_rows()
        if "writer" not in kept:
            kept["writer"] = frames.Writer(plan, pool.leaves)
        return [
            handle,
            np.frombuffer(kept["writer"].write(rows), np.uint8),
            np.array(ids, np.int32),
        ]
