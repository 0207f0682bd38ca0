"""The warning for an eager call that is made while JAX traces a function. It never imports JAX."""

from __future__ import annotations

import sys
import warnings
from typing import Any


def is_tracing() -> bool:
    """Whether JAX is recording this thread's operations, to run them later and perhaps many times.

    That is so under `jit` and in the body of a loop, but not under `grad` or `vmap` alone.
    """
    # JAX has no public way to ask. Where this one is missing, calls work with no warning.
    try:
        trace: Any = sys.modules["jax._src.core"].trace_ctx.trace
        while type(trace).__name__ != "DynamicJaxprTrace":
            if (trace := getattr(trace, "parent_trace", None)) is None:
                return False
        return not sys.modules["jax._src.config"].eager_constant_folding.value
    except (KeyError, AttributeError):
        return False


def warn(name: str) -> None:
    """Points at the nearest line that is not this package's."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] == "alongside":
        frame, level = frame.f_back, level + 1
    warnings.warn(
        f"{name} was called while JAX was tracing, so it runs only once, now, and not each time "
        "that the compiled function runs\n"
        "  help: use the functions from `xla()`, or make the call outside the traced function; "
        "if once is what you want, make it under `jax.ensure_compile_time_eval()`",
        stacklevel=level,
    )
