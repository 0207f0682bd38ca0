"""Keeping every call that a loop makes when the loop is differentiated.

Under `grad`, JAX before 0.12.2 moves out of a `scan` whatever is the same at each step, and on the
way may drop whatever has no used result. It does that to a custom call too, in spite of its effect.
There is no public way to prevent it, so that step is skipped for the loops that hold a call.
"""

from __future__ import annotations

from typing import Any

import jax
from jax.extend.core import Primitive, subjaxprs


def keep_calls(primitive: Primitive) -> None:
    if jax.__version_info__ >= (0, 12, 2):
        return
    from jax._src.lax import control_flow

    loops: Any = control_flow.loops
    hoist = loops._scan_known_hoisting

    def holds_call(jaxpr: Any) -> bool:
        return bool(jaxpr.effects) and (
            any(equation.primitive is primitive for equation in jaxpr.eqns)
            or any(map(holds_call, subjaxprs(jaxpr)))
        )

    def hoist_unless_calling(body: Any, constants: Any, residuals: int, *rest: Any) -> Any:
        if holds_call(body):
            return body, constants, [False] * residuals, []
        return hoist(body, constants, residuals, *rest)

    loops._scan_known_hoisting = hoist_unless_calling
