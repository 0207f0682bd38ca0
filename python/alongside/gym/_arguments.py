"""Actions, seeds and settings, as a component's batch takes them. It checks the actions' values."""

from __future__ import annotations

import contextlib
import json
import math
import numbers
import os
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from alongside._arrays import tensors
from alongside._errors import InvalidArgumentError
from alongside.gym._actions import refusing
from alongside.gym._inside import actions as checks


class ArrayActions:
    """A batch's actions, where the component takes them as one array."""

    def __init__(self, count: int, space: Any) -> None:
        self.shape = (count, *space.shape)
        self._in_order = np.arange(count, dtype=np.int32).tobytes()
        self.is_discrete = np.dtype(space.dtype).kind == "i"
        # Those that the guest takes as they are. Any other becomes the first.
        names = ("int64", "int32") if self.is_discrete else ("float32",)
        self.dtypes = tuple(map(np.dtype, names))
        self._exact = frozenset(self.dtypes)
        # Those whose every value becomes that first dtype with nothing to check.
        self._narrower = frozenset(
            np.dtype(code) for code in np.typecodes["All"] if np.can_cast(code, self.dtypes[0])
        )

    def encode(self, actions: Any) -> bytes:
        if type(actions) is np.ndarray and actions.shape == self.shape:
            if actions.dtype in self._exact:
                return actions.tobytes()
            if actions.dtype in self._narrower:
                return actions.astype(self.dtypes[0]).tobytes()
        return self.convert(actions).tobytes()

    def convert(self, actions: Any) -> NDArray[Any]:
        array = tensors.as_numpy(actions)
        self.check(array)
        if array.dtype.kind == "u" and array.max() > np.iinfo(np.int64).max:
            raise InvalidArgumentError(f"the action {array.max()} is out of range")
        with np.errstate(over="ignore"):  # The guest refuses what has become infinite.
            return array.astype(self.dtypes[0])

    def check(self, array: Any) -> None:
        """Checks the shape and the dtype of NumPy's array, or JAX's."""
        if array.dtype.kind not in "biu" and (self.is_discrete or not checks.is_float(array.dtype)):
            wanted = "integers" if self.is_discrete else "real numbers"
            raise InvalidArgumentError(f"the actions must be {wanted}, but are {array.dtype}")
        if array.shape != self.shape:
            raise InvalidArgumentError(
                f"the actions must have the shape {self.shape}, but have {array.shape}"
            )

    def in_order(self, actions: Any, env_id: Any) -> Any:
        """The actions by environment, where `env_id` says whose each is."""
        ids = tensors.as_numpy(env_id)
        # EnvPool's users pass `info["env_id"]` back with each step.
        if ids.ndim == 1 and ids.dtype == np.int32 and ids.tobytes() == self._in_order:
            return actions
        with refusing():
            order = checks.order(ids, self.shape[0])
        return self.convert(actions)[order]


def seeds(count: int, seed: Any, mask: Any) -> list[tuple[int, int | None]]:
    """The number and the seed of each environment that is to be reset."""
    chosen: Any = range(count)
    if mask is not None:
        mask = tensors.as_numpy(mask)
        if mask.dtype != np.bool_ or mask.shape != (count,):
            raise InvalidArgumentError(
                f"`reset_mask` must be bool[{count}], but is {mask.dtype}{list(mask.shape)}"
            )
        chosen = np.flatnonzero(mask).tolist()
    if seed is None:
        return [(nth, None) for nth in chosen]
    if tensors.is_array_like(seed):
        seed = tensors.as_numpy(seed).tolist()
    if not isinstance(seed, list | tuple | range):
        first = _seed(seed)
        seed = range(first, first + count)
    if len(seed) != count:
        raise InvalidArgumentError(f"{count} environments need {count} seeds, not {len(seed)}")
    return [(nth, None if seed[nth] is None else _seed(seed[nth])) for nth in chosen]


def _seed(value: Any) -> int:
    if not isinstance(value, numbers.Integral) or not 0 <= int(value) < 1 << 64:
        raise InvalidArgumentError(f"a seed must be an integer from 0 to 2**64 - 1, not {value!r}")
    return int(value)


def settings(given: Mapping[str, Any]) -> list[tuple[str, str]]:
    """Each name with its value as text. None leaves a value at its default."""
    return [(name, text(name, value)) for name, value in given.items() if value is not None]


def text(name: str, value: Any, *, is_item: bool = False) -> str:
    if tensors.is_array_like(value):
        value = tensors.as_numpy(value).tolist()
    if isinstance(value, os.PathLike):
        value = os.fsdecode(value)
    match value:
        case bool():
            return "true" if value else "false"
        case float() if math.isnan(value):
            raise InvalidArgumentError(f"`{name}` cannot be NaN")
        case float() if value.is_integer():  # So that 1e3 can be read as an integer, too.
            return format(value, ".0f")
        case int() | float():
            return format(value)
        case str() if not (is_item and "," in value):
            return value
        case list() | tuple() if not is_item:
            return ",".join(text(name, item, is_item=True) for item in value)
    raise InvalidArgumentError(
        f"`{name}` must be a number, a bool, text, or a flat list of those with no commas in it, "
        f"but holds {value!r}"
    )


def from_text(given: str) -> Any:
    """The value that `text` makes this of, as far as that can be told."""
    for attempt in (given, f"[{given}]"):
        with contextlib.suppress(ValueError):
            return json.loads(attempt)
    return given
