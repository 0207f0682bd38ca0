"""The leaves of a space, which are its parts that are neither a `Dict` nor a `Tuple`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

Path = tuple[Any, ...]

_ARRAYS = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)


class Leaf(NamedTuple):
    path: Path
    space: Any
    is_array: bool
    """Whether its values have a fixed shape, so that a batch of them is one array."""

    def name(self, whole: str) -> str:
        return place(whole, self.path)

    def of(self, value: Any) -> Any:
        for key in self.path:
            value = value[key]
        return value

    def column(self, observations: Sequence[Any]) -> Any:
        """Its part of each observation. It is cast as in Gymnasium's `concatenate`."""
        for key in self.path:
            observations = [observation[key] for observation in observations]
        if not self.is_array:
            return tuple(observations)
        shape, dtype = (len(observations), *self.space.shape), self.space.dtype
        if not observations:
            return np.zeros(shape, dtype)
        try:
            array = np.array(observations)  # This takes a fraction of the time of `np.stack`.
        except ValueError:
            array = None
        if array is None or array.shape != shape:
            found = next(filter(shape[1:].__ne__, map(np.shape, observations)))
            raise ValueError(
                f"`{self.name('observation')}` has the shape {found}, but its space has {shape[1:]}"
            )
        if array.dtype == dtype:
            return array
        if not np.can_cast(array.dtype, dtype, "same_kind"):
            raise TypeError(
                f"`{self.name('observation')}` is of {array.dtype}, but its space is of {dtype}"
            )
        return array.astype(dtype)


def place(whole: str, path: Path) -> str:
    """How Python would write the way to a part."""
    return whole + "".join(f"[{key!r}]" for key in path)


def leaves(space: Any, path: Path = ()) -> list[Leaf]:
    if isinstance(space, spaces.Dict):
        parts: Any = space.spaces.items()
    elif isinstance(space, spaces.Tuple):
        parts = enumerate(space.spaces)
    else:
        return [Leaf(path, space, isinstance(space, _ARRAYS))]
    return [leaf for key, part in parts for leaf in leaves(part, (*path, key))]


def build(space: Any, items: Iterator[Any]) -> Any:
    """A value of the space's form, which takes each of its leaves from `items`."""
    if isinstance(space, spaces.Dict):
        return {key: build(part, items) for key, part in space.spaces.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(build(part, items) for part in space.spaces)
    return next(items)
