"""Making each of a loop's calls exactly once when the loop is differentiated.

JAX rearranges such loops with no regard for a custom call's effect, and has no public way to
prevent that. So two of its rules are wrapped here. Loops that hold no call are left to JAX.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import jax
from jax.extend.core import Primitive, subjaxprs
from jax.extend.core.primitives import while_p
from jax.interpreters import partial_eval

from alongside._errors import InvalidArgumentError


def keep_calls_in_scans(primitive: Primitive) -> None:
    """Before 0.12.2, JAX moves out of a `scan` whatever is the same at each step, and on the way
    may drop whatever has no used result."""
    if jax.__version_info__ >= (0, 12, 2):
        return
    from jax._src.lax import control_flow

    loops: Any = control_flow.loops
    hoist = loops._scan_known_hoisting

    def hoist_unless_calling(body: Any, constants: Any, residuals: int, *rest: Any) -> Any:
        if any(_calls(body, primitive)):
            return body, constants, [False] * residuals, []
        return hoist(body, constants, residuals, *rest)

    loops._scan_known_hoisting = hoist_unless_calling


def refuse_repeated_loops(primitive: Primitive) -> None:
    """JAX linearizes a `while_loop` by running all of it again for each tangent."""
    split = partial_eval.custom_partial_eval_rules[while_p]

    def split_unless_calling(trace: Any, *tracers: Any, **params: Any) -> Any:
        if not all(tracer.is_known() for tracer in tracers):
            for part in ("cond_jaxpr", "body_jaxpr"):
                if method := next(_calls(params[part], primitive), None):
                    raise InvalidArgumentError(
                        f"{method}: JAX would make this call again to linearize its `while_loop`\n"
                        "  help: use `lax.scan`, or `lax.stop_gradient` on the loop's inputs"
                    )
        return split(trace, *tracers, **params)

    partial_eval.custom_partial_eval_rules[while_p] = split_unless_calling


def _calls(jaxpr: Any, primitive: Primitive) -> Iterator[str]:
    """The name of each method that is called anywhere in `jaxpr`."""
    if jaxpr.effects:
        yield from (eqn.params["method"] for eqn in jaxpr.eqns if eqn.primitive is primitive)
        for inner in subjaxprs(jaxpr):
            yield from _calls(inner, primitive)
