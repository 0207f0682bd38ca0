"""Values as the nodes of `alongside._inside.results`, with a few more kinds that environments need.

Arrays lie among the nodes, since each environment's may differ. `alongside.gym._values` reads them.
"""

from __future__ import annotations

import marshal
import reprlib
from typing import Any

import gymnasium
import numpy as np

from alongside._inside import results
from alongside._inside.interface import MARSHAL_VERSION, MAX_DEPTH


def write(nodes: Any) -> bytes:
    return marshal.dumps(nodes, MARSHAL_VERSION)


def encode(values: list[Any], name: str) -> list[Any]:
    """A node for each value. `name` says what each is, for errors."""
    try:
        return _EXACT._nodes(values, 0, lambda _: "")
    except results.RefusedError as error:
        raise TypeError(f"`{name}{''.join(reversed(error.place))}` {error.why}") from None


def encode_leniently(values: list[Any]) -> list[Any]:
    """As `encode`, but a part that cannot leave a sandbox is described, for a warning."""
    return _LENIENT._nodes(values, 0)


class _Encoder(results._Encoder):
    def node(self, value: Any, depth: int) -> Any:
        cls = type(value)
        if cls in results.ATOMS:
            return value
        if cls is np.ndarray:
            if value.dtype.kind in "biufc" and value.dtype.char not in "gG":
                return "array", (value.dtype.str, value.shape, value.tobytes()), []
            if value.dtype.kind in "OUS" and depth < MAX_DEPTH:
                items = self._nodes(value.ravel().tolist(), depth)
                return "items", (value.dtype.kind, value.shape), items
        if depth < MAX_DEPTH:
            if isinstance(value, gymnasium.Space):
                classes = [(base.__module__, base.__qualname__) for base in cls.__mro__]
                return "space", classes, [_LENIENT.node(vars(value), depth + 1)]
            if isinstance(value, np.dtype):
                return "dtype", value.str, []
            if isinstance(value, np.random.Generator):
                return "generator", None, [self.node(value.bit_generator.state, depth + 1)]
        return super().node(value, depth)


class _LenientEncoder(_Encoder):
    def node(self, value: Any, depth: int) -> Any:
        try:
            return super().node(value, depth)
        except results.RefusedError:
            if isinstance(value, dict) and depth < MAX_DEPTH:  # Gymnasium batches any kind of dict.
                return self._mapping(dict(value), depth)
            return "left", (type(value).__qualname__, reprlib.repr(value)), []


_EXACT, _LENIENT = _Encoder(None, None), _LenientEncoder(None, None)
