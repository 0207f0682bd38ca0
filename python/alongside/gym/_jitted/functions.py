"""What `VectorEnv.xla` gives."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import jax


class _EnvPoolTuple(NamedTuple):
    handle: jax.Array
    recv: Callable[..., Any]
    send: Callable[..., Any]
    step: Callable[..., Any]


class Jittable(_EnvPoolTuple):
    """EnvPool's tuple. The resets are attributes beside it, so that it still unpacks into four."""

    reset: Callable[..., Any]
    """`handle, (observations, info) = reset(handle, mask=None, seed=None)`"""
    async_reset: Callable[..., Any]
    """`handle = async_reset(handle, mask=None, seed=None)`, whose results come from `recv`."""


def jittable(
    handle: jax.Array,
    recv: Callable[..., Any],
    send: Callable[..., Any],
    step: Callable[..., Any],
    reset: Callable[..., Any],
    async_reset: Callable[..., Any],
) -> Jittable:
    made = Jittable(handle, recv, send, step)
    made.reset, made.async_reset = reset, async_reset
    return made
