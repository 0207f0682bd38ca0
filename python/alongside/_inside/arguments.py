"""The arguments of a call that has no WIT types, which the controller has pickled.

They come in parts, each a pickle with tensors beside it. The first holds the call. Any other is a
value within it that differs by device, or whose arrays are wanted as `Tensor`s. The pickles name
the functions of this module.
"""

from __future__ import annotations

import pickle
from typing import Any, NamedTuple

from alongside._inside import ndarrays
from alongside._inside.tensor import Tensor

Part = tuple[bytes, list[Tensor]]


class Call(NamedTuple):
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    conventions: Any = None
    """The `results.Conventions` of `alongside.colocated_python`, or a jitted call's `Leaves`."""


_parts: list[Part] = []
_reading: list[tuple[list[Tensor], bool]] = []


def read(parts: list[Part]) -> Call:
    _parts[:] = parts
    try:
        return Call(*part(0, False))
    finally:
        _parts.clear()


def part(position: int, as_tensors: bool) -> Any:
    pickled, tensors = _parts[position]
    _reading.append((tensors, as_tensors))
    try:
        return pickle.loads(pickled)
    finally:
        _reading.pop()


def array(position: int) -> Any:
    tensors, as_tensors = _reading[-1]
    return tensors[position] if as_tensors else ndarrays.from_host(tensors[position]._handle)


def same(value: Any) -> Any:
    return value
