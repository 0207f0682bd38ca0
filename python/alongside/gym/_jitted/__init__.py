"""`VectorEnv.xla`: EnvPool's handle, `recv`, `send` and `step`, and two functions that reset.

`component` makes them of a component's own methods. For Gymnasium's environments and for a pool,
`planned` makes them of one call, which goes to the sandboxes or to a `callback`.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from alongside.gym._component import ComponentBatch
from alongside.gym._jitted import callback, component, info, planned
from alongside.gym._jitted.functions import Jittable
from alongside.gym._lockstep import Lockstep
from alongside.gym._pool import Pool
from alongside.gym._python import PythonBatch

__all__ = ["Jittable", "build"]


def build(envs: Lockstep | Pool, specs: Mapping[str, Any] | None) -> Jittable:
    batch = envs.batch
    planned.expect_fixed_sizes(batch)
    if isinstance(envs, Pool):
        envs.finish_calls()
        fields = info.fields(envs.batch, specs, envs.truncates)
        return planned.build(batch, callback.Callback(envs), fields, specs is None)
    if isinstance(batch, ComponentBatch):
        made = component.build(batch, info.fields(batch, specs, False))
    else:
        assert isinstance(batch, PythonBatch)
        fields = info.fields(batch, specs, False)
        made = planned.build(batch, planned.Direct(batch), fields, specs is None)
    envs.begin_jitting()
    return made
