"""A guest's spaces as Gymnasium's."""

from __future__ import annotations

from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from alongside._errors import InvalidResultError

_INTEGERS = tuple(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64))
_DTYPES = {
    "action": ("int32", "float32"),
    "info": ("bool", *_INTEGERS, "float16", "float32", "float64"),
    "observation": ("bool", *_INTEGERS, "float16", "float32", "float64"),
}


def convert(space: Any, role: str, may_be_bytes: bool = False) -> gymnasium.Space[Any]:
    """Gymnasium's form of a `space` of wit/environments.wit, which `role` says the use of."""
    # The guest's bytes are read as this dtype, so it must be none with pointers in it.
    if space.dtype not in _DTYPES[role] and not (may_be_bytes and space.dtype == "uint8"):
        raise InvalidResultError(
            f"the {role} space has the dtype {space.dtype!r}, not one of {', '.join(_DTYPES[role])}"
        )
    try:
        return _convert(space)
    except ValueError as error:
        raise InvalidResultError(f"the {role} space is not sound: {error}") from None


def _convert(space: Any) -> gymnasium.Space[Any]:
    dtype, shape = np.dtype(space.dtype), tuple(space.shape)
    low, high = _bound(space.low, shape), _bound(space.high, shape)
    if not (low <= high).all():
        raise ValueError(f"nothing lies from {low} to {high}")
    if dtype == np.int32 and np.isfinite([low, high]).all():
        counts, starts = (high - low + 1).astype(np.int64), low.astype(np.int64)
        if shape:
            return gymnasium.spaces.MultiDiscrete(counts, start=starts)
        return gymnasium.spaces.Discrete(int(counts), start=int(starts))
    return gymnasium.spaces.Box(_within(low, dtype), _within(high, dtype), shape, dtype.type)


def _bound(values: list[float], shape: tuple[int, ...]) -> NDArray[np.float64]:
    return np.full(shape, values[0], float) if len(values) == 1 else np.reshape(values, shape)


def _within(bound: NDArray[np.float64], dtype: np.dtype[Any]) -> NDArray[Any]:
    """The nearest that `dtype` holds."""
    if dtype.kind not in "biu":
        return bound.astype(dtype)
    least, most = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    # As floats, the widest limits would round to numbers that do not fit.
    exact = np.clip(bound.astype(object), least, most)
    return np.array(exact, dtype)
