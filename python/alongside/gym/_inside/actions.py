"""The checks that a step's actions pass before any environment moves."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from .trees import Leaf


class Check:
    """What the actions of one leaf must be. Each method raises a `ValueError`."""

    def __init__(self, leaf: Leaf) -> None:
        self.leaf, space = leaf, leaf.space
        self._name = f"`{leaf.name('actions')}`" if leaf.path else "the actions"
        self._needs_integers = isinstance(space, spaces.Discrete | spaces.MultiDiscrete)
        self._bounds: Any = None
        if self._needs_integers:
            counts = space.n if isinstance(space, spaces.Discrete) else space.nvec
            self._bounds = np.asarray(space.start), np.asarray(space.start + (counts - 1))
        elif isinstance(space, spaces.MultiBinary):
            self._bounds = np.asarray(0), np.asarray(1)
        if self._bounds:
            self._tightest = int(self._bounds[0].max()), int(self._bounds[1].min())

    def form(self, array: Any, count: int) -> None:
        """Checks the shape and the dtype of NumPy's array, or JAX's."""
        if array.dtype.kind not in "biu" and (self._needs_integers or not is_float(array.dtype)):
            wanted = "integers" if self._needs_integers else "real numbers"
            raise ValueError(f"{self._name} must be {wanted}, but are {array.dtype}")
        if array.shape != (shape := (count, *self.leaf.space.shape)):
            raise ValueError(f"{self._name} must have the shape {shape}, but have {array.shape}")

    def values(self, array: NDArray[Any], ids: Sequence[int]) -> NDArray[Any]:
        """Gives the array, with a discrete space's bools as integers. `ids` says whose each row is.

        As in Gymnasium, a `Box`'s action may lie outside its bounds.
        """
        kind = array.dtype.kind
        if self._bounds is None:
            if kind == "f" and not np.isfinite(array).all():
                raise self._refusal(array, ~np.isfinite(array), ids)
            return array
        if kind == "b":
            array = array.astype(self.leaf.space.dtype)
        flat, (low, high) = array.ravel().tolist(), self._tightest
        if kind == "f" or (flat and not low <= min(flat) <= max(flat) <= high):
            is_wrong = ~((self._bounds[0] <= array) & (array <= self._bounds[1]))
            if is_wrong.any():
                raise self._refusal(array, is_wrong, ids)
        return array

    def _refusal(self, array: NDArray[Any], is_wrong: Any, ids: Sequence[int]) -> ValueError:
        row, *index = np.argwhere(is_wrong)[0].tolist()
        wanted = "finite"
        if self._bounds:
            low, high = (np.broadcast_to(each, array.shape)[(row, *index)] for each in self._bounds)
            wanted = f"from {low} to {high}"
        name = self.leaf.name("action") + (str(index) if index else "")
        part = "the action" if name == "action" else f"`{name}`"
        return ValueError(
            f"{part} of environment {ids[row]} is {array[(row, *index)]}, not {wanted}"
        )

    def plainest(self) -> Any:
        """The action that is nearest to zero."""
        space = self.leaf.space
        low, high = self._bounds or (space.low, space.high)
        return np.clip(np.zeros(space.shape, space.dtype), low, high).astype(space.dtype)[()]

    def widened(self, array: NDArray[Any]) -> NDArray[Any]:
        """JAX's array in the dtype of the space's own samples, unless that would change it."""
        dtype = self.leaf.space.dtype
        if array.dtype == dtype or np.can_cast(array.dtype, dtype):
            return array.astype(dtype)
        if array.dtype.kind == "f" and not self._bounds:
            return array
        cast = array.astype(dtype)
        return cast if (cast == array).all() else array


def is_float(dtype: np.dtype[Any]) -> bool:
    return dtype.kind == "f" or dtype.name == "bfloat16"


def order(env_id: NDArray[Any], count: int) -> NDArray[Any]:
    """Where each environment's action is, given whose each is."""
    is_list = env_id.ndim == 1 and env_id.dtype.kind in "iu"
    if not is_list or not np.array_equal(np.sort(env_id), np.arange(count)):
        raise ValueError(
            f"`env_id` must name each of the {count} environments once, but is {env_id}"
        )
    return np.argsort(env_id)
