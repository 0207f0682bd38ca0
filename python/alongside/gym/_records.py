"""A component's named fields, which lie end to end in each environment's bytes."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from alongside._errors import InvalidResultError
from alongside.gym import _spaces


class FieldLayout(NamedTuple):
    path: tuple[str, ...]
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    start: int
    stop: int


class Record:
    """The `field`s of wit/1.1.0/environments.wit, of actions, of observations or of `info`."""

    def __init__(self, fields: Sequence[Any], role: str) -> None:
        spaces = [_spaces.convert(field.space, role) for field in fields]
        self.members: list[FieldLayout] = []
        self.size = 0
        for field in fields:
            dtype, shape = np.dtype(field.space.dtype), tuple(field.space.shape)
            start, self.size = self.size, self.size + dtype.itemsize * math.prod(shape)
            self.members.append(FieldLayout(tuple(field.path), dtype, shape, start, self.size))
        paths = {member.path for member in self.members}
        prefixes = {path[:length] for path in paths for length in range(len(path))}
        if len(paths) < len(fields) or () in paths or paths & prefixes:
            raise InvalidResultError(f"the {role} has fields whose names clash: {sorted(paths)}")
        self.space = _as_space(self.nest(iter(spaces)))

    def nest(self, items: Iterator[Any]) -> dict[str, Any]:
        """Nested dicts, with one of `items` at each field's path."""
        tree: dict[str, Any] = {}
        for member in self.members:
            *outer, name = member.path
            branch = tree
            for key in outer:
                branch = branch.setdefault(key, {})
            branch[name] = next(items)
        return tree

    def split(self, rows: Any, read: Callable[[Any, Any, tuple[int, ...]], Any]) -> dict[str, Any]:
        """Each field of an array with a row of bytes for each environment, as `read` makes it."""
        return self.nest(
            read(rows[:, member.start : member.stop], member.dtype, (len(rows), *member.shape))
            for member in self.members
        )


def view(data: Any, dtype: Any, shape: tuple[int, ...]) -> Any:
    """NumPy's way to read a field."""
    return data.copy().view(dtype).reshape(shape)


def _as_space(tree: Any) -> Any:
    if not isinstance(tree, dict):
        return tree
    return gymnasium.spaces.Dict([(name, _as_space(part)) for name, part in tree.items()])
